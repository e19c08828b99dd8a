"""Implementations that are right, in ways that could set off a careless test."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, softmax

from implementations import chains
from lowsnr.harness.adapters.reference import Reference, native_prior
from lowsnr.reference import LowRank, Problem, projection


@dataclass
class Chain:
    kind: int = chains.GIBBS
    warm_up: int = 50
    activity: float = 1.0

    def sample(self, problem, draws, seed):
        parts, rng = chains.table(problem.prior), np.random.default_rng(seed)
        return chains.run(parts, problem.gram, problem.field, draws, self.warm_up, self.kind, self.activity, rng)


class Exact:
    """Independent draws under a normal prior. `noise` may be replaced by any law with the same two moments."""

    priors = ("normal",)

    def noise(self, rng, shape):
        return rng.standard_normal(shape)

    def sample(self, problem, draws, seed):
        covariance = np.linalg.inv(problem.gram + np.eye(len(problem.field)) / problem.prior.components[0].sd ** 2)
        noise = self.noise(np.random.default_rng(seed), (draws, len(covariance)))
        return covariance @ problem.field + noise @ np.linalg.cholesky(covariance).T


@dataclass
class Autoregressive(Exact):
    """An exact chain with this integrated time. Below 1 it is antithetic."""

    time: float

    def noise(self, rng, shape):
        rho, z = (self.time - 1) / (self.time + 1), rng.standard_normal(shape)
        for k in range(1, len(z)):
            z[k] = rho * z[k - 1] + np.sqrt(1 - rho**2) * z[k]
        return z


@dataclass
class Holding:
    """Repeats whole draws for geometric times, which gives an integrated time of 2 / chance - 1."""

    chance: float

    def sample(self, problem, draws, seed):
        index = np.cumsum(np.random.default_rng([seed, 1]).random(draws) < self.chance)
        return Chain().sample(problem, index[-1] + 1, seed)[index]


class Walk(Chain):
    priors = ("normal", "uniform")


class Rounded(Chain):
    """As jsonlite writes numbers by default."""

    def sample(self, problem, draws, seed):
        return super().sample(problem, draws, seed).round(4)


class SingleDraws(Chain):
    def sample(self, problem, draws, seed):
        return super().sample(problem, draws, seed).astype(np.float32)


class Choosy(Chain):
    def supports(self, problem):
        return 1 < problem.X.shape[1] < min(100, len(problem.y))


class SinglePrecision:
    """Closed forms and coordinate ascent in float32."""

    priors = ("normal", "discrete", "spike-normal", "normal-mixture")
    tolerance = 1e-4

    def tilt(self, prior, d, theta):
        rows = [(part.weight, getattr(part, "at", 0), getattr(part, "sd", 0) ** 2) for part in prior.components]
        weight, at, own = np.float32(rows).T[:, :, None]
        d, theta = np.float32(d), np.float32(theta)
        variances = own / (1 + d * own)
        shares = softmax(np.log(weight) + at * (theta - d * at / 2) + (theta**2 * variances - np.log1p(d * own)) / 2, 0)
        means = at + theta * variances
        mean = (shares * means).sum(axis=0)
        return mean, (shares * (variances + (means - mean) ** 2)).sum(axis=0)

    def mean_field(self, problem):
        gram, field = np.float32(problem.gram), np.float32(problem.field)
        d, u = gram.diagonal(), np.zeros_like(field)
        for _ in range(150):
            u = self.tilt(problem.prior, d, field + (np.diag(d) - gram) @ u)[0]
        return u


class ExactInterval:
    """Quantiles of the posterior itself, where the reference gives the paper's formula."""

    priors = ("uniform", "discrete")

    def interval(self, problem, q, level):
        gram, j = problem.gram, np.abs(q).argmax()
        others = np.delete(np.arange(len(q)), j)[:2]
        own = gram[j, others[0]] * gram[j, others[1]] / gram[others[0], others[1]]
        column = np.where(np.arange(len(q)) == j, own, gram[j])  # The gram is a diagonal plus column column' / own.
        low_rank = LowRank(gram.diagonal() - column**2 / own, column, [-1 / own])
        law = projection(Problem.from_statistics(low_rank, problem.field, native_prior(problem.prior)), q, 1e-7)
        return law.quantile((1 - level) / 2), law.quantile((1 + level) / 2)


class LinearResponse:
    def interval(self, problem, q, level):
        u, d = Reference().mean_field(problem), problem.gram.diagonal()
        coupling = np.diag(d) - problem.gram
        variance = Reference().tilt(problem.prior, d, problem.field + coupling @ u)[1]
        half = ndtri((1 + level) / 2) * np.sqrt(q @ np.linalg.solve(np.diag(1 / variance) - coupling, q))
        return q @ u - half, q @ u + half


SOUND = {
    "independent": Exact(),
    "autoregressive-50": Autoregressive(50),
    "antithetic": Autoregressive(0.2),
    "gibbs": Chain(),
    "random-scan": Chain(chains.RANDOM_SCAN, 100),
    "lazy-50": Chain(warm_up=1000, activity=0.04),
    "holding-50": Holding(0.04),
    "metropolis": Chain(chains.METROPOLIS, 500),
    "random-walk": Walk(chains.WALK, 1000),
    "rounded": Rounded(),
    "float32-draws": SingleDraws(),
    "choosy": Choosy(),
    "float32-solver": SinglePrecision(),
    "exact-interval": ExactInterval(),
    "linear-response": LinearResponse(),
}
