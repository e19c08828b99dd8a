"""Planted faults that weakly coupled problems of a few fixed sizes cannot show. Each names the problem that does."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
from scipy.optimize import root
from scipy.special import ndtri

from implementations.gallery import REFERENCE, Fault, altered, ends, interval, noise, sampler, statistics, when
from implementations.sound import Chain, CoordinateAscent, Enumerating, NormalInterval
from lowsnr.reference import moments


def step(problem, u):
    d = problem.gram.diagonal()
    return REFERENCE.tilt(problem.prior, d, problem.field - problem.gram @ u + d * u)[0]


class Parallel:
    def mean_field(self, problem):
        u = np.zeros(len(problem.field))
        for _ in range(100):
            u = step(problem, u)
        return u


class RootFinder:
    """Any solution of (2.7) will do for it."""

    def mean_field(self, problem):
        return root(lambda u: step(problem, u) - u, step(problem, 0 * problem.field) / 2, tol=1e-12).x


class Kernel:
    """Ridge regression with the covariance from the n by n matrix, which cancels when there is little noise."""

    def mean_field(self, problem):
        X, variance = problem.X, problem.prior.components[0].sd ** 2
        inverse = np.linalg.pinv(variance * X @ X.T + problem.sigma2 * np.eye(len(X)))
        return (variance * np.eye(X.shape[1]) - variance**2 * X.T @ inverse @ X) @ problem.field


def ascent(alter=lambda problem: problem, after=lambda u: u):
    return SimpleNamespace(mean_field=lambda problem: after(CoordinateAscent().mean_field(alter(problem))))


def zero_last(when_p):
    return ascent(after=lambda u: np.r_[u[:-1], 0] if when_p(len(u)) else u)


def with_design(change):
    def alter(p):
        X = change(p.X)
        return altered(p, gram=X.T @ X / p.sigma2, field=X.T @ p.y / p.sigma2)

    return alter


def correlations(change):
    def alter(p):
        root = np.sqrt(p.gram.diagonal()) + 1e-300
        changed = change(p.gram / np.outer(root, root))
        np.fill_diagonal(changed, 1)
        return altered(p, gram=changed * np.outer(root, root))

    return alter


def drop_dependent(X):
    """As least-squares code does with a column that the others determine."""
    if len(X) < X.shape[1]:
        return X
    return X * (np.abs(np.linalg.qr(X)[1].diagonal()) > 1e-8 * np.linalg.norm(X, axis=0))


def centre_if_far(X):
    return X - X.mean(axis=0) * (np.abs(X.mean(axis=0)) > 3 * X.std(axis=0))


def drop_short(X):
    lengths = np.linalg.norm(X, axis=0)
    return X * (lengths > 1e-3 * lengths.max())


def shrink_high(r):
    """A common guard for linkage matrices."""
    return r * (0.9 if np.abs(r - np.eye(len(r))).max() > 0.9 else 1)


def floor_noise(p):
    return noise(max(1, 1e-4 / p.sigma2))(p)


def long_columns(problem):
    return problem.gram.diagonal().max() > 300


def freezing(where):
    def sample(problem, draws, seed):
        if not long_columns(problem):
            return Chain().sample(problem, draws, seed)
        return np.tile(where(problem, seed), (draws, 1))

    return SimpleNamespace(sample=sample)


@dataclass
class SeveralChains:
    """Joins chains from random starts, and so weighs each mode by its basin and not by its mass."""

    regime = "multimodal"

    def sample(self, problem, draws, seed):
        return np.concatenate([Chain(warm_up=20).sample(problem, draws // 64, [seed, k]) for k in range(64)])


class ThinCovariance(NormalInterval):
    """The covariance from the thin SVD, which leaves out the directions that X does not see."""

    def covariance(self, problem):
        _, values, rows = np.linalg.svd(problem.X, full_matrices=False)
        return rows.T / (values**2 / problem.sigma2 + problem.prior.components[0].sd ** -2) @ rows


def matched_normal(problem, q, level):
    mean, covariance, _ = moments(statistics(problem))
    return q @ mean + ndtri((1 + level) / 2) * np.sqrt(q @ covariance @ q) * np.array([-1, 1])


def fault(implementation, family, shown_by, says=""):
    return Fault(implementation, family, says, shown_by)


FAULTS = {
    "solver-updates-all-at-once": fault(Parallel(), "normal", "three-correlated-columns", "all coordinates at once"),
    "solver-oscillates": fault(Parallel(), "ising", "real_designs", "all coordinates at once"),
    "solver-stops-at-a-saddle": fault(RootFinder(), "ising", "two-solutions", "saddle point"),
    "solver-stops-after-25-sweeps": fault(CoordinateAscent(sweeps=25), "normal", "long-correlated-run"),
    "solver-through-the-kernel": fault(Kernel(), "normal", "almost-no-noise"),
    "solver-zeroes-the-last-if-odd": fault(zero_last(lambda p: p % 2 and p > 1), "normal", "small_problems"),
    "solver-drops-the-tail-past-512": fault(zero_last(lambda p: p > 512), "ising", "large_problems"),
    "solver-wrong-if-p-is-a-multiple-of-4": fault(zero_last(lambda p: p % 4 == 0), "normal", "new_data"),
    "solver-wrong-if-p-is-odd-and-over-50": fault(zero_last(lambda p: p % 2 and p > 50), "normal", "real_designs"),
    "solver-wrong-for-three-columns": fault(zero_last(lambda p: p == 3), "discrete", "real_designs"),
    "solver-clips-correlations": fault(ascent(correlations(lambda r: r.clip(-0.96, 0.96))), "ising", "near-copies"),
    "solver-bands-the-gram": fault(
        ascent(correlations(lambda r: np.triu(np.tril(r, 3), -3))), "spike-normal", "genotype-blocks"
    ),
    "solver-drops-a-total": fault(ascent(with_design(drop_dependent)), "spike-normal", "/totals"),
    "solver-drops-a-level": fault(ascent(with_design(drop_dependent)), "normal", "dummy-columns"),
    "solver-centres-far-columns": fault(ascent(with_design(centre_if_far)), "normal-mixture", "large-column-means"),
    "solver-drops-short-columns": fault(ascent(with_design(drop_short)), "normal", "unequal-scales"),
    "solver-takes-sigma2-for-an-sd": fault(
        ascent(when(lambda p: p.sigma2 != 1, lambda p: noise(p.sigma2)(p))), "normal", "drawn_problems", "drawn"
    ),
    "solver-divides-by-a-zero-column": fault(
        SimpleNamespace(mean_field=lambda p: CoordinateAscent().mean_field(p) + 0 / p.gram.diagonal()),
        "normal",
        "zero-column",
        "not finite",
    ),
    "sampler-shrinks-near-copies": fault(
        sampler(correlations(shrink_high)), "normal", "real_designs[normal/near-copies"
    ),
    "sampler-shrinks-linkage": fault(sampler(correlations(shrink_high)), "ising", "genotype-blocks"),
    "sampler-shrinks-runs": fault(sampler(correlations(shrink_high)), "normal", "long-correlated-run"),
    "sampler-drops-a-total": fault(sampler(with_design(drop_dependent)), "uniform", "/totals"),
    "sampler-drops-a-level": fault(sampler(with_design(drop_dependent)), "normal", "dummy-columns"),
    "sampler-centres-far-columns": fault(sampler(with_design(centre_if_far)), "mixture", "large-column-means"),
    "sampler-drops-weak-columns": fault(
        sampler(with_design(lambda X: X * (X.std(axis=0) > X.std(axis=0).max() / 50))), "normal", "unequal-scales"
    ),
    "sampler-floors-the-noise": fault(sampler(floor_noise), "normal", "almost-no-noise"),
    "sampler-freezes-far-away": fault(
        freezing(lambda p, seed: np.full(len(p.field), 1e3)), "normal", "extreme_fields", "cannot give"
    ),
    "sampler-freezes-at-a-true-draw": fault(
        freezing(lambda p, seed: Chain().sample(p, 1, seed)[0]), "normal", "narrow_posteriors", "stuck"
    ),
    "gibbs-claims-to-cross-modes": fault(Chain(regime="multimodal"), "ising", "separate_modes", "stays in one mode"),
    "sparse-gibbs-claims-to-cross-modes": fault(Chain(regime="multimodal"), "spike-normal", "cancelling-effects"),
    "modes-weighed-by-their-basins": fault(SeveralChains(), "discrete", "separate_modes", "mass of one mode"),
    "modes-left-tempered": fault(Enumerating(heat=1.2), "ising", "separate_modes", "mass of one mode"),
    "interval-from-the-thin-svd": fault(ThinCovariance(), "normal", "more-columns-than-rows"),
    "interval-by-formula-anywhere": fault(interval(ends, "correlated"), "normal", "real_designs", "paper's formula"),
    "interval-normal-across-modes": fault(
        SimpleNamespace(interval=matched_normal, regime="multimodal"), "spike-normal", "separate_modes", "normal law"
    ),
}
