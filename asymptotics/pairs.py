"""A design that is at high temperature but not strongly mean field: columns correlated in pairs."""

import math

import numpy as np

from lowsnr.asymptotics.coupling import waves
from lowsnr.asymptotics.measurement import Measurement
from lowsnr.asymptotics.posterior import normal_limit
from lowsnr.asymptotics.setting import Setting, law
from lowsnr.reference import Law, Problem
from lowsnr.reference.exact.inversion import GilPelaez


def paired(setting: Setting, rng: np.random.Generator) -> Measurement:
    """As `posterior.posterior`, with A_ij = lambda within each pair, so alpha_p = lambda^2.

    The pairs are independent, so the exact law is a product of two-dimensional quadratures.
    """
    p, prior, coupling = setting.p, law(setting.prior), setting.eigenvalue or 0.0
    block = np.array([[setting.d0, -coupling], [-coupling, setting.d0]])
    fields = law(setting.truth).draw((p // 2, 2), rng) @ block + rng.multivariate_normal([0, 0], block, p // 2)
    z, weights = prior.rule(setting.d0, 0.0, 16)
    first, second = (grid.ravel() for grid in np.meshgrid(z, z))
    masses = np.outer(weights, weights).ravel() * np.exp(fields @ [first, second] + coupling * first * second)
    masses /= masses.sum(axis=1, keepdims=True)
    sums = (first + second) / math.sqrt(p)
    mean, variance = (masses @ sums).sum(), (masses @ sums**2 - (masses @ sums) ** 2).sum()
    reach = 9 * math.sqrt(variance)
    t = (np.arange(64) + 0.5) * np.pi / reach
    values = (masses @ waves(sums, t)).prod(axis=0) * np.exp(-1j * t * mean)
    found = Law(
        mean, variance, float(np.abs(values[-8:]).max()), "pairs", continuous=GilPelaez(1, mean, reach, t, values)
    )
    problem = Problem.from_statistics(np.kron(np.eye(p // 2), block), fields.ravel(), prior)
    return Measurement(
        found.distance(Law.normal(*normal_limit(setting, problem, "mean-field"))), found.error, setting.rate
    )
