"""The verdict on each unknown of a fit with draws. Some stretches of draws screen, and others confirm.

A stretch is a whole call of an implementation, or a part of a stored chain.
"""

import functools
import itertools
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from lowsnr.conformance.fits import rounding, summaries
from lowsnr.conformance.fits.fit import Fit, Verdict
from lowsnr.conformance.fits.missing import completed
from lowsnr.conformance.fits.mixing import integrated_times
from lowsnr.conformance.fits.rounding import Rounding
from lowsnr.conformance.fits.scores import Extreme, Pilot, Placing
from lowsnr.conformance.fits.state import State
from lowsnr.conformance.fits.variants import MOST_NAMED, Variant, variants
from lowsnr.conformance.placement import BATCHES, IMPOSSIBLE, MEAN_IN_SD
from lowsnr.conformance.sampling import SLOWEST
from lowsnr.harness import sequential
from lowsnr.harness.claims import Inconclusive
from lowsnr.harness.sequential import Estimate, Finding, Score

TOO_COARSE = 0.5  # Conditional sds. Rounding to this spacing could give any failure.
EXPLAINED = 1.0  # Standard errors. Under a cause, no statistic is further than this past the screen's threshold.
CAUSE_NUMBERS = 60_000  # Of beta, on which a cause is tried. That bounds its cost to a few seconds in all.
CAUSE_DRAWS = 5000


def state_of(fit: Fit, rng: Generator) -> State:
    """Its draws as one chain of whole batches, with the missing unknowns drawn."""
    if not fit.model.column_scales.any():
        raise Inconclusive("every column's scale is 0, so there is no coefficient to judge")
    count = fit.chains * fit.length // BATCHES * BATCHES
    draws = {name: values[:count] for name, values in fit.pooled().items()}
    spacing = Rounding.of(draws["beta"])
    return State(fit.model, fit.data, completed(fit.model, fit.data, draws, spacing, rng), spacing, rng)


class Stretch:
    """It keeps its scores, and none of the large arrays that they came from."""

    def __init__(
        self,
        fit: Fit,
        pilot: Pilot | None,
        rng: Generator,
        names: Sequence[str] | None = None,
        whole: Fit | None = None,
    ) -> None:
        """The fit's draws are taken as one chain. With no pilot, they are their own.

        Only `names` are scored, if they are given. `whole` is the same fit with its missing unknowns already drawn.
        """
        self.fit = fit
        state = state_of(whole or fit, rng)
        spacing = state.rounding
        self.pilot = pilot or Pilot(state)
        placing = Placing(state, self.pilot)
        self.unknowns = [
            name for name in ("beta", *fit.model.unknowns) if name in fit.draws and name in (names or [name])
        ]
        self.scores = {name: placing.scores(name) for name in self.unknowns}
        self.extremes = {name: placing.extreme(name) for name in self.unknowns}
        for extreme in self.extremes.values():  # Rounding can make a draw with a very small scale look impossible.
            extreme.surprise[(state.coarseness > TOO_COARSE).any(axis=1)] = 0
        self.times = {name: integrated_times(placing.series(name)[None]) for name in self.unknowns}
        self.offsets = {name: placing.offset(name) for name in self.unknowns if name != "beta"}
        coarse = (placing.coarseness(name) for name in self.unknowns if any(spacing))
        self.coarseness = max([*coarse, rounding.of_statement(fit, spacing)])
        self.slab = np.zeros(fit.data.p)
        self.slab[state.free] = np.median(state.unit * state.multiplier, axis=0)
        fixed = np.abs(state.beta) * (fit.model.column_scales == 0)
        if fixed.any():
            row, j = np.unravel_index(fixed.argmax(), fixed.shape)
            surprise = np.where(fixed.any(axis=1), np.inf, 0)
            self.extremes["beta"] = Extreme(
                surprise, f"beta[{j}]", float(state.beta[row, j]), "0, since its column's scale is 0"
            )

    def impossible(self) -> list[str]:
        """The unknowns that take a value that the posterior cannot give."""
        return [name for name, extreme in self.extremes.items() if extreme.surprise.max() > IMPOSSIBLE]


@dataclass
class Trial:
    screening: list[Stretch]
    fresh: Callable[[int], Stretch]
    """The stretch of this number, among those that confirm."""
    level: float
    """For all the verdicts together."""
    rng: Generator
    looks: Sequence[int] = sequential.LOOKS
    slowest: float = SLOWEST
    """A bound on the integrated time of the scores, which a short stretch measures badly."""
    patience: int = 0
    """Once one verdict is a refutation, the others get this many fresh stretches, or as many as it took."""

    def __post_init__(self) -> None:
        self.seen, self.most_calls = list(self.screening), self.looks[-1]

    def _stretch(self, index: int) -> Stretch:
        if len(self.screening) + index == len(self.seen):
            self.seen.append(self.fresh(index))
        return self.seen[len(self.screening) + index]

    def time(self, name: str) -> float:
        """The integrated time of a typical score."""
        times = np.mean([stretch.times[name] for stretch in self.screening], axis=0)
        return float(np.clip(np.median(times), 1, self.slowest))

    def verdicts(self, reported: Sequence[str] = ()) -> list[Verdict]:
        """On each unknown, and on these summaries, which every stretch must have of its own."""
        first = self.screening[0]
        level = self.level / (len(first.unknowns) + len(reported))
        found = {}
        for name in [*reported, *reversed(first.unknowns)]:  # Errors in the summaries are the quickest to confirm.
            found[name] = self._of_summary(name, level) if name in reported else self._of_unknown(name, level)
            if found[name].verdict == "refuted":  # More calls would only add to a verdict that is already known.
                self.most_calls = max(self.looks[0], self.patience, len(self.seen) - len(self.screening))
        return [found[name] for name in [*first.unknowns, *reported]]

    def _test(
        self, scores: Callable[[Stretch], list[Score]], time: float, level: float
    ) -> tuple[list[Estimate], Finding | None]:
        screened = sequential.screen([scores(stretch) for stretch in self.screening], time)
        fresh = map(self._stretch, itertools.count())
        looks = [look for look in self.looks if look <= self.most_calls]
        return screened, sequential.confirm(screened, lambda: scores(next(fresh)), time, level, looks)

    def _of_unknown(self, name: str, level: float) -> Verdict:
        if any(stretch.impossible() for stretch in self.screening):
            return self.of_impossible(name, self.screening)
        screened, found = self._test(lambda stretch: stretch.scores[name], self.time(name), level)
        if any(name in stretch.impossible() for stretch in self.seen):
            return self.of_impossible(name, self.seen)
        if not found:
            means = next((seen for seen in screened if MEAN_IN_SD in seen.score.label), screened[0])
            shift = float(np.median(means.detectable))
            what = "one coefficient" if name == "beta" else name
            return Verdict(name, "holds", "", {"detectable": f"{what} {shift:.2g} sd off", "detectable_sd": shift})
        lines = [f"{name}: {described(found)}", *self._size(name)]
        return self._failure(name, lines, evidence_of(found), abs(found.observed - found.expected))

    def of_impossible(self, name: str, stretches: Sequence[Stretch]) -> Verdict:
        extreme = max((stretch.extremes[name] for stretch in stretches), key=lambda each: each.surprise.max())
        if extreme.surprise.max() <= IMPOSSIBLE:
            return Verdict(
                name, "inconclusive", f"{name}: not judged, since other draws are impossible", {"unjudged": 1}
            )
        rows = np.flatnonzero(extreme.surprise > IMPOSSIBLE)
        lines = [
            f"{name}: {len(rows)} of {len(extreme.surprise)} consecutive draws are ones that the posterior cannot give",
            f"given the other unknowns, {extreme.what} should be {extreme.expected}, and is {extreme.value:.6g}",
            *self._size(name),
        ]
        evidence = {"key": f"impossible draws of {name}", "observed": extreme.value, "expected": extreme.expected}
        if rows[0] == 0 and rows[-1] < len(extreme.surprise) / 2 and len(rows) > rows[-1] / 2:
            evidence["cause"] = f"the warm-up was kept: only the first {rows[-1] + 1} draws are affected"
        return self._failure(name, lines, evidence | {"impossible": True}, math.inf)

    def _size(self, name: str) -> list[str]:
        if name == "beta":
            return []
        offset = float(np.mean([stretch.offsets[name] for stretch in self.seen]))
        if name in ("sigma2", "scale"):
            ratio = math.exp(min(offset * (2 if name == "sigma2" else 1), 700))
            return [f"on average {name} is {ratio:.3g} times what the other unknowns imply"]
        what = (
            "the intercept" if name == "intercept" else f"weight {int(len(self.seen[0].fit.model.prior.weights) == 2)}"
        )
        return [f"on average {what} is {offset:+.3g} from what the other unknowns imply"]

    def _failure(self, name: str, lines: list[str], evidence: dict, size: float) -> Verdict:
        coarseness = max(stretch.coarseness for stretch in self.screening)
        if coarseness > min(size, TOO_COARSE):
            lines.append(
                f"But its numbers are rounded to {coarseness:.2g} sd, which could explain that. {rounding.ADVICE}"
            )
            return Verdict(name, "inconclusive", "\n".join(lines), {"key": "rounded too coarsely", "rounded": True})
        return Verdict(name, "refuted", "\n".join(lines), evidence | {"size": size})

    def _of_summary(self, name: str, level: float) -> Verdict:
        def scores(stretch: Stretch) -> list[Score]:
            return list(summaries.scores(stretch.fit, name, stretch.slab))

        screened, found = self._test(scores, self.time("beta"), level)
        return of_summary(self.screening[0].fit, name, screened[0], found)

    def explained(self, verdicts: list[Verdict]) -> list[Verdict]:
        """Adds to each refuted unknown the variants of the model under which its draws are right."""
        fits, size = list[Fit](), 0
        for stretch in self.seen:
            if len(fits) < 2 or (size * stretch.fit.data.p < CAUSE_NUMBERS and size < CAUSE_DRAWS):
                fits.append(stretch.fit)
                size += stretch.fit.chains * stretch.fit.length

        @functools.cache
        def causes(name: str) -> str:
            if not self._misfit(Variant("", (), {}), fits, name) > EXPLAINED:
                return ""  # These few draws do not show the fault, so they cannot tell causes apart.
            tried = [(self._misfit(each, fits, name), each) for each in variants(fits[0]) if name in each.touches]
            fitting = [each for misfit, each in sorted(tried, key=lambda pair: pair[0]) if misfit <= EXPLAINED]
            sound = [
                verdict.name for verdict in verdicts if verdict.verdict == "holds" and verdict.name in fits[0].draws
            ]
            harmless = (
                each
                for each in fitting
                if all(self._misfit(each, fits, other) <= EXPLAINED for other in sound if other in each.touches)
            )
            return "; or ".join(each.text for each in itertools.islice(harmless, MOST_NAMED))

        return [
            verdict._replace(evidence=verdict.evidence | {"cause": cause})
            if verdict.verdict == "refuted"
            and verdict.name in fits[0].draws
            and "cause" not in verdict.evidence
            and (cause := causes(verdict.name))
            else verdict
            for verdict in verdicts
        ]

    def _misfit(self, variant: Variant, fits: Sequence[Fit], name: str) -> float:
        """How far the worst score of this unknown is past the screen's threshold, under the variant."""
        scores = []
        for fit in fits:
            changed = variant.of(fit)
            try:
                stretch = Stretch(changed, self.screening[0].pilot if not variant.powers else None, self.rng, [name])
            except (Inconclusive, KeyError):  # The variant needs draws that the fit does not have.
                return math.inf
            if name not in stretch.scores or stretch.impossible():
                return math.inf
            scores.append(stretch.scores[name])
            if len(scores) == 2 and (early := _excess(scores, self.time(name))) > 4 * EXPLAINED:
                return early
        return _excess(scores, self.time(name))


def _excess(scores: Sequence[list[Score]], time: float) -> float:
    screened = sequential.screen(scores, time)
    return float(np.max([np.abs(seen.mean / seen.error).max() - seen.threshold for seen in screened]))


def described(found: Finding) -> str:
    digits = max(0, 1 - math.floor(math.log10(found.error)))
    numbers = f"observed {found.observed:.{digits}f}, expected {found.expected:.{digits}f}"
    return f"{found.label} ({found.sigmas:.0f} standard errors off): {numbers}"


def evidence_of(found: Finding) -> dict:
    numbers = {"observed": found.observed, "expected": found.expected, "standard_error": found.error}
    return {"key": found.label, "sigmas": found.sigmas, **numbers}


def of_summary(fit: Fit, name: str, each: Estimate, found: Finding | None) -> Verdict:
    """`each` has an entry for each coefficient."""
    if not found:
        units = {"mean": " sd", "sd": " of its square", "inclusion": ""}[name]
        return Verdict(
            name, "holds", "", {"detectable": f"one reported {name} {np.median(each.detectable):.2g}{units} off"}
        )
    named = re.search(r"\[(\d+)\]", found.label)
    example, cause = summaries.account(fit, name, int(named[1] if named else np.abs(each.mean / each.error).argmax()))
    evidence = evidence_of(found) | ({"cause": cause} if cause else {})
    return Verdict(name, "refuted", f"{name}: {example}\n{described(found)}", evidence)


def with_draws(fit: Fit, chain: int | slice, rows: slice) -> Fit:
    """A part of the fit's draws, with no summaries."""
    chains = slice(chain, chain + 1) if isinstance(chain, int) else chain
    return replace(fit, draws={name: values[chains, rows] for name, values in fit.draws.items()}, reported={})
