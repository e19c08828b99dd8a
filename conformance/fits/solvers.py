"""The verdict on each thing that a solver reports, and on each hyperparameter that it says it has fitted."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import rel_entr

from lowsnr.conformance.fits import answers, rounding
from lowsnr.conformance.fits.answers import Answer
from lowsnr.conformance.fits.fit import BOUNDS, EXACT, SUMMARIES, Fit, Verdict
from lowsnr.conformance.fits.model import Model
from lowsnr.conformance.fits.rounding import Rounding
from lowsnr.conformance.fits.variants import MOST_NAMED, variants
from lowsnr.harness.claims import Inconclusive
from lowsnr.harness.declaration import LOOSEST

ITERATED = 0.01  # Posterior sd. A solver that stops when its ELBO gains under 1e-4 leaves a residual of about this.
CLOSED_FORM = 1e-3  # The same for an exact posterior at given hyperparameters, which single precision reaches.
LEAST_UNIT = 0.3  # Of a slab's conditional sd: the unit for a coefficient that all but sits on an atom.
GAIN = 50.0  # Times the squared tolerance: 0.005 by default, as from a hyperparameter 0.1 standard errors off.
LARGE_GAIN = 1.0  # Of a search along one hyperparameter. It finds a fit that stalled where updates are slow.
UPWARD, DOWNWARD = (0.25, 0.5, *range(1, 21)), (-0.25, -0.5, -1, -2)  # Its steps, in the log of the scale.
COLLAPSED = 0.01  # A noise variance below this share of y's has gone to 0, if the model can fit y exactly.
STALE = 10.0  # Times the tolerance. Packages report a value that mixes their last two iterates.
SIMULATED = 0.5  # For a log evidence beside draws, which is itself an estimate from them.
SINGLE_PRECISION = 1e-6  # Of an ELBO's size.
ROUNDING_REACH = 10.0  # An error of up to this many rounding steps may come from rounding.
MOST_EXPLAINED = 300  # Columns up to which causes are looked for. Each costs an SVD.


def judge_solver(fit: Fit, tolerance: float | None = None) -> list[Verdict]:
    """Beside draws, only the bounds and the fitted hyperparameters are judged here."""
    judge = _Judge(fit, tolerance)
    verdicts = [judge.rounded(verdict) for verdict in judge.verdicts()]
    failed = {verdict.name for verdict in verdicts if verdict.verdict == "refuted"}
    if not failed or fit.data.p > MOST_EXPLAINED:
        return verdicts
    fitting = (each.text for each in variants(fit) if not each.powers and _passes(each.of(fit), tolerance))
    cause = "; or ".join(itertools.islice(fitting, MOST_NAMED))
    explained = {"cause": cause} if cause else {}
    return [each._replace(evidence=explained | each.evidence) if each.name in failed else each for each in verdicts]


def _passes(fit: Fit, tolerance: float | None) -> bool:
    try:
        return all(verdict.verdict == "holds" for verdict in _Judge(fit, tolerance).verdicts())
    except Inconclusive:
        return False


class _Judge:
    def __init__(self, fit: Fit, tolerance: float | None) -> None:
        self.fit, self.model, self.data = fit, fit.model, fit.data
        default = CLOSED_FORM if fit.claims == EXACT and not fit.model.fitted else ITERATED
        self.tolerance = LOOSEST if fit.draws else max(default, tolerance or 0)
        self.objective = "log evidence" if fit.claims == EXACT else "ELBO"

    def _under(self, model: Model) -> Answer:
        if self.fit.claims == EXACT:
            return answers.exact(model, self.data)
        return answers.mean_field(model, self.data, self.fit.reported["mean"])

    @cached_property
    def answer(self) -> Answer:
        return self._under(self.model)

    @cached_property
    def unit(self) -> np.ndarray:
        """The posterior sd, or where that is all but 0, a share of the sd off the atom."""
        model, least = self.model, np.finfo(float).tiny
        X = self.data.rows(model.intercept).X
        if self.collapsed:  # The sd is then the floor's, and may be below what the package's arithmetic resolves.
            return np.sqrt(self.answer.variance + self.data.y.var() / np.maximum(np.vecdot(X.T, X.T), least))
        if not model.prior.atoms and np.all(self.answer.variance > 0):
            return np.sqrt(self.answer.variance)
        sigma2 = model.sigma2 if isinstance(model.sigma2, float) else self.data.y.var()
        precision = np.vecdot(X.T, X.T) / sigma2
        if not model.laws:
            size = answers.multipliers(model) * model.prior.size
            precision += np.where(size > 0, 1 / np.maximum(size**2, least), 0)
        return np.sqrt(self.answer.variance + LEAST_UNIT**2 / np.maximum(precision, least))

    @cached_property
    def collapsed(self) -> bool:
        """Whether a fitted noise variance has gone to 0. The objective then has no maximum, and a floor ends it."""
        model = self.model
        if "sigma2" not in model.fitted or model.sigma2 >= COLLAPSED * self.data.y.var():
            return False
        if "column_scales" in model.fitted:  # It was free to use every column.
            model = replace(model, column_scales=np.ones(self.data.p))
        return model.fits_exactly(self.data)

    def verdicts(self) -> Iterator[Verdict]:
        for name in () if self.fit.draws else SUMMARIES:
            if name in self.fit.reported:
                yield self._summary(name)
        for name in [*(name for name in BOUNDS if name in self.fit.reported), *self.model.fitted]:
            try:
                yield self._bound(name) if name in BOUNDS else self._fitted(name)
            except Inconclusive as reason:
                yield Verdict(name, "inconclusive", f"{name} cannot be judged: {reason}", {"key": "out of reach"})

    def _summary(self, name: str) -> Verdict:
        """A neighbour's residual moves an sd or an inclusion probability by up to twice as much as the mean."""
        reported, answer = self.fit.reported[name], self.answer
        expected = {"mean": answer.mean, "sd": np.sqrt(answer.variance), "inclusion": answer.inclusion(self.model)}[
            name
        ]
        unit, units = (1.0, "") if name == "inclusion" else (self.unit, " posterior sd")
        allowed = self.tolerance * (1 if name == "mean" else 2)
        errors = np.nan_to_num(np.abs(reported - expected) / unit, nan=np.inf)
        j = int(errors.argmax())
        evidence = {"largest_error": errors[j], "tolerance": allowed}
        if errors[j] <= allowed:
            return Verdict(name, "holds", "", evidence | {"detectable": f"one {name} {allowed:g}{units} off"})
        source = "the exact posterior has" if self.fit.claims == EXACT else "(2.7) at the reported means gives"
        message = (
            f"{name}: {name}[{j}] is reported as {reported[j]:.6g}, and {source} {expected[j]:.6g}. "
            f"That is {errors[j]:.3g}{units} off, and the tolerance is {allowed:g}"
        )
        evidence |= {"key": f"{name}[{j}]", "observed": reported[j], "expected": expected[j]}
        for cause, other in self._misreadings(name, expected).items():
            if np.all(np.abs(reported - other) <= allowed * np.maximum(unit, np.abs(other))):
                evidence["cause"] = cause
        return Verdict(name, "refuted", message, evidence)

    def _misreadings(self, name: str, expected: np.ndarray) -> dict[str, np.ndarray]:
        if name == "inclusion":
            return {"it is the probability of being 0": 1 - expected}
        found = {"it is in the units of standardised columns": expected * self.data.X.std(axis=0)}
        if name == "sd":
            mean, on = self.answer.mean, np.maximum(self.answer.inclusion(self.model), np.finfo(float).tiny)
            given_on = np.sqrt(np.abs((expected**2 + mean**2) / on - (mean / on) ** 2))
            found |= {"it is a variance": expected**2, "it is the sd given that the coefficient is not 0": given_on}
        return found

    def _bound(self, name: str) -> Verdict:
        reported, allowed = self.fit.reported[name], self.tolerance
        if self.fit.draws:
            allowed = SIMULATED
        elif self.model.fitted:
            allowed = LARGE_GAIN if self.collapsed else STALE * self.tolerance
        if name == "log_evidence" and self.fit.claims != EXACT:
            expected = answers.exact(self.model, self.data).log_value
        else:
            expected = self.answer.log_value
        if name == "elbo" and self.fit.claims != EXACT:  # The reported ELBO may be from just before the last step.
            step = self.answer.mean - self.fit.reported["mean"]
            moved = self.data.rows(self.model.intercept).X @ step
            second_order = np.sum((step / self.unit) ** 2) + moved @ moved / self.model.sigma2
            allowed += 2 * min(second_order, self.data.p * self.tolerance**2 * (1 + self.data.p))
        allowed += SINGLE_PRECISION * abs(expected)
        gap = reported - expected
        if abs(gap) <= allowed:
            return Verdict(name, "holds", "", {"largest_error": abs(gap), "detectable": f"{name} {allowed:.2g} off"})
        message = f"{name}: it is reported as {reported:.9g}, and is {expected:.9g}. "
        message += f"That is {gap:+.4g} off, and the tolerance is {allowed:.2g}"
        evidence = {"key": name, "observed": reported, "expected": expected, "largest_error": abs(gap)}
        for cause, size in self._constants(expected).items():
            if abs(gap - size) <= allowed:
                evidence["cause"] = cause
        return Verdict(name, "refuted", message, evidence)

    def _constants(self, expected: float) -> dict[str, float]:
        rows, half = self.data.rows(self.model.intercept), math.log(2 * math.pi) / 2
        found = {"its sign is reversed": -2 * expected, "it leaves out n log(2 pi) / 2": rows.n * half}
        found["it leaves out the flat intercept's factor of 1 / sqrt(n)"] = -rows.log_constant
        prior = self.model.prior
        if prior.gaussian and len(prior.components) == 1 and prior.slabs and not self.model.laws:
            sds = answers.multipliers(self.model) * prior.components[0].sd
            if sds.all():
                precision = rows.X.T @ rows.X / self.model.sigma2 + np.diag(sds**-2.0)
                found["the log determinant of the posterior precision has the wrong sign"] = np.linalg.slogdet(
                    precision
                )[1]
        return found

    def _fitted(self, name: str) -> Verdict:
        """One exact update, as in EM, must gain next to nothing, or change the value by next to nothing."""
        model, answer, allowed = self.model, self.answer, GAIN * self.tolerance**2
        if name == "weights":
            update = answer.shares.mean(axis=1)
            k = int(np.abs(update - model.prior.weights).argmax())
            gain, what, value = (
                self.data.p * rel_entr(update, model.prior.weights).sum(),
                f"weight {k}",
                model.prior.weights[k],
            )
            ratio = update[k] / max(value, np.finfo(float).tiny)
            moved = np.abs(np.log(np.maximum(update, 1e-300) / np.maximum(model.prior.weights, 1e-300))).max()
        else:
            slopes, counts = self._information(name)
            ratios = np.maximum(1 + slopes / np.maximum(counts, np.finfo(float).tiny), 1e-300)  # Of variances.
            gains = counts / 2 * (ratios - 1 - np.log(ratios))
            k = int(gains.argmax())
            gain, ratio = gains[k], ratios[k] if name == "sigma2" else math.sqrt(ratios[k])
            what, value = (
                (f"{name}[{k}]", model.column_scales[k]) if name == "column_scales" else (name, getattr(model, name))
            )
            moved = abs(math.log(ratio))
        if name == "sigma2" and ratio < 1 and self.collapsed:
            return Verdict(name, "holds", "", {"detectable": "nothing more: the best sigma2 is 0, and it is near that"})
        verb = "one exact update moves it to"
        if gain <= allowed or moved <= self.tolerance:
            gain, ratio = self._searched(name)
            if gain <= LARGE_GAIN:
                return Verdict(name, "holds", "", {"detectable": f"an update of {name} that gains {allowed:.2g}"})
            verb = "a search along it reaches"
        message = (
            f"{name}: {what} is said to maximise the {self.objective} at {value:.6g}, but {verb} {value * ratio:.6g} "
            f"({ratio:.4g} times as much), and gains {gain:.3g}"
        )
        evidence = {
            "key": f"fitted {what}",
            "observed": value,
            "expected": value * ratio,
            "largest_error": abs(ratio - 1),
        }
        n = self.data.rows(model.intercept).n
        if name == "sigma2" and any(abs((ratio - 1) * n - lost) < 0.25 for lost in (-2, -1, 1, 2)):
            evidence["cause"] = f"a degree of freedom: it divides by about {n * ratio:.0f}, where the model has {n}"
        return Verdict(name, "refuted", message, evidence)

    def _information(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The slope in the log of an sd, and the number of normal values that would say as much about it."""
        model, answer, rows = self.model, self.answer, self.data.rows(self.model.intercept)
        counts = answer.inclusion(model)
        if model.prior.bounded or any(getattr(part, "mean", 0) for part in model.prior.components):
            sigma2 = model.sigma2 if isinstance(model.sigma2, float) else self.data.y.var()
            counts = counts + np.vecdot(rows.X.T, rows.X.T) * (answer.mean**2 + answer.variance) / (2 * sigma2)
        if name == "column_scales":
            return answer.column_slopes, counts
        slope, count = answer.column_slopes.sum(), counts.sum()
        if name == "sigma2":
            slope, count = answer.noise_slope + model.relative * slope, rows.n + model.relative * count
        return np.array([slope]), np.array([count])

    def _searched(self, name: str) -> tuple[float, float]:
        """The gain of walking uphill in the scale, and the factor that it ends at."""
        best = 0.0, 1.0
        if name == "scale" and isinstance(self.model.scale, float):
            for step in UPWARD if self.answer.column_slopes.sum() > 0 else DOWNWARD:
                gain = (
                    self._under(replace(self.model, scale=self.model.scale * math.exp(step))).log_value
                    - self.answer.log_value
                )
                if not gain > best[0] - SINGLE_PRECISION:
                    break
                best = gain, math.exp(step)
        return best

    def rounded(self, verdict: Verdict) -> Verdict:
        """A failure that rounding could explain is inconclusive."""
        if verdict.verdict != "refuted":
            return verdict
        numbers = [np.ravel(value) for value in self.fit.reported.values()]
        spacing = Rounding.of(np.concatenate([*numbers, self.model.prior.weights]))
        coarseness = np.max(spacing.step(self.answer.mean) / self.unit) if "mean" in self.fit.reported else 0.0
        coarseness = max(coarseness, rounding.of_statement(self.fit, spacing))
        if verdict.evidence["largest_error"] > ROUNDING_REACH * coarseness:
            return verdict
        message = f"{verdict.message}\nBut its numbers are rounded, which could explain that. {rounding.ADVICE}"
        return Verdict(verdict.name, "inconclusive", message, {"key": "rounded too coarsely", "rounded": True})
