"""A run of the sampler: chains that are warmed up, and then advance on request."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from lowsnr.reference.mcmc import warmup
from lowsnr.reference.mcmc.population import CHAINS, Plan, Population, Source, Step
from lowsnr.reference.mcmc.progress import Progress
from lowsnr.reference.numerics.errors import limit_size
from lowsnr.reference.numerics.inputs import Array, Seed, count
from lowsnr.reference.numerics.interrupts import guarded
from lowsnr.reference.problem import Problem


class Run:
    def __init__(self, problem: Problem, step: Step, source: Source, effort: int, progress: Progress) -> None:
        self.problem, self.effort, self.rng = problem, count("effort", effort), source.rng
        self._step, self._progress = step, progress
        self.population, self.plan = warmup.warm_up(problem, self._counted_step, source, self.effort)

    def advance(self, steps: int) -> Iterator[Population]:
        self._progress.expect(steps)
        for _ in range(steps):
            self._counted_step(self.population, self.plan)
            yield self.population

    def draws(self, total: int) -> Array:
        """Of shape (total, p), one chain after another. If they do not divide evenly, the first chains are longer."""
        out, p = np.empty((total, self.problem.p)), self.problem.p
        length, extra = divmod(total, CHAINS)
        longer = out[: extra * (length + 1)].reshape(extra, length + 1, p)
        shorter = out[extra * (length + 1) :].reshape(CHAINS - extra, length, p)
        for index, population in enumerate(self.advance(length + (extra > 0))):
            longer[:, index] = population.state.T[:extra]
            if index < length:
                shorter[:, index] = population.state.T[extra:]
        return out

    def _counted_step(self, population: Population, plan: Plan) -> None:
        self._step(population, plan)
        self._progress.advance()


@contextmanager
def started(problem: Problem, step: Step, rng: Seed, effort: int, draws: int = 0) -> Iterator[Run]:
    """`draws` is how many the caller will keep, so that too many are refused before any work."""
    limit_size(f"draws = {draws} with p = {problem.p}", draws * problem.p)
    with Progress() as progress, guarded() as guard:
        yield Run(problem, step, Source(np.random.default_rng(rng), guard), effort, progress)
