"""Implementations that are right, in ways that could set off a careless test."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, softmax

from implementations import chains
from lowsnr.harness.adapters.reference import Reference, native_prior
from lowsnr.reference import LowRank, Problem, projection


@dataclass
class Chain:
    kind: int = chains.GIBBS
    warm_up: int = 200
    activity: float = 1.0
    regime: str = "correlated"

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


class Metropolis(Chain):
    """It proposes from the prior, so it cannot reach a posterior that lies far out under an unbounded one."""

    priors = ("uniform", "discrete")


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
    """Closed forms and the paper's parallel iteration, in float32."""

    regime = "high temperature"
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
    """Quantiles of the posterior itself, for a gram of low rank."""

    regime = "high temperature"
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
    regime = "high temperature"

    def interval(self, problem, q, level):
        u, d = Reference().mean_field(problem), problem.gram.diagonal()
        coupling = np.diag(d) - problem.gram
        variance = Reference().tilt(problem.prior, d, problem.field + coupling @ u)[1]
        half = ndtri((1 + level) / 2) * np.sqrt(q @ np.linalg.solve(np.diag(1 / variance) - coupling, q))
        return q @ u - half, q @ u + half


@dataclass
class CoordinateAscent:
    """Stops when no mean moves, as packages do. With `scatter` it starts at random, and so finds any local maximum."""

    scatter: float = 0.0
    sweeps: int = 1000
    regime: str = "multimodal"
    priors = ("normal", "discrete", "spike-normal", "normal-mixture")

    def mean_field(self, problem):
        start = self.scatter * np.random.default_rng(len(problem.y)).standard_normal(len(problem.field))
        return chains.ascend(chains.table(problem.prior), problem.gram, problem.field, start, self.sweeps)


class SingleAscent(CoordinateAscent):
    tolerance = 1e-4

    def mean_field(self, problem):
        problem.gram, problem.field = (np.float64(np.float32(x)) for x in (problem.gram, problem.field))
        return np.float32(super().mean_field(problem))


class NormalInterval:
    priors = ("normal",)

    def covariance(self, problem):
        return np.linalg.inv(problem.gram + np.eye(len(problem.field)) / problem.prior.components[0].sd ** 2)

    def interval(self, problem, q, level):
        mean = Ridge().mean_field(problem)
        return q @ mean + ndtri((1 + level) / 2) * np.sqrt(q @ self.covariance(problem) @ q) * np.array([-1, 1])


class Ridge:
    priors = ("normal",)

    def mean_field(self, problem):
        precision = problem.gram + np.eye(len(problem.field)) / problem.prior.components[0].sd ** 2
        return np.linalg.solve(precision, problem.field)


@dataclass
class Enumerating:
    """Weighs every choice of parts where it can, and is plain Gibbs elsewhere. A `heat` other than 1 is a fault."""

    heat: float = 1.0
    regime = "multimodal"

    def sample(self, problem, draws, seed):
        parts, p, rng = problem.prior.components, len(problem.field), np.random.default_rng(seed)
        if len(parts) ** p > 3000 or any(
            part.kind != "atom" and (part.low, part.high) != (-np.inf, np.inf) for part in parts
        ):
            return Chain().sample(problem, draws, seed)
        rows = [(part.weight, getattr(part, "at", getattr(part, "mean", 0)), getattr(part, "sd", 0)) for part in parts]
        weights, centres, sds = np.array(list(itertools.product(rows, repeat=p))).transpose(2, 0, 1)
        roots = np.linalg.cholesky(sds[:, :, None] * problem.gram * sds[:, None, :] + np.eye(p))
        slopes = problem.field - centres @ problem.gram
        pulls = np.linalg.solve(roots, (sds * slopes)[..., None])[..., 0]
        logs = np.log(weights / roots.diagonal(axis1=1, axis2=2)) + (centres * (problem.field + slopes) + pulls**2) / 2
        k = rng.choice(len(logs), draws, p=softmax(logs.sum(axis=1) / self.heat))
        z = (pulls[k] + rng.standard_normal((draws, p)))[..., None]
        return centres[k] + sds[k] * np.linalg.solve(roots[k].transpose(0, 2, 1), z)[..., 0]


SOUND = {
    "independent": Exact(),
    "autoregressive-50": Autoregressive(50),
    "antithetic": Autoregressive(0.2),
    "gibbs": Chain(),
    "random-scan": Chain(chains.RANDOM_SCAN, 400),
    "lazy-50": Chain(warm_up=1000, activity=0.04, regime="high temperature"),
    "holding-50": Holding(0.04),
    "metropolis": Metropolis(chains.METROPOLIS, 500, regime="high temperature"),
    "random-walk": Walk(chains.WALK, 1000, regime="high temperature"),
    "rounded": Rounded(),
    "float32-draws": SingleDraws(),
    "enumerating": Enumerating(),
    "choosy": Choosy(),
    "float32-solver": SinglePrecision(),
    "coordinate-ascent": CoordinateAscent(),
    "scattered-ascent": CoordinateAscent(scatter=1),
    "float32-ascent": SingleAscent(),
    "normal-interval": NormalInterval(),
    "exact-interval": ExactInterval(),
    "linear-response": LinearResponse(),
}
