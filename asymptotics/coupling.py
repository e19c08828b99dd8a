"""The law of a statistic S over fresh data, by coupling it to its leading term L.

With C = gamma (d0 B + sqrt(d0) e) for standard normal noise e, q'u is close to L = sum_i q_i l(B_i, e_i):

    l = (psi_0'(C) + gamma upsilon ((sqrt(d0 - lambda) - sqrt(d0)) e - lambda B)) / (1 - gamma lambda upsilon).

L is a sum of independent terms, so quadrature gives its characteristic function. Only the small difference
exp(i t S) - exp(i t L) is simulated. A poor L would raise the error, but not bias the law.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lowsnr.asymptotics.posterior import exact
from lowsnr.asymptotics.setting import Setting, law
from lowsnr.reference import Law, Problem, mean_field
from lowsnr.reference.exact.inversion import GilPelaez
from lowsnr.reference.inputs import Array

SIGMAS = 3
MAX_TERMS = 600


@dataclass(frozen=True)
class Batch:
    """Data sets on one design, in rows, all solved at once."""

    setting: Setting
    problem: Problem
    beta: Array
    noise: Array

    @staticmethod
    def draw(
        setting: Setting, rng: np.random.Generator, coefficients: Callable[[tuple[int, int], Problem], Array]
    ) -> "Batch":
        """`coefficients` takes the shape, and a problem on the design, and gives beta*: one row or many."""
        design, prior = setting.build(rng), law(setting.prior)
        rows = (setting.data_sets or 1) * int(np.clip(64 // setting.p, 1, 8))
        noise = rng.standard_normal((rows, setting.p))
        beta = coefficients(noise.shape, design.problem(prior, noise[0]))
        return Batch(setting, design.problem(prior, design.field(beta, noise), setting.gamma), beta, noise)

    @cached_property
    def estimates(self) -> Array:
        """q'u."""
        return self.setting.q @ mean_field(self.problem, tolerance=1e-3 / self.setting.p).mean

    @cached_property
    def upsilons(self) -> Array:
        return self.problem.prior.cumulants(self.problem.d, self.problem.field.T, 2)[2] @ self.setting.q**2

    @cached_property
    def leading(self) -> Array:
        return term(self.setting, self.beta, self.noise) @ self.setting.q

    def regret(self, rng: np.random.Generator) -> float:
        """|delta - q'u| on the first data set, with the exact posterior mean."""
        problem = Problem.from_statistics(self.problem.gram, self.problem.field[:, 0], self.problem.prior)
        return abs(exact(self.setting, problem, rng).mean - self.estimates[0])


def term(setting: Setting, beta: Array, noise: Array) -> Array:
    d0, gamma, eigenvalue, upsilon = setting.d0, setting.gamma, setting.spectrum[0], setting.limits.upsilon
    mean = law(setting.prior).cumulants(gamma * d0, gamma * (d0 * beta + math.sqrt(d0) * noise), 2)[1]
    linear = (math.sqrt(d0 - eigenvalue) - math.sqrt(d0)) * noise - eigenvalue * beta
    return (mean + gamma * upsilon * linear) / (1 - gamma * eigenvalue * upsilon)


def given(setting: Setting, beta: Array, q: Array, t: Array) -> Array:
    """E exp(i t q l(beta, e)) over e, for each pair (beta, q) and each of the equally spaced t."""
    step = 0.4 / max(1, setting.gamma * math.sqrt(setting.d0))
    noise = step * np.arange(-math.ceil(7.2 / step), math.ceil(7.2 / step) + 1)
    weights = np.exp(-(noise**2) / 2)
    chunks = np.array_split(np.arange(len(beta)), 1 + len(beta) * len(noise) * len(t) // 2**18)
    parts = [weights @ waves(q[rows, None] * term(setting, beta[rows, None], noise), t) for rows in chunks]
    return np.concatenate(parts) / weights.sum()


def waves(x: Array, t: Array) -> Array:
    """exp(i t x) along a new last axis, for t = (k + 1/2) step."""
    half = np.exp(1j * t[0] * x)[..., None]
    return np.cumprod(np.broadcast_to(half * half, (*x.shape, len(t))), axis=-1) / half


def coupled(statistic: Array, leading: Array, transform: Callable[[Array], Array], tail: float = 8) -> Law:
    """The law of the statistic. `transform` is the leading term's characteristic function.

    The law must lie within `tail` standard deviations of its mean.
    """
    mean, sd = float(statistic.mean()), float(statistic.std())
    shift = mean - float(leading.mean())
    shift *= abs(shift) > sd  # Outside the hypotheses, S can drift far from L.
    reach = (tail + 1) * max(sd, float(leading.std()))
    t = (np.arange(MAX_TERMS) + 0.5) * np.pi / reach
    for count in (24, 48, 150, MAX_TERMS):
        known = transform(t[:count])
        if (truncation := float(np.abs(known[-4:]).max())) < 1e-7:
            break
    t = t[:count]
    differences = waves(statistic - mean, t) - waves(leading + shift - mean, t)
    values = known * np.exp(1j * t * (shift - mean)) + differences.mean(axis=0)
    probes = np.exp(-1j * np.outer(t, sd * np.linspace(-3, 3, 25))) / (reach * t[:, None])
    noise = (differences @ probes).imag.std(axis=0).max() / math.sqrt(len(statistic))
    return Law(
        mean, sd**2, float(SIGMAS * noise + truncation), "coupling", continuous=GilPelaez(1, mean, reach, t, values)
    )
