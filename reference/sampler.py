"""Gibbs sampling of the posterior, with a warm-up that ends when spread-out chains agree.

CHAINS chains start far apart. They are watched for WINDOW steps, and agree if, for every coordinate and
for the direction that mixes most slowly, little of the variance lies between the chains' averages. Until
they do, the number of sweeps in a step doubles. Once that number would pay for a sweep along conjugate
directions, each step includes such sweeps too.
"""

import numpy as np

from lowsnr.reference.mcmc.conjugate import conjugate_sweep
from lowsnr.reference.mcmc.gibbs import dense_sweeps, factored_sweeps, independent
from lowsnr.reference.numerics.errors import IMPROPER, NotConverged, limit_size
from lowsnr.reference.numerics.gram import Dense
from lowsnr.reference.numerics.inputs import Array, Seed, count
from lowsnr.reference.numerics.krylov import extremes
from lowsnr.reference.numerics.pieces import CEILING, FITTED, FLOOR, LANES, PART, PRECISION
from lowsnr.reference.problem import Problem

CHAINS = LANES
WINDOW = 32
AGREEMENT = 0.125  # The share of variance between chains. Independent draws give 1 / WINDOW.
MAX_STRIDE = 4096
MAX_UPDATES = 3e8  # A window may cost this many single-site updates, or 64 sweeps a step if that is more.


def sample(problem: Problem, draws: int, rng: Seed = None) -> Array:
    """Posterior draws of shape (draws, p), one chain after another, thinned to be nearly independent.

    Raises NotConverged if chains from spread-out starts do not come to agree.
    """
    draws = count("draws", draws)
    limit_size(f"draws = {draws} with p = {problem.p}", draws * problem.p)
    chains = Chains(problem.single("sample"), np.random.default_rng(rng))
    out = np.empty((draws, problem.p))
    length, extra = divmod(draws, CHAINS)
    longer = out[: extra * (length + 1)].reshape(extra, length + 1, problem.p)
    shorter = out[extra * (length + 1) :].reshape(CHAINS - extra, length, problem.p)
    for step in range(length + (extra > 0)):
        state = chains.step().T
        longer[:, step] = state[:extra]
        if step < length:
            shorter[:, step] = state[extra:]
    return out


class Chains:
    """CHAINS independent chains, already warmed up."""

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        limit_size(f"{CHAINS} chains with p = {problem.p}", 8 * CHAINS * problem.p)
        self.problem, self.rng, self.gram = problem, rng, problem.gram.compact
        self.stride, self.conjugate = 1, 0
        if not isinstance(self.gram, Dense):
            self.vectors = np.array(self.gram.vectors, order="C")
        scale = 1 / np.sqrt(problem.d + 1 / problem.prior.variance)
        slowest = extremes(lambda v: scale * problem.coupling(scale * v), problem.p, steps=12).top_vector
        self.slowest, along = slowest / scale, slowest * scale
        if along @ self.gram.times(along) < -1e-6 and np.isinf(problem.prior.support).any():
            raise NotConverged(IMPROPER)
        self._start(slowest * np.sqrt(problem.p))
        self._warm_up()

    def step(self) -> Array:
        """Advances every chain and returns the state, of shape (p, CHAINS), which later steps overwrite."""
        problem, table = self.problem, self.problem.prior.table
        shared = problem.d, problem.field, self.state, self.labels, self.rng, self.stride
        if isinstance(self.gram, Dense):
            for _ in range(self.conjugate):
                order = self.rng.permutation(problem.p)
                conjugate_sweep(
                    table,
                    self.gram.matrix,
                    problem.field,
                    self.ridges,
                    order,
                    self.state,
                    self.labels,
                    self.rng,
                )
            dense_sweeps(table, self.gram.matrix, *shared)
        else:
            factored_sweeps(table, self.vectors, self.gram.eigenvalues, *shared)
        return self.state

    def _start(self, direction: Array) -> None:
        """Draws from the prior, pushed from far one way to far the other along the slowest direction."""
        prior = self.problem.prior
        width = np.ptp(prior.rule(nodes=8)[0])
        theta = np.outer(direction, np.linspace(-8, 8, CHAINS) / width)
        self.state, self.labels = independent(prior.table, np.zeros(len(theta)), theta, self.rng)

    def _warm_up(self) -> None:
        problem, prior = self.problem, self.problem.prior
        for _ in range(WINDOW // 2):
            self.step()
        while True:
            shares = self._between_chains()
            if shares.max() <= AGREEMENT:
                return
            self.stride *= 2
            if np.isnan(shares).any():
                raise NotConverged(IMPROPER)
            if self.stride > MAX_STRIDE or self.stride > max(64, MAX_UPDATES / (WINDOW * self.state.size)):
                worst = int(shares.argmax())
                where = f"coordinate {worst}" if worst < problem.p else "a combination of the coordinates"
                raise NotConverged(
                    f"chains from spread-out starts disagree: they did not mix in {WINDOW * self.stride} sweeps, and "
                    f"{shares.max():.0%} of the variance of {where} lies between them. The posterior likely has "
                    "separate modes, as strong coupling gives under a prior with atoms. Try a continuous prior, "
                    "a larger sigma2 or gamma < 1, or drop nearly collinear columns"
                )
            cost = 3 + problem.p / 16 + (len(prior.components) > 1) * problem.p**2 / 400  # In single-site sweeps.
            if not prior.discrete_only and self.stride >= cost and problem.p <= 4096:
                self.gram = self.gram if isinstance(self.gram, Dense) else Dense(np.asarray(self.gram))
                self.conjugate, self.ridges = int(self.stride / cost), self._ridges()

    def _between_chains(self) -> Array:
        """Runs one window. Returns the share of variance between chains, for each coordinate and `slowest`."""
        origin = self.state[:, :1].copy()
        sums, squares = np.zeros((len(origin) + 1, CHAINS)), np.zeros(len(origin) + 1)
        centred = np.empty_like(sums)
        for _ in range(WINDOW):
            np.subtract(self.step(), origin, out=centred[:-1])
            centred[-1] = self.slowest @ centred[:-1]
            sums += centred
            squares += np.vecdot(centred, centred)
        total = squares / (WINDOW * CHAINS) - (sums.mean(axis=1) / WINDOW) ** 2
        return (sums / WINDOW).var(axis=1, ddof=1) / np.where(total == 0, 1, total)

    def _ridges(self) -> Array:
        """The precision of each part of the prior, and more for a coordinate that is pressed against a bound."""
        table = self.problem.prior.table
        parts = table[np.unique(table[:, PART], return_index=True)[1]]
        with np.errstate(divide="ignore"):
            own = parts[:, PRECISION] * (1 - parts[:, FITTED]) + 12 / (parts[:, CEILING] - parts[:, FLOOR]) ** 2
        push = self.problem.field - self.gram.times(self.state.mean(axis=1))
        pressed = np.maximum(push**2 - 4 * self.problem.d / CHAINS, 0)
        return own + np.outer(pressed, np.isfinite(parts[:, CEILING] - parts[:, FLOOR]))
