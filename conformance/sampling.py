"""The verdict on a sampler for one problem."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from lowsnr.conformance import causes
from lowsnr.conformance.cases import SMALL, Case
from lowsnr.conformance.common import refute
from lowsnr.conformance.scores import BATCHES, Call, batched
from lowsnr.harness import sequential
from lowsnr.harness.claims import Inconclusive, Refuted, current, record
from lowsnr.harness.sequential import Estimate
from lowsnr.harness.subject import Declined, Subject

FALSE_ALARMS = 1e-5  # A run.
MOST_PROBLEMS = 128  # A run judges no more. Half of the false alarms are left for the rules that need no t-test.
LEVEL = FALSE_ALARMS / 2 / MOST_PROBLEMS
IMPOSSIBLE = 45.0  # exp(-45) = 3e-20 a number, and a run sees fewer than 1e10.
STUCK_CALLS = 16
SLOWEST = 50.0  # The integrated time up to which the false alarms hold.
LONG = 1000  # Draws in which such a chain must move.


@dataclass
class Trial:
    subject: Subject
    case: Case
    draws: int
    rng: Generator
    level: float = LEVEL
    patience: int = 1
    """Up to this many times more calls are made, and thinned, to make up for autocorrelation."""
    excuse: float = math.inf
    """Where sound samplers may crawl, a failure is set aside if any coordinate has a longer integrated time."""
    settle: bool = False
    """Whether the first half of each call is dropped."""
    stride: int = field(default=1, init=False)

    def judge(self) -> None:
        calls = self._screening_calls()
        time = self._typical_time(calls)
        if self.patience > 1 and time > 4:
            self.stride = min(self.patience, 2 ** int(math.log2(time / 2)))
            calls = self._screening_calls()
            time = self._typical_time(calls)
        try:
            screened = self._test(calls, time)
        except Refuted:
            if (slowest := self._times(calls).max(initial=0)) > self.excuse:
                raise Declined(f"its chain is too slow to judge here (integrated time about {slowest:.0f})") from None
            raise
        time *= self.stride
        if self.excuse == math.inf and self.draws >= LONG and time > min(self.draws / 2, 1000):
            record(key=f"integrated time {time:.0f}", problem=str(self.case))
            raise Inconclusive(f"its integrated time is about {time:.0f} or more: thin the chain\nproblem: {self.case}")
        self._record_power(screened, time)

    def _test(self, calls: list[Call], time: float) -> list[Estimate]:
        for call in calls:
            self._require_possible(call)
        if np.array_equal(calls[0].draws, calls[1].draws) and np.ptp(calls[0].draws, axis=0).any():
            refute("the draws of two seeds", "equal", "different", self.case, "the seed is ignored")
        self._require_movement(calls)
        screened = sequential.screen([call.scores() for call in calls], time)
        found = sequential.confirm(screened, lambda: self._require_possible(self._call()).scores(), time, self.level)
        if found:
            record(sigmas=found.sigmas, standard_error=found.error, confirming_calls=found.calls)
            digits = 1 - math.floor(math.log10(found.error))
            cause = causes.of_draws(calls, screened, found)
            what = f"{found.label} ({found.sigmas:.0f} standard errors off)"
            refute(what, round(found.observed, digits), round(found.expected, digits), self.case, cause)
        return screened

    def _screening_calls(self) -> list[Call]:
        return [self._call() for _ in range(sequential.SCREENING_CALLS)]

    def _call(self) -> Call:
        draws = np.concatenate([self._draws()[:: self.stride] for _ in range(self.stride)])
        kept = len(draws) // (1 + self.settle) // BATCHES * BATCHES
        with np.errstate(all="ignore"):  # Absurd draws overflow, and are then refuted as impossible.
            return Call(self.case, np.clip(draws[-kept:] if self.settle else draws[:kept], -1e9, 1e9), self.rng)

    def _draws(self) -> np.ndarray:
        seed = int(self.rng.integers(2**31))
        record(draws=current().evidence.get("draws", 0) + self.draws)
        return self.subject.ask(
            "sample", (self.draws, self.case.p), problem=self.case.sent, draws=self.draws, seed=seed
        )

    def _require_possible(self, call: Call) -> Call:
        surprise = call.placed.surprise
        if not surprise.max() <= IMPOSSIBLE:
            impossible = ~(surprise <= IMPOSSIBLE)
            row, i = np.unravel_index(surprise.argmax(), surprise.shape)
            what = f"coordinate {i} of draw {row}, one of {impossible.sum()} values that the posterior cannot give"
            expected = f"{call.mean[row, i]:.6g} with sd {math.sqrt(call.variance[row, i]):.3g}"
            refute(what, float(call.draws[row, i]), expected, self.case, causes.of_outliers(call, impossible))
        return call

    def _require_movement(self, calls: list[Call]) -> None:
        """Refutes a chain if a coordinate, or the product of two, all but stands still in every one of many calls."""
        if self.draws < LONG:
            return
        freedom = self.case.freedom
        still = np.r_[freedom, freedom[:-1] * freedom[1:] * (self.case.p <= SMALL)] >= 0.2
        for k in range(STUCK_CALLS):
            late = (calls[k] if k < len(calls) else self._call()).position[-len(calls[0].draws) // 2 :]
            spread = np.r_[late.var(axis=0), (late[:, :-1] * late[:, 1:]).var(axis=0)]
            still &= spread < 0.05
            if not still.any():
                return
        i, p = int(still.argmax()), self.case.p
        what = f"coordinate {i}" if i < p else f"the product of coordinates {i - p} and {i - p + 1}"
        cause = "the chain is stuck, or hardly moves" if i < p else "coordinates move in lockstep"
        refute(
            f"the standardised variance of {what} in each of {STUCK_CALLS} calls", spread[i], "near 1", self.case, cause
        )

    def _times(self, calls: Sequence[Call]) -> np.ndarray:
        """The integrated autocorrelation time of each free coordinate, from the variance between and in batches."""
        batches = np.concatenate([batched(call.residual) for call in calls])
        between, within = batches.mean(axis=1).var(axis=0, ddof=1), batches.var(axis=1).mean(axis=0)
        times = np.minimum(batches.shape[1] * between / (within + 1e-20), len(calls[0].draws))
        return times[self.case.freedom >= 0.1]

    def _typical_time(self, calls: Sequence[Call]) -> float:
        times = self._times(calls)
        return max(1.0, float(np.median(times))) if times.size else SLOWEST

    def _record_power(self, screened: Sequence[Estimate], time: float) -> None:
        """Keeps the least error in each input that any problem would have shown, and the worst for one mean."""
        evidence = current().evidence
        least = evidence.setdefault("detectable_errors", {})
        for seen in screened:
            if seen.score.primary and seen.detectable < 0.5 * seen.score.slope:
                name = seen.score.parameter
                least[name] = min(float(seen.detectable / seen.score.slope), least.get(name, 1))
        means = next(seen for seen in screened if seen.score.label.startswith("the mean, in sd,"))
        shift = max(float(np.median(means.detectable)), evidence.get("detectable_sd", 0))
        time = max(time, evidence.get("integrated_time", 1))
        texts = [f"{name} {100 * error:.2g}% off" for name, error in least.items()]
        record(detectable_sd=shift, detectable="; ".join([*texts, f"one coordinate's mean {shift:.2g} sd off"]))
        record(integrated_time=time, key=f"{evidence['draws']:,} draws agree")
