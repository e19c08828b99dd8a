"""Likely causes, read from the pattern of a wrong answer. They explain a verdict and never decide one."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import minimize_scalar

from lowsnr.conformance import oracle, priors
from lowsnr.conformance.cases import Case
from lowsnr.conformance.scores import FIRST_DRAW, Call, exact
from lowsnr.harness.sequential import Estimate, Finding
from lowsnr.reference import Prior


def of_solution(case: Case, u: np.ndarray) -> str:
    """Looks for a change of one input that would make u the solution of (2.7)."""
    prior, d, c, pull = case.prior, case.d, case.field, case.coupling @ u

    def misfit(prior: Prior, d: np.ndarray, theta: np.ndarray) -> float:
        return float(np.sum((oracle.tilt(prior, d, theta).mean - u) ** 2))

    enough = 1e-4 * misfit(prior, d, c + pull)
    mistakes = {
        "the coupling is ignored, or it stopped after one step": (d, c),
        "the coupling has the wrong sign": (d, c - pull),
        "sigma2 is ignored": (d * case.sigma2, (c + pull) * case.sigma2),
        "a coordinate's own term is left in its field": (d, c + pull - d * u),
    }
    for text, inputs in mistakes.items():
        if misfit(prior, *inputs) < enough:
            return text
    changes: dict[str, Callable[[float], float]] = {
        "sigma2": lambda k: misfit(prior, d / k, (c + pull) / k),
        "the couplings": lambda k: misfit(prior, d, c + k * pull),
        "the fields X'y": lambda k: misfit(prior, d, k * c + pull),
        "the diagonal of the gram": lambda k: misfit(prior, k * d, c + pull),
    }
    for index in range(len(prior.components) if len(prior.components) > 1 else 0):
        name = f"the prior odds of {priors.describe_part(prior.components[index])}"
        changes[name] = functools.partial(lambda i, k: misfit(priors.reweighted(prior, i, k), d, c + pull), index)
    for name, change in changes.items():
        best = minimize_scalar(lambda x, f=change: f(np.exp(x)), bounds=(-5, 5), options={"xatol": 1e-9})
        if best.fun < enough:
            return f"the answer is right for {name} multiplied by {np.exp(best.x):.6g} = exp({best.x:.3g})"
    close = np.abs(u - case.solution.mean).max() < 1e-3 * max(1, np.abs(u).max())
    return "it stops early or works in single precision; if so, declare a tolerance" if close else ""


def of_draws(calls: Sequence[Call], screened: Sequence[Estimate], found: Finding) -> str:
    case, draws = calls[0].case, np.concatenate([call.draws for call in calls])
    if found.label.startswith(FIRST_DRAW):
        return "too little warm-up"
    if np.allclose(draws.mean(axis=0), case.prior.mean, 0, 0.05 * case.prior.variance**0.5) and np.allclose(
        draws.var(axis=0), case.prior.variance, 0.08
    ):
        return "the mean and variance match the prior's, as if the data were ignored"
    if case.p > 1 and (known := exact(case)):
        observed, naive = (draws @ known.directions.T).var(axis=0), known.directions**2 @ case.solution.variance
        if np.all(np.abs(observed - naive) < 0.25 * np.abs(known.variance - naive)):
            return "the variance matches the mean-field posterior's"
    sigmas = [float(np.abs(seen.mean / seen.error).max()) for seen in screened]
    texts = [
        f"the {score.parameter} {_too(float(mean) / score.slope)}"
        for (score, mean, _), z in zip(screened, sigmas, strict=True)
        if score.slope and score.autocorrelated and z > 0.75 * max(sigmas)
    ]
    return f"the draws fit a model with {', or '.join(texts)}" if texts else ""


def _too(error: float) -> str:
    size = f"about {100 * abs(error):.2g}%" if abs(error) < 0.3 else "far"
    return f"{size} too {'large' if error > 0 else 'small'}"


def of_outliers(call: Call, impossible: np.ndarray) -> str:
    if not impossible[len(impossible) // 4 :].any() and impossible[0].any():
        return "too little warm-up"
    if np.isinf(call.placed.surprise).any():
        return "draws lie outside the prior's support"
    return "a stale cache" if "again with" in call.case.name else ""
