"""Likely causes of wrong draws. One is offered only if the draws fit it, and none decides a verdict."""

import math
from collections.abc import Sequence

import numpy as np

from lowsnr.conformance.cases import Case
from lowsnr.conformance.placement import IMPOSSIBLE
from lowsnr.conformance.scores import FIRST_DRAW, Call, exact
from lowsnr.harness.claims import current
from lowsnr.harness.sequential import Estimate, Finding, screen

LEADING = 0.75  # An input is tried as the cause if its score is at least this share of the largest.
FITTING_STEPS = 4  # Of Fisher scoring, for the size of the error in that input.
FITS = 1.25  # Draws fit a model if no statistic is this many times its screening threshold.
LIKE_THE_PRIOR = 0.08  # The share by which the moments of a few thousand draws from the prior may miss its own.


def of_finding(calls: Sequence[Call], screened: Sequence[Estimate], found: Finding, time: float) -> str:
    case, draws = calls[0].case, np.concatenate([call.draws for call in calls])
    if found.label.startswith(FIRST_DRAW) and _fit(screened, skip=FIRST_DRAW):
        return "too little warm-up"
    prior = case.prior
    same_mean = np.abs(draws.mean(axis=0) - prior.mean).max() < LIKE_THE_PRIOR * math.sqrt(prior.variance)
    if same_mean and np.allclose(draws.var(axis=0), prior.variance, LIKE_THE_PRIOR):
        return "the mean and variance match the prior's, as if the data were ignored"
    if case.p > 1 and (known := exact(case)):
        observed, naive = (draws @ known.directions.T).var(axis=0), known.directions**2 @ case.solution.variance
        if np.all(np.abs(observed - naive) < np.abs(known.variance - naive) / 4):
            return "the variance matches the mean-field posterior's"
    sigmas = [float(np.abs(seen.mean / seen.error).max()) for seen in screened]
    texts = []
    for seen, z in zip(screened, sigmas, strict=True):
        leads = seen.score.slope and seen.score.autocorrelated and z > LEADING * max(sigmas)
        if leads and (factor := _fitted_factor(calls, seen, time)):
            size = f"about {100 * abs(factor - 1):.2g}%" if abs(factor - 1) < 0.3 else "far"
            texts.append(f"the {seen.score.parameter} {size} too {'large' if factor > 1 else 'small'}")
    return f"the draws fit a model with {', or '.join(texts)}" if texts else ""


def _fit(screened: Sequence[Estimate], skip: str | None = None) -> bool:
    kept = (seen for seen in screened if not (skip and seen.score.label.startswith(skip)))
    return all(np.abs(seen.mean / seen.error).max() < FITS * seen.threshold for seen in kept)


def _fitted_factor(calls: Sequence[Call], seen: Estimate, time: float) -> float | None:
    """The factor on one input under which the draws pass the screen, if there is one."""
    label, parameter, factor = seen.score.label, seen.score.parameter, 1.0
    for _ in range(FITTING_STEPS):
        factor *= math.exp(np.clip(seen.mean / max(seen.score.slope, 1e-300), -1, 1))
        imagined = _with_factor(calls[0].case, parameter, factor)
        again = [Call(imagined, call.draws, current().rng("cause", k)) for k, call in enumerate(calls)]
        screened = screen([call.scores(against_exact=False) for call in again], time)
        if _fit(screened):
            return factor
        seen = next(each for each in screened if each.score.label == label)
    return None


def _with_factor(case: Case, parameter: str, factor: float) -> Case:
    diagonal = np.diag(case.d)
    gram, field = {
        "noise variance": (case.gram / factor, case.field / factor),
        "couplings": (diagonal - factor * case.coupling, case.field),
        "fields": (case.gram, factor * case.field),
        "diagonal of the gram": (factor * diagonal - case.coupling, case.field),
    }[parameter]
    return case.with_statistics(gram, field)


def of_outliers(call: Call, impossible: np.ndarray) -> str:
    if not impossible[len(impossible) // 4 :].any() and impossible[0].any():
        return "too little warm-up"
    if np.isinf(call.placed.surprise).any():
        return "draws lie outside the prior's support"
    earlier = call.case.earlier
    if earlier and Call(earlier, call.draws, current().rng("cause")).placed.surprise.max() <= IMPOSSIBLE:
        return "the draws are possible for the problem before, as from a stale cache"
    return ""
