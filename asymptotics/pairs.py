"""A design that is at high temperature but not strongly mean field: columns correlated in pairs."""

import math

import numpy as np

from lowsnr.asymptotics.comparison import Table
from lowsnr.asymptotics.coupling import TAIL, frequencies, waves
from lowsnr.asymptotics.measurement import Measurement
from lowsnr.asymptotics.posterior import normal_limit
from lowsnr.asymptotics.setting import Setting
from lowsnr.asymptotics.terms import Terms
from lowsnr.reference import Law, Problem
from lowsnr.reference.exact.inversion import GilPelaez
from lowsnr.reference.numerics.inputs import Array

NODES = 16  # For each coordinate. Gauss's rule is then exact to degree 31, and the fields are of order 1.
FREQUENCIES = 64  # They reach 22 / sd, far past where a smooth law's characteristic function has vanished.
LAST_FREQUENCIES = 8  # The function's size at these is the law's error.


def paired(setting: Setting, rng: np.random.Generator, decay: float = 0.0) -> Measurement:
    """As `posterior.posterior` along the flat direction, with A_ij = lambda p^-decay within each pair."""
    pairs, coupling = setting.p // 2, setting.spectrum.eigenvalue * setting.p**-decay
    block = np.array([[setting.d0, -coupling], [-coupling, setting.d0]])
    beta = setting.truth.draw((pairs, 2), rng)
    fields = beta @ block + rng.multivariate_normal([0, 0], block, pairs)
    found = _exact(setting, fields, coupling)
    problem = Problem.from_statistics(np.kron(np.eye(pairs), block), fields.ravel(), setting.prior)
    return Table.of(found).measured(normal_limit(Terms(setting, problem)), setting.rate)


def _exact(setting: Setting, fields: Array, coupling: float) -> Law:
    """The pairs are independent, so the characteristic function is a product of two-dimensional quadratures."""
    z, weights = setting.prior.rule(setting.d0, 0.0, NODES)
    first, second = (grid.ravel() for grid in np.meshgrid(z, z))
    masses = np.outer(weights, weights).ravel() * np.exp(fields @ [first, second] + coupling * first * second)
    masses /= masses.sum(axis=1, keepdims=True)
    sums = (first + second) / math.sqrt(setting.p)
    mean = (masses @ sums).sum()
    variance = (masses @ sums**2 - (masses @ sums) ** 2).sum()
    reach = (TAIL + 1) * math.sqrt(variance)
    t = frequencies(FREQUENCIES, reach)
    values = (masses @ waves(sums, t)).prod(axis=0) * np.exp(-1j * t * mean)
    error = float(np.abs(values[-LAST_FREQUENCIES:]).max())
    return Law(mean, variance, error, "pairs", continuous=GilPelaez(1, mean, reach, t, values))
