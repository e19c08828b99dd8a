"""The verdict on an implementation's `fit` for one data set. It can be called again, with other seeds."""

from dataclasses import replace
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.random import Generator

from lowsnr.conformance.evidence import calling_on, cannot_tell, fail
from lowsnr.conformance.fits import summaries
from lowsnr.conformance.fits.draws import Stretch, Trial
from lowsnr.conformance.fits.fit import BOUNDS, Fit, Verdict
from lowsnr.conformance.fits.mixing import Mixing, mixing
from lowsnr.conformance.fits.model import Data
from lowsnr.conformance.fits.problems import FEW_ROWS, Dataset
from lowsnr.conformance.fits.solvers import judge_solver
from lowsnr.conformance.fits.stored import account
from lowsnr.conformance.fits.stored_draws import LEAST_IN_CHAIN, of_modes
from lowsnr.conformance.fits.values import Improper, Malformed
from lowsnr.conformance.sampling import LEVEL
from lowsnr.harness import sequential
from lowsnr.harness.claims import Declined, Inconclusive, current, record
from lowsnr.harness.contract import CORRELATED, MULTIMODAL, Message
from lowsnr.harness.implementation import Implementation
from lowsnr.harness.process import Misbehaved

THINNING = 4  # Chains that disagree are run this many times as long, once.
PATIENCE = 12  # Calls in which a second fault may show, where the rows are few and calls cost least.
GROSS = 0.3  # Conditional sds. A chain that is only slow is not off by this much in a full conditional.
NO_MODEL = "it states no model, so only its invariances can be judged (--claim invariance runs those alone)"


class Request(NamedTuple):
    """One call of `fit`."""

    data: Dataset
    draws: int
    seed: int

    @property
    def sent(self) -> Message:
        return self.data.sent | {"draws": self.draws, "seed": self.seed}

    def __str__(self) -> str:
        return f"{self.data}; {self.draws} draws, seed {self.seed}"

    def ask(self, implementation: Implementation) -> Any:
        with calling_on(self):
            return implementation.fit(self.data.sent, self.draws, self.seed)

    def malformed(self, error: Malformed) -> NoReturn:
        with calling_on(self):
            raise Misbehaved(f"fit: {error}") from None


class Session:
    def __init__(
        self, implementation: Implementation, problem: Dataset, draws: int, rng: Generator, level: float = LEVEL
    ) -> None:
        self.implementation, self.problem, self.draws, self.rng, self.level = implementation, problem, draws, rng, level
        self.data, self.thinning = Data(problem.X, problem.y), 1
        self.form: object = None

    def judge(self) -> None:
        first = self._fit()
        verdicts = []
        try:
            if not first.draws or first.model.fitted or first.reported.keys() & BOUNDS:
                verdicts += judge_solver(first, self.implementation.tolerance)
            if first.draws:
                verdicts += self._of_draws(first)
        except Inconclusive as reason:
            verdicts.append(
                Verdict("fit", "inconclusive", str(reason), {"key": "cannot tell", "beyond": not first.draws})
            )
        self._conclude(verdicts, str(first.model))

    def _fit(self) -> Fit:
        self.last = Request(self.problem, self.draws * self.thinning, int(self.rng.integers(2**31)))
        answer = self.last.ask(self.implementation)
        if isinstance(answer, dict) and "model" not in answer and self.implementation.declared.invariances:
            raise Declined(NO_MODEL)
        try:
            fit = Fit.read(answer, self.data)
            form = [
                list(fit.model.unknowns),
                set(fit.draws),
                set(fit.reported),
                set(fit.model.prior.atoms),
                list(fit.model.column_scales == 0),
            ]
            if self.form not in (None, form):
                raise Malformed("the form of its model or of its answer changes with the seed")
        except Improper as error:
            raise Declined(str(error)) from None
        except Malformed as error:
            self.last.malformed(error)
        self.form = form
        if fit.draws:
            record(draws=current().evidence.get("draws", 0) + fit.chains * fit.length)
        return replace(fit, draws={name: values[:, :: self.thinning] for name, values in fit.draws.items()})

    def _mixing(self, fits: list[Fit]) -> Mixing:
        length = min(fit.length for fit in fits)
        if length < LEAST_IN_CHAIN * THINNING // self.thinning:
            raise Inconclusive(
                f"too few draws: {self.last.draws} were asked for, and a chain has {length * self.thinning}"
            )
        return mixing({name: np.concatenate([fit.draws[name][:, :length] for fit in fits]) for name in fits[0].draws})

    def _of_draws(self, first: Fit) -> list[Verdict]:
        fits = [first, *(self._fit() for _ in range(sequential.SCREENING_CALLS - 1))]
        if np.array_equal(fits[0].draws["beta"], fits[1].draws["beta"]) and np.ptp(first.draws["beta"], axis=1).any():
            evidence = {"key": "the draws of two seeds", "cause": "the seed is ignored"}
            return [Verdict("beta", "refuted", "beta: two seeds give the same draws", evidence)]
        mixed = self._mixing(fits)
        trial = self._trial(fits)
        if mixed.disagreement and not any(stretch.impossible() for stretch in trial.screening):
            self.thinning = THINNING
            fits = [self._fit() for _ in fits]
            mixed, trial = self._mixing(fits), self._trial(fits)
        if self.problem.regime == MULTIMODAL and len(first.model.prior.components) > 1:
            modes = of_modes(fits[0], trial.screening[0].slab, self.level)
            if not modes:
                raise Declined("the masses of the modes are out of reach under its model")
            if modes[0].verdict == "refuted":
                return modes
        record(integrated_time=mixed.time * self.thinning)
        if mixed.disagreement and not (mixed.frozen or self._gross(trial)):
            return [self._too_slow(mixed)]
        verdicts = trial.verdicts(summaries.names(first))
        if mixed.disagreement:  # Too little warm-up for a slow chain could give any smaller error.
            gross = [each for each in verdicts if each.evidence.get("size", 0) > GROSS]
            verdicts = gross or [self._too_slow(mixed)]
        return trial.explained(verdicts)

    def _trial(self, fits: list[Fit]) -> Trial:
        first = Stretch(fits[0], None, self.rng)
        screening = [first, *(Stretch(fit, first.pilot, self.rng) for fit in fits[1:])]
        patience = PATIENCE if self.data.n <= FEW_ROWS else 0
        return Trial(
            screening, lambda _: Stretch(self._fit(), first.pilot, self.rng), self.level, self.rng, patience=patience
        )

    def _gross(self, trial: Trial) -> bool:
        """Whether the screen shows an error that would count even in a slow chain."""
        if any(stretch.impossible() for stretch in trial.screening):
            return True
        calls = ([score for scores in stretch.scores.values() for score in scores] for stretch in trial.screening)
        screened = sequential.screen(list(calls), 1.0)
        return any(np.any(np.abs(seen.mean) > np.maximum(GROSS, seen.threshold * seen.error)) for seen in screened)

    def _too_slow(self, mixed: Mixing) -> Verdict:
        message = f"with {self.last.draws} draws a call, {mixed.disagreement}. Thin the chain, or give it more warm-up"
        return Verdict("draws", "inconclusive", message, {"key": "too slow to judge", "slow": True})

    def _conclude(self, verdicts: list[Verdict], model: str) -> None:
        record(model=model)
        text = "\n".join(account(verdicts, model))
        if refuted := [each for each in verdicts if each.verdict == "refuted"]:
            record(**next((each for each in refuted if "cause" in each.evidence), refuted[0]).evidence)
            fail(text, self.last)
        for each in verdicts:
            if each.verdict == "inconclusive":
                self._decline_if_blameless(each)
                cannot_tell(each.evidence.get("key", "cannot tell"), text, self.last)
        caught = [each.evidence["detectable"] for each in verdicts]
        record(key=f"{', '.join(each.name for each in verdicts)} agree", detectable="; ".join(caught[:3]))

    def _decline_if_blameless(self, verdict: Verdict) -> None:
        """The model is the implementation's, so no data set can promise to suit it. A pass still needs some that do."""
        if verdict.evidence.get("slow") and self.problem.regime == CORRELATED:
            raise Declined("its chain is too slow to judge here, under its own model")
        if verdict.evidence.get("rounded"):
            raise Declined("its numbers are rounded too coarsely to judge here (in R, pass digits = NA to toJSON)")
        if verdict.evidence.get("beyond") or verdict.evidence.get("key") == "out of reach":
            raise Declined(verdict.message)
