"""Statistics of a sampler's draws that have mean 0 under the posterior, at any p and under any prior.

Most rest on one identity. If f(beta_i) has its mean under the full conditional taken off, then its product with
any function of the other coordinates has mean 0. Where they are known, exact moments and the masses of modes are
compared as well.
"""

import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import eval_hermitenorm, ndtri

from lowsnr.conformance.cases import Case, information
from lowsnr.conformance.conditional import Placed, place
from lowsnr.conformance.shapes import MEDIUM_AT_LEAST, MEDIUM_AT_MOST
from lowsnr.harness import tilts
from lowsnr.harness.sequential import Score
from lowsnr.reference import moments, projection

BATCHES = 8  # Of each call. Two calls then give 15 degrees of freedom for the screen's standard errors.
IMPOSSIBLE = 45.0  # A draw's surprise. exp(-45) = 3e-20 a number, and a run sees fewer than 1e10.
MEAN_IN_SD = "mean, in sd,"
LEAST_VARIANCE = 1e-6  # As a share of 1 / (d + 1 / prior variance). It gives a coordinate on an atom a unit.
FARTHEST = 4.0  # Positions are clipped at this many sd, which keeps the tails of their products light.
MEAN_SIZE = 0.8  # E|Z| for a standard normal. Centring only lowers the variance of a product.
FIRST_DRAW = "in the first draw of each call, "

# Bins of the quantile, finer towards the tails.
_LOWER = np.array([0, 1e-5, 1e-4, 1e-3, 0.004, 0.015, 0.04, 0.08, 0.14, 0.22, 0.31, 0.4])
_EDGES = np.r_[_LOWER, 0.5, 1 - _LOWER[::-1]]
_WIDTHS = np.diff(_EDGES)


def _standardised(values: np.ndarray) -> np.ndarray:
    """A function of the quantile's bin, given mean 0 and variance 1."""
    centred = values - _WIDTHS @ values
    return centred / np.sqrt(_WIDTHS @ centred**2)


_MIDDLES = _EDGES[:-1] + _WIDTHS / 2
_SHAPES = {
    name: _standardised(eval_hermitenorm(degree, np.clip(ndtri(_MIDDLES), -3.3, 3.3)))
    for degree, name in enumerate(("position", "spread", "skewness", "tail weight"), 1)
}
_TAILS = {level: np.minimum(_MIDDLES, 1 - _MIDDLES) < level for level in (0.015, 1e-3, 1e-4, 1e-5)}


class Exact(NamedTuple):
    """The posterior mean and variance along each row of `directions`."""

    directions: np.ndarray
    mean: np.ndarray
    variance: np.ndarray


@functools.lru_cache(maxsize=1)
def exact(case: Case) -> Exact | None:
    q = case.directions
    parts = tilts.pieces(case.prior)
    if case.p <= 2 or (len(parts) == 1 and parts[0].is_untruncated and case.p <= MEDIUM_AT_MOST):
        mean, covariance, _ = moments(case.exact)
        return Exact(q, q @ mean, np.vecdot(q @ covariance, q))
    if case.low_rank:
        law = projection(case.exact, q[0], 1e-6)
        return Exact(q, np.array([law.mean]), np.array([law.variance]))
    return None


class Call:
    """The draws of one call, set against their full conditionals."""

    def __init__(self, case: Case, draws: np.ndarray, rng: Generator) -> None:
        self.case, self.draws = case, draws
        self.pull = draws @ case.coupling
        theta = case.field + self.pull
        self.placed: Placed = place(case.prior, case.d, theta, draws, rng)
        _, self.mean, self.variance = case.prior.cumulants(case.d, theta, 2)
        for at, (hit, _) in self.placed.atoms.items():
            self.draws = np.where(hit, at, self.draws)
        self.residual = self.draws - self.mean
        # The mean-field posterior only sets units, so no statistic's mean depends on it.
        self.unit = np.sqrt(case.solution.variance + LEAST_VARIANCE / (case.d + 1 / case.prior.variance))
        self.position = (draws - case.solution.mean) / self.unit

    @property
    def above_cut(self) -> np.ndarray:
        """For each draw, 1 if it lies in the mode whose mass is known, and otherwise 0."""
        assert self.case.modes
        return (self.draws @ self.case.modes.q > self.case.modes.cut).astype(float)

    def scores(self, against_exact: bool = True) -> list[Score]:
        bins = np.searchsorted(_EDGES[1:-1], self.placed.quantile)
        if modes := self.case.modes:  # The other statistics take their units from one mode, which misleads in another.
            mass = _averaged("the mass of one mode", self.above_cut - modes.share, modes.share * (1 - modes.share))
            return [*self._coordinates(bins), replace(mass, expected=modes.share)]
        spread = _SHAPES["spread"][bins]
        scores = [*self._parameters(spread), *self._coordinates(bins), *self._dependence(spread)]
        return [*scores, *self._exact()] if against_exact else scores

    def _parameters(self, spread: np.ndarray) -> Iterator[Score]:
        """The pseudo-likelihood's scores for a relative error in each input, which pool all coordinates."""
        case, residual = self.case, self.residual
        fields, couplings = case.field * residual, self.pull * residual
        lengths = -case.d / 2 * (residual * (self.draws + self.mean) - self.variance)
        none = np.zeros(case.p)
        terms = {  # Each with the (a, b) for which it is about a beta - b beta^2 / 2.
            "noise variance": (-(fields + couplings + lengths), case.theta, case.d),
            "couplings": (couplings, case.theta - case.field, none),
            "fields": (fields, case.field, none),
            "diagonal of the gram": (lengths, none, case.d),
        }
        for name, (term, a, b) in terms.items():
            total = term.sum(axis=1)
            least = max(information(case.cumulants, a, b).sum(), 1e-6)  # An input with no effect leaves rounding.
            score = _averaged(f"the relative error in the {name} that the draws imply", total, least)
            score = replace(score, parameter=name, slope=float(np.vdot(term, term)) / len(term))
            yield replace(score, primary=name in ("noise variance", "couplings"))
            yield from self._first_draw(score, total)
        total = spread.mean(axis=1)
        yield from self._first_draw(_averaged("the spread", total, 1 / case.p), total)

    def _first_draw(self, score: Score, values: np.ndarray) -> Iterator[Score]:
        """Too little warm-up shows in one draw alone, if it has enough coordinates to pool."""
        if self.case.p >= MEDIUM_AT_LEAST:
            label, variance = FIRST_DRAW + score.label, score.variance * len(values)
            yield replace(score, label=label, batches=values[:1], variance=variance, autocorrelated=False)

    def _both(self, name: str, batches: np.ndarray, variance: np.ndarray) -> Iterator[Score]:
        """For each coordinate, and pooled. `batches` holds batch means of a feature with this variance."""
        variance = variance / len(self.draws)
        yield Score(f"the {name} of coordinate {{}}, against its full conditional", batches, variance)
        label = f"the {name} of all coordinates, against their full conditionals"
        yield Score(label, batches.mean(axis=1), variance.mean() / self.case.p)

    def _coordinates(self, bins: np.ndarray) -> Iterator[Score]:
        (n, p), size = bins.shape, len(_WIDTHS)
        variance = np.maximum(self.variance.mean(axis=0) / self.unit**2, 1e-3)
        yield from self._both(MEAN_IN_SD, batched(self.residual).mean(axis=1) / self.unit, variance)
        for at, (hit, chance) in self.placed.atoms.items():
            variance = np.maximum((chance * (1 - chance)).mean(axis=0), 1e-9)
            yield from self._both(f"excess mass at {at:g}", batched(hit - chance).mean(axis=1), variance)
        cells = batched(bins + size * np.arange(p))
        shares = np.array([np.bincount(cell.ravel(), minlength=p * size) for cell in cells]) / cells.shape[1]
        shares = shares.reshape(BATCHES, p, size)
        for name, contrast in _SHAPES.items():
            yield from self._both(name, shares @ contrast, np.ones(p))
        pooled = shares.mean(axis=1)
        label = f"the share of draws in bin {{}} of {size}, by their quantiles in the full conditionals"
        yield Score(label, pooled - _WIDTHS, _WIDTHS * (1 - _WIDTHS) / (n * p), _WIDTHS)
        for level, beyond in _TAILS.items():
            label = f"the share of draws in the outer {level:g} of either tail of their full conditionals"
            yield Score(label, pooled @ beyond - 2 * level, 2 * level / (n * p), 2 * level)

    def _dependence(self, spread: np.ndarray) -> Iterator[Score]:
        residual, position = self.residual / self.unit, np.clip(self.position, -FARTHEST, FARTHEST)
        yield from self._pairs("covariance", residual, position)
        yield from self._pairs("dependence in size", spread, np.abs(position) - MEAN_SIZE)
        if self.case.p > 2:
            triples = residual[:, :-2] * position[:, 1:-1] * position[:, 2:]
            yield _averaged("the excess product of three coordinates from number {} on", triples, 1)
        if self.case.p > 1:
            q = self.case.directions.T
            along = residual @ q
            yield _averaged("the excess mean along eigenvector {}", along, 1)
            excess = along * (position @ q) - (residual * position) @ q**2
            yield _averaged("the excess variance along eigenvector {}", excess, 1)

    def _pairs(self, name: str, centred: np.ndarray, other: np.ndarray) -> Iterator[Score]:
        """Products of one coordinate's centred feature with another's: by pair, by distance, and all together."""
        n, p = centred.shape
        if p == 1:
            return
        left, right = batched(centred.astype(np.float32)), batched(other.astype(np.float32))
        products = left.transpose(0, 2, 1) @ right / np.float32(left.shape[1])
        products[:, np.arange(p), np.arange(p)] = 0
        squares = (np.maximum(np.einsum("ij,ij->j", x, x) / n, 0.3) for x in (centred, other))
        variance = np.outer(*squares) / n
        if p <= MEDIUM_AT_MOST:
            yield Score(f"the excess {name} of coordinates {{}} and {{}}", products.astype(float), variance)
        # In rows of p + 1, with one row of zeros to spare, column k holds the pairs whose indices differ by k.
        padded = np.concatenate([products.reshape(BATCHES, -1), np.zeros((BATCHES, p), np.float32)], axis=1)
        by_distance = padded.reshape(BATCHES, p, p + 1).mean(axis=1, dtype=float)
        yield Score(f"the excess {name} of coordinates {{}} apart", by_distance, variance.mean() / p)
        yield Score(f"the excess {name} of all pairs", by_distance.mean(axis=1), 2 * variance.mean() / (p + 1) ** 2)

    def _exact(self) -> Iterator[Score]:
        if known := exact(self.case):
            q, mean, variance = known
            offset = self.draws @ q.T - mean
            yield replace(_averaged("the mean along eigenvector {}", offset, variance), expected=mean)
            least = np.maximum(q**4 @ self.case.cumulants[4] + 2 * variance**2, variance**2)
            yield replace(
                _averaged("the variance along eigenvector {}", offset**2 - variance, least), expected=variance
            )


def _averaged(label: str, values: np.ndarray, least: np.ndarray | float) -> Score:
    """From a value for each draw. A rare event may be missing, so theory gives the least variance."""
    return Score(label, batched(values).mean(axis=1), np.maximum(values.var(axis=0), least) / len(values))


def batched(values: np.ndarray) -> np.ndarray:
    """Rows in BATCHES consecutive runs. Their number is always a multiple of it."""
    return values.reshape(BATCHES, -1, *values.shape[1:])
