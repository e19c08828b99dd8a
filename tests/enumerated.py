"""Dense designs with separate modes, and their posteriors by an enumeration that shares no code with ours."""

import itertools
from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st
from scipy import special, stats
from support import spiked

from lowsnr.reference import Prior, Problem

DRAWS = 300_000
SIGMAS = 4.5
ROUNDING = 1e-12  # An end that is at an atom is moved outward by less than this.


@dataclass
class Exact:
    """Independent draws of the posterior, with importance weights."""

    beta: np.ndarray
    weights: np.ndarray

    @property
    def size(self):
        return 1 / np.sum(self.weights**2)

    def mean(self, values):
        """Of each column, and SIGMAS standard errors."""
        mean = self.weights @ values
        return mean, SIGMAS * np.sqrt(self.weights**2 @ (values - mean) ** 2)

    def tail_error(self, values, low, high, tail=0.025):
        """How far either tail of each column is from `tail`, beyond this oracle's own error."""
        outside = np.maximum(self.weights @ (values < low), self.weights @ (values > high))
        reaching = np.minimum(self.weights @ (values <= low + ROUNDING), self.weights @ (values >= high - ROUNDING))
        return np.maximum(outside - tail, tail - reaching) - SIGMAS * np.sqrt(tail / self.size)


def covering_normal(part):
    """The mean and sd of the part if it is an atom or a normal, and otherwise of a normal that covers it."""
    if part.kind == "atom":
        return part.at, 0.0
    return (part.mean, part.sd) if part.kind == "normal" else ((part.low + part.high) / 2, (part.high - part.low) / 2)


def log_density(part, z):
    if part.kind == "uniform":
        return stats.uniform.logpdf(z, part.low, part.high - part.low)
    kept = np.diff(stats.norm.cdf([part.low, part.high], part.mean, part.sd))
    return np.where(
        (part.low <= z) & (z <= part.high), stats.norm.logpdf(z, part.mean, part.sd) - np.log(kept), -np.inf
    )


def enumerate_posterior(problem, rng):
    """Every choice of parts is weighed in closed form under covering normals. Weights then restore any bounds."""
    parts, gram, p = problem.prior.components, np.asarray(problem.gram), problem.p
    choices = np.array(list(itertools.product(range(len(parts)), repeat=p)))
    means, sds = np.moveaxis(np.array([covering_normal(part) for part in parts])[choices], 2, 0)
    lower = np.linalg.cholesky(np.eye(p) + sds[:, :, None] * gram * sds[:, None, :])
    whitened = np.linalg.solve(lower, (sds * (problem.field - means @ gram))[..., None])[..., 0]
    logs = np.log([part.weight for part in parts])[choices].sum(axis=1) - np.log(lower.diagonal(0, 1, 2)).sum(axis=1)
    logs += np.vecdot(means, problem.field - means @ gram / 2) + np.vecdot(whitened, whitened) / 2
    counts = rng.multinomial(DRAWS, special.softmax(logs))
    beta = np.vstack(
        [
            means[k] + sds[k] * ((whitened[k] + rng.standard_normal((counts[k], p))) @ np.linalg.inv(lower[k]))
            for k in np.flatnonzero(counts)
        ]
    )
    chosen, log_weights = np.repeat(choices, counts, axis=0), np.zeros(beta.shape)
    for k, part in enumerate(parts):
        if part.kind != "atom" and np.isfinite([part.low, part.high]).any():
            z = beta[chosen == k]
            log_weights[chosen == k] = log_density(part, z) - stats.norm.logpdf(z, *covering_normal(part))
    return Exact(beta, special.softmax(log_weights.sum(axis=1)))


def priors(weight):
    return {
        "normal slab": spiked(Prior.normal(0, 1), weight),
        "wide, shifted slab": spiked(Prior.normal(0.7, 4), weight),
        "narrow spike": Prior.mixture([(1 - weight, Prior.normal(0, 0.01)), (weight, Prior.normal(0, 1))]),
        "uniform slab": spiked(Prior.uniform(-2.5, 3), weight),
        "truncated slab": spiked(Prior.normal(0.3, 1.5, -2, 3), weight),
        "two slabs": spiked(Prior.mixture([(2, Prior.normal(0, 0.2)), (1, Prior.normal(0, 1.5))]), weight),
        "atoms": spiked(Prior.discrete([-1, 1], [1, 2]), weight),
    }


STRUCTURES = ("near-copies", "total", "two totals", "run", "common factor")


@dataclass
class Drawn:
    prior: str
    weight: float
    n: int
    p: int
    structures: list
    signal: float
    """Each effect, in its standard errors."""
    closeness: float
    """How many of those standard errors tell dependent columns apart. Near 1, modes have like masses."""
    cancelling: bool
    seed: int

    def problem(self):
        rng, (n, p) = np.random.default_rng(self.seed), (self.n, self.p)
        X, beta, gap = rng.standard_normal((n, p)), np.zeros(p), min(self.closeness / self.signal, 0.7)
        for structure in self.structures:
            group = rng.permutation(p)[: rng.integers(3, min(p, 7) + 1)]
            first, half = group[0], len(group) // 2
            if structure == "near-copies":
                X[:, group[1:]] = rng.choice([-1, 1], len(group) - 1) * X[:, [first]] + gap * X[:, group[1:]]
                beta[group[:2]] = (1, -np.sign(X[:, first] @ X[:, group[1]])) if self.cancelling else (1, 0)
            elif structure == "total":
                X[:, first] = X[:, group[1:]].sum(axis=1) + gap * X[:, first]
                beta[group] = np.r_[1, -np.ones(len(group) - 1)] if self.cancelling else np.eye(len(group))[0]
            elif structure == "two totals":
                X[:, first] = X[:, group[half:]].sum(axis=1) - X[:, group[1:half]].sum(axis=1) + gap * X[:, first]
                beta[group[half:]] = 1
            elif structure == "run":
                for earlier, later in itertools.pairwise(rng.permutation(p)):
                    X[:, later] = np.sqrt(1 - gap**2) * X[:, earlier] + gap * X[:, later]
                beta[group[:2]] = 1, -1 if self.cancelling else 1
            else:
                X += rng.uniform(0.5, 3) * rng.standard_normal((n, 1))
                beta[group[:2]] = 1, -1
        if self.prior != "atoms":
            scales = rng.uniform(0.7, 1.5, p)
            X, beta = X * scales, beta / scales
        # Effects that cancel show only in the small difference of their columns, so they need more data.
        sigma = np.sqrt(n) / self.signal * (gap * 3 / self.closeness**0.5 if self.cancelling else 1)
        y = X @ beta + sigma * rng.standard_normal(n)
        return Problem.from_data(X, y, priors(self.weight)[self.prior], sigma**2)


@st.composite
def dense_problems(draw):
    prior = draw(st.sampled_from(list(priors(0.5))))
    return Drawn(
        prior=prior,
        weight=draw(st.sampled_from([1e-2, 1e-4, 1e-3, 0.1, 0.4])),
        n=draw(st.sampled_from([200, 4, 7, 31, 1000])),
        p=draw(st.integers(6, 9 if prior in ("two slabs", "atoms") else 13)),
        structures=draw(st.lists(st.sampled_from(STRUCTURES), min_size=1, max_size=3)),
        signal=draw(st.sampled_from([15, 4, 7, 30, 60])),
        closeness=draw(st.sampled_from([1.5, 0.3, 3, 6])),
        cancelling=draw(st.booleans()),
        seed=draw(st.integers(0, 2**32)),
    )
