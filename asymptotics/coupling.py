"""The law of a statistic S over fresh data, by coupling it to its expansion L + R.

With C = gamma (d0 B + sqrt(d0) e) for standard normal noise e, q'u is within O(p^-1/2) of
L = sum_i q_i l(B_i, e_i), where

    l = (psi_0'(C) + gamma upsilon ((sqrt(d0 - lambda) - sqrt(d0)) e - lambda B)) / (1 - gamma lambda upsilon).

The next term, R, is a sum of products over pairs of coordinates. The coordinates are independent, so
quadrature gives E exp(i t L) (1 + i t R). Only its difference from exp(i t S), of order 1 / p, is simulated.
A poor expansion would raise the error, but not bias the law.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lowsnr.asymptotics.batch import Batch
from lowsnr.asymptotics.setting import Setting, law
from lowsnr.reference import Law
from lowsnr.reference.exact.inversion import GilPelaez
from lowsnr.reference.numerics.inputs import Array

SIGMAS = 3
TERMS = (20, 32, 64, 160, 600)


@dataclass(frozen=True)
class Expansion:
    """Of q'u, or of q'(u - beta*) if `error` is true."""

    setting: Setting
    error: bool = False

    def features(self, beta: Array, noise: Array) -> list[Array]:
        """psi_0'(C), B, e and psi_0''(C)."""
        d0, gamma = self.setting.d0, self.setting.gamma
        _, mean, variance = law(self.setting.prior).cumulants(
            gamma * d0, gamma * (d0 * beta + math.sqrt(d0) * noise), 2
        )
        return [mean, np.broadcast_to(beta, mean.shape), np.broadcast_to(noise, mean.shape), variance]

    def term(self, features: list[Array]) -> Array:
        """l."""
        (mean, beta, noise, _), d0, eigenvalue = features, self.setting.d0, self.setting.spectrum[0]
        pull = self.setting.gamma * self.setting.limits.upsilon
        linear = (math.sqrt(d0 - eigenvalue) - math.sqrt(d0)) * noise - eigenvalue * beta
        return (mean + pull * linear) / (1 - pull * eigenvalue) - self.error * beta

    def given(self, beta: Array, q: Array, t: Array) -> Array:
        """E exp(i t q l) times 1 and each feature, over e: shape (5, pairs (beta, q), t)."""
        steepest = self.setting.gamma * math.sqrt(self.setting.d0)
        step = (
            2 * math.pi / (12 * max(1, steepest) + steepest * t[-1] * np.abs(q).max() * self.setting.limits.upsilon * 2)
        )
        noise = step * np.arange(-math.ceil(7.2 / step), math.ceil(7.2 / step) + 1)
        weights, parts = np.exp(-(noise**2) / 2), []
        for rows in np.array_split(np.arange(len(beta)), min(1 + len(beta) * len(noise) * len(t) // 2**18, len(beta))):
            features = self.features(beta[rows, None], noise)
            factors = np.stack([np.ones_like(features[0]), *features], axis=1) * weights / weights.sum()
            parts.append(factors @ waves(q[rows, None] * self.term(features), t))
        return np.concatenate(parts).swapaxes(0, 1)


@dataclass(frozen=True)
class Coupling:
    batch: Batch
    expansion: Expansion

    def law(self, statistic: Array, stretch: float = 0.0) -> Law:
        """The law of a statistic that is close to the expanded one times 1 + stretch (upsilon_p - upsilon)."""
        features = self._features

        def transform(t: Array) -> Array:
            each = self._each(t)
            # R is linear in each coordinate's features, so their tilted means can stand in for them.
            return each[0].prod(axis=1) * (1 + 1j * t * self._next(list(each[1:] / each[0]), stretch))

        setting, atoms = self.batch.setting, law(self.batch.setting.truth).atoms
        # Atoms of the true law put a lattice into q'beta*, and phi revives unless the noise has smoothed it out.
        smoothed_beyond = 6 / math.sqrt(setting.limits.varsigma2)
        revives = (
            self.expansion.error and atoms.size and np.ptp(atoms) * np.abs(setting.q).max() * smoothed_beyond > math.pi
        )
        leading, following = self.expansion.term(features) @ setting.q, self._next(features, stretch)
        return coupled(
            statistic, leading, transform, following, 0.005 / setting.p, frequency=smoothed_beyond * bool(revives)
        )

    @cached_property
    def _features(self) -> list[Array]:
        return self.expansion.features(self.batch.beta, self.batch.noise)

    def _each(self, t: Array) -> Array:
        """`Expansion.given` for each coordinate, averaged over beta* if that is fresh: shape (5, t, p)."""
        beta, setting = self.batch.beta, self.batch.setting
        if beta.ndim == 1:
            pairs, index = np.unique(beta + 1j * setting.q, return_inverse=True)
            each = self.expansion.given(pairs.real, pairs.imag, t)
        else:
            (points, weights), (sizes, index) = law(setting.truth).rule(), np.unique(setting.q, return_inverse=True)
            each = np.stack([weights @ self.expansion.given(points, np.full(len(points), q), t) for q in sizes], axis=1)
        return (each + 1e-100).swapaxes(1, 2)[:, :, index]

    def _shift(self, mean: Array, beta: Array, noise: Array) -> Array:
        """c + A u - C, to first order. It is linear in the features."""
        setting, coupling = self.batch.setting, self.batch.problem.coupling
        plain = setting.d0 * beta + math.sqrt(setting.d0) * noise
        shift = first = setting.gamma * (self.batch.design.field(beta, noise) - plain) + coupling(mean)
        for _ in range(0 if setting.white else 3):
            shift = first + setting.limits.upsilon * coupling(shift)
        return shift

    @cached_property
    def _own(self) -> list[Array]:
        """How `_shift` at a coordinate depends on its own features. On a low-rank design all are alike."""
        probe = np.eye(self.batch.setting.p if self.batch.setting.white else 2, self.batch.setting.p)
        own = [self._shift(*(probe * (k == j) for j in range(3))).diagonal() for k in range(3)]
        return own if self.batch.setting.white else [row[:1] for row in own]

    def _next(self, features: list[Array], stretch: float) -> Array:
        """R, for each row."""
        (mean, beta, noise, variance), q = features, self.batch.setting.q
        term, excess = self.expansion.term(features), variance - self.batch.setting.limits.upsilon
        own = sum(weight * feature for weight, feature in zip(self._own, features, strict=False))
        closer = mean + variance * self._shift(mean, beta, noise) - excess * own - self.expansion.error * beta
        return (closer - term) @ q + stretch * ((excess @ q**2) * (term @ q) - (excess * term) @ q**3)


def waves(x: Array, t: Array) -> Array:
    """exp(i t x) along a new last axis, for t = (k + 1/2) step."""
    half = np.exp(1j * t[0] * x)[..., None]
    return np.cumprod(np.broadcast_to(half * half, (*x.shape, len(t))), axis=-1) * half.conj()


def coupled(
    statistic: Array,
    leading: Array,
    transform: Callable[[Array], Array],
    following: Array,
    tolerance: float,
    tail: float = 8,
    frequency: float = 0,
) -> Law:
    """The law of the statistic, given draws of L and R, and E exp(i t L) (1 + i t R) as `transform`.

    The law must lie within `tail` standard deviations of its mean. At least `frequency` is reached.
    """
    mean, sd = float(statistic.mean()), float(statistic.std())
    reach = (tail + 1) * max(sd, float(leading.std())) + abs(mean - float(leading.mean()))
    for count in [count for count in TERMS if count * np.pi / reach >= frequency] or TERMS[-1:]:
        t = (np.arange(count) + 0.5) * np.pi / reach
        known = transform(t)
        # The last quarter of the terms adds more than all the later ones, unless the law has a jump.
        if (truncation := 2 * float((np.abs(known) / (reach * t))[-count // 4 :].sum())) < tolerance:
            break
    differences = waves(statistic - mean, t) - waves(leading - mean, t) * (1 + 1j * np.outer(following, t))
    values = known * np.exp(-1j * t * mean) + differences.mean(axis=0)
    probes = np.exp(-1j * np.outer(t, sd * np.linspace(-3, 3, 25))) / (reach * t[:, None])
    noise = (differences @ probes).imag.std(axis=0).max() / math.sqrt(len(statistic))
    return Law(
        mean, sd**2, float(SIGMAS * noise + truncation), "coupling", continuous=GilPelaez(1, mean, reach, t, values)
    )
