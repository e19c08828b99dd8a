"""The law of a statistic S over fresh data, by coupling it to its expansion L + R.

With C = gamma (d0 B + sqrt(d0) e) for standard normal noise e, q'u is within O(p^-1/2) of
L = sum_i q_i l(B_i, e_i), where

    l = (psi_0'(C) + gamma upsilon ((sqrt(d0 - lambda) - sqrt(d0)) e - lambda B)) / (1 - gamma lambda upsilon).

The next term, R, is a sum of products over pairs of coordinates. The coordinates are independent, so
quadrature gives E exp(i t L) (1 + i t R). Only its difference from exp(i t S), of order 1 / p, is simulated.
A poor expansion would raise the error, but not bias the law. It is part of the measuring device, so it takes its
tilts from the reference, whatever implementation gave S.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lowsnr.asymptotics.batch import Batch
from lowsnr.asymptotics.setting import Setting
from lowsnr.reference import Law
from lowsnr.reference.exact.inversion import GilPelaez
from lowsnr.reference.numerics.inputs import Array

SIGMAS = 3  # Standard errors in a law's stated error.
TERMS = (20, 32, 64, 160, 600)  # Numbers of frequencies, tried in turn. The first is enough for a normal law.
TRUNCATION = 0.005  # Over p, the error allowed from frequencies left out. The simulated part is of order 1 / p.
TAIL = 8  # Standard deviations that hold all of a nearly normal law: it has 1e-15 outside them.
SILENT = 6  # A normal law's characteristic function is 2e-8 at this frequency times its sd.
PROBES = np.linspace(-3, 3, 25)  # Where the simulation's error is measured, in standard deviations from the mean.

# The trapezoid rule over the noise e. It is exact up to the frequency 2 pi / step.
NOISE_REACH = 7.2  # A standard normal law has 6e-13 beyond it.
NOISE_BANDWIDTH = 12  # Frequencies that the normal density and psi_0' need, if C has an sd of at most 1.
CHUNK = 2**18  # Complex numbers worked on at once, which is 4 MB.

RESPONSE_ROUNDS = 2  # Terms kept of the geometric series in upsilon A. Along q, the rest is summed in closed form.
TINY = 1e-100  # Added to a characteristic function that is then divided by.


class Features(NamedTuple):
    """What the expansion knows of each coordinate."""

    mean: Array
    """psi_0'(C)."""
    beta: Array
    noise: Array
    variance: Array
    """psi_0''(C)."""


class Shift(NamedTuple):
    """c + A u - C, to first order, and the same after one more round. Both are linear in the features."""

    value: Array
    following: Array


@dataclass(frozen=True)
class Expansion:
    """Of q'u, or of q'(u - beta*) if `error` is true."""

    setting: Setting
    error: bool = False

    def features(self, beta: Array, noise: Array) -> Features:
        d0, gamma = self.setting.d0, self.setting.gamma
        field = gamma * (d0 * beta + math.sqrt(d0) * noise)
        _, mean, variance = self.setting.prior.cumulants(gamma * d0, field, 2)
        return Features(mean, np.broadcast_to(beta, mean.shape), np.broadcast_to(noise, mean.shape), variance)

    def term(self, features: Features) -> Array:
        """l."""
        d0, eigenvalue = self.setting.d0, self.setting.spectrum.eigenvalue
        pull = self.setting.gamma * self.setting.limits.upsilon
        linear = (math.sqrt(d0 - eigenvalue) - math.sqrt(d0)) * features.noise - eigenvalue * features.beta
        return self.less_truth((features.mean + pull * linear) / (1 - pull * eigenvalue), features.beta)

    def less_truth(self, estimate: Array, beta: Array) -> Array:
        return estimate - beta if self.error else estimate

    def given(self, beta: Array, q: Array, t: Array) -> Array:
        """E exp(i t q l) times 1 and each feature, over e: shape (5, pairs (beta, q), t)."""
        noise = self._noise_grid(t[-1] * np.abs(q).max())
        weights = np.exp(-(noise**2) / 2)
        chunks = min(1 + len(beta) * len(noise) * len(t) // CHUNK, len(beta))
        parts = []
        for rows in np.array_split(np.arange(len(beta)), chunks):
            features = self.features(beta[rows, None], noise)
            factors = np.stack([np.ones_like(features.mean), *features], axis=1) * weights / weights.sum()
            parts.append(factors @ waves(q[rows, None] * self.term(features), t))
        return np.concatenate(parts).swapaxes(0, 1)

    def _noise_grid(self, frequency: float) -> Array:
        """Values of e that are close enough to integrate exp(i frequency l)."""
        field_sd = self.setting.gamma * math.sqrt(self.setting.d0)
        steepest = 2 * field_sd * self.setting.limits.upsilon  # Twice the mean slope of psi_0'(C) in e.
        step = 2 * math.pi / (NOISE_BANDWIDTH * max(1, field_sd) + frequency * steepest)
        half = math.ceil(NOISE_REACH / step)
        return step * np.arange(-half, half + 1)


@dataclass(frozen=True)
class Coupling:
    batch: Batch
    expansion: Expansion

    def law(self, statistic: Array, stretch: float = 0.0) -> Law:
        """The law of a statistic that is close to the expanded one times 1 + stretch (upsilon_p - upsilon)."""

        def transform(t: Array) -> Array:
            plain, *weighted = self._each(t)
            # R is linear in each coordinate's features, so their tilted means can stand in for them.
            tilted = Features(*(each / plain for each in weighted))
            return plain.prod(axis=1) * (1 + 1j * t * self._next(tilted, stretch))

        setting = self.batch.setting
        leading = self.expansion.term(self._features) @ setting.q
        following = self._next(self._features, stretch)
        variance = setting.limits.tau2 if self.expansion.error else setting.limits.varsigma2
        frequency = self._least_frequency()
        return coupled(statistic, leading, transform, following, setting.p, frequency=frequency, variance=variance)

    def _least_frequency(self) -> float:
        """How far the inversion must go, however small the characteristic function has become.

        Atoms of the true law put a lattice into q'beta*, and the function of a lattice law rises again after it has
        fallen. That matters unless the noise has silenced the function by then.
        """
        setting = self.batch.setting
        atoms = setting.truth.law.atoms
        if not self.expansion.error or not atoms.size:
            return 0.0
        silent = SILENT / math.sqrt(setting.limits.varsigma2)
        spacing = np.ptp(atoms) * np.abs(setting.q).max()
        return silent if spacing * silent > math.pi else 0.0

    @cached_property
    def _features(self) -> Features:
        return self.expansion.features(self.batch.beta, self.batch.noise)

    def _each(self, t: Array) -> Array:
        """`Expansion.given` for each coordinate, averaged over beta* if that is fresh: shape (5, t, p)."""
        beta, setting = self.batch.beta, self.batch.setting
        if beta.ndim == 1:
            # Coordinates with equal beta*_i and q_i share the work. A complex number holds each pair.
            pairs, index = np.unique(beta + 1j * setting.q, return_inverse=True)
            each = self.expansion.given(pairs.real, pairs.imag, t)
        else:
            points, weights = setting.truth.law.rule()
            sizes, index = np.unique(setting.q, return_inverse=True)
            each = np.stack([weights @ self.expansion.given(points, np.full(len(points), q), t) for q in sizes], axis=1)
        return (each + TINY).swapaxes(1, 2)[:, :, index]

    def _shift(self, mean: Array, beta: Array, noise: Array) -> Shift:
        setting, coupling = self.batch.setting, self.batch.problem.coupling
        plain = setting.d0 * beta + math.sqrt(setting.d0) * noise
        first = setting.gamma * (self.batch.design.field(beta, noise) - plain) + coupling(mean)
        shift = Shift(first, first)
        if setting.coupled:
            upsilon = setting.limits.upsilon
            for _ in range(RESPONSE_ROUNDS):
                shift = Shift(shift.following, first + upsilon * coupling(shift.following))
        return shift

    @cached_property
    def _own(self) -> list[Array]:
        """The slopes of `_shift` at a coordinate in its own mean, beta and noise."""
        setting = self.batch.setting
        design = self.batch.design
        if isinstance(design.root, np.ndarray) and not setting.coupled:  # The same slopes, without p^3 work.
            slopes = 0.0, design.gram.d - setting.d0, design.root.diagonal() - math.sqrt(setting.d0)
            return [setting.gamma * np.asarray(slope) for slope in slopes]
        unit = np.eye(setting.design.period(setting.p), setting.p)
        zero = np.zeros_like(unit)
        probes = (unit, zero, zero), (zero, unit, zero), (zero, zero, unit)
        return [np.resize(self._shift(*probe).value.diagonal(), setting.p) for probe in probes]

    def _next(self, features: Features, stretch: float) -> Array:
        """R, for each row."""
        mean, beta, noise, variance = features
        setting = self.batch.setting
        q, upsilon = setting.q, setting.limits.upsilon
        term = self.expansion.term(features)
        excess = variance - upsilon
        shift = self._shift(mean, beta, noise)
        # R may multiply only features of different coordinates, so each coordinate's part in its own shift comes out.
        own = sum(slope * feature for slope, feature in zip(self._own, (mean, beta, noise), strict=True))
        linear = self.expansion.less_truth(mean + upsilon * shift.value, beta)
        # What that leaves out is fed back through A, which along q divides it by 1 - lambda upsilon.
        rest = excess * (shift.value - own) + upsilon * (shift.following - shift.value)
        shrink = 1 - setting.gamma * setting.spectrum.eigenvalue * upsilon
        stretched = (excess @ q**2) * (term @ q) - (excess * term) @ q**3
        return (linear - term) @ q + rest @ q / shrink + stretch * stretched


def waves(x: Array, t: Array) -> Array:
    """exp(i t x) along a new last axis, for t = (k + 1/2) step."""
    half = np.exp(1j * t[0] * x)[..., None]
    return np.cumprod(np.broadcast_to(half * half, (*x.shape, len(t))), axis=-1) * half.conj()


def frequencies(count: int, reach: float) -> Array:
    """The midpoint rule's nodes, for a law that lies within `reach` of its mean."""
    return (np.arange(count) + 0.5) * np.pi / reach


def coupled(
    statistic: Array,
    leading: Array,
    transform: Callable[[Array], Array],
    following: Array,
    p: int,
    tail: float = TAIL,
    frequency: float = 0,
    variance: float = 0,
) -> Law:
    """The law of the statistic, given draws of L and R, and E exp(i t L) (1 + i t R) as `transform`.

    The law must lie within `tail` standard deviations of its mean. At least `frequency` is reached.
    A few draws can understate the spread, so the law is given room for at least this `variance`.
    """
    mean, sd = float(statistic.mean()), max(float(statistic.std()), math.sqrt(max(variance, 0)))
    reach = (tail + 1) * max(sd, float(leading.std())) + abs(mean - float(leading.mean()))
    enough = [count for count in TERMS if count * np.pi / reach >= frequency]
    for count in enough or TERMS[-1:]:
        t = frequencies(count, reach)
        known = transform(t)
        # The last quarter of the terms adds more than all the later ones, unless the law has a jump.
        last_quarter = (np.abs(known) / (reach * t))[-count // 4 :]
        truncation = 2 * float(last_quarter.sum())
        if truncation < TRUNCATION / p:
            break
    differences = waves(statistic - mean, t) - waves(leading - mean, t) * (1 + 1j * np.outer(following, t))
    values = known * np.exp(-1j * t * mean) + differences.mean(axis=0)
    # Each data set adds its own term to the distribution function at a probe, and their spread gives the error.
    inversion = np.exp(-1j * np.outer(t, sd * PROBES)) / (reach * t[:, None])
    standard_error = (differences @ inversion).imag.std(axis=0).max() / math.sqrt(len(statistic))
    error = float(SIGMAS * standard_error + truncation)
    return Law(mean, sd**2, error, "coupling", continuous=GilPelaez(1, mean, reach, t, values))
