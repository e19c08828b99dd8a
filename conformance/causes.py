"""Likely causes of a wrong solution. One is offered only if it reproduces the answer, and none decides a verdict."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.optimize import minimize_scalar

from lowsnr.conformance.cases import Case
from lowsnr.conformance.conditional import R_ROUNDING
from lowsnr.conformance.priors import reweighted
from lowsnr.harness.tilts import tilt

EXPLAINED = 0.01  # A cause must leave less than this share of the residual.
SINGLE_ROUNDING = 8 * float(np.finfo(np.float32).eps)  # What a few operations in single precision lose.
RUNAWAY = 1e3  # An answer this many times the solution has diverged.
LOG_FACTORS = (-5, 5)  # The range in which the log of a wrong factor is looked for.

Mistake = Callable[[Case, np.ndarray], np.ndarray]
"""The right side of (2.7) at u, as an implementation with that mistake would compute it."""


def of_iteration(case: Case, u: np.ndarray) -> str:
    """Looks for rounding, or for the way in which the parallel iteration fails."""
    tilted = case.tilts_at(u)
    residual, size = tilted.mean - u, max(1, np.abs(case.solution.mean).max())
    magnified = 1 + np.abs(tilted.variance[:, None] * case.coupling).sum(axis=1)  # From an error to a residual.
    if np.array_equal(u, u.astype(np.float32)) and np.all(np.abs(residual) <= SINGLE_ROUNDING * size * magnified):
        return "it works in single precision, and is right to that precision; declare a tolerance"
    if np.array_equal(u, u.round(4)) and np.abs(u - case.solution.mean).max() <= R_ROUNDING / 2:
        return "it is the right answer rounded to four decimals, as jsonlite writes it unless given `digits`"
    returns = np.abs(case.tilts_at(tilted.mean).mean - u).max() < EXPLAINED**2 * np.abs(residual).max()
    before, after = (x / np.abs(x).max() for x in (u, tilted.mean))
    flips = np.abs(u).max() > RUNAWAY * size and np.abs(before + after).max() < EXPLAINED
    if returns or flips:
        return "updating all coordinates at once oscillates here; update them in turn, or claim only 'high temperature'"
    return ""


def _scaled(case: Case, u: np.ndarray, d: float = 1, field: float = 1, coupling: float = 1) -> np.ndarray:
    return tilt(case.prior, d * case.d, field * case.field + coupling * case.coupling @ u).mean


def _with_odds(index: int, factor: float, case: Case, u: np.ndarray) -> np.ndarray:
    return tilt(reweighted(case.prior, index, factor), case.d, case.field + case.coupling @ u).mean


_MISTAKES: dict[str, Mistake] = {
    "the coupling is ignored, or it stopped after one step": partial(_scaled, coupling=0),
    "the coupling has the wrong sign": partial(_scaled, coupling=-1),
    "sigma2 is ignored": lambda case, u: _scaled(case, u, case.sigma2, case.sigma2, case.sigma2),
    "a coordinate's own term is left in its field": lambda case, u: (
        tilt(case.prior, case.d, case.field - case.gram @ u).mean
    ),
}
_FACTORS: dict[str, Callable[[float, Case, np.ndarray], np.ndarray]] = {
    "sigma2": lambda k, case, u: _scaled(case, u, 1 / k, 1 / k, 1 / k),
    "the couplings": lambda k, case, u: _scaled(case, u, coupling=k),
    "the fields X'y": lambda k, case, u: _scaled(case, u, field=k),
    "the diagonal of the gram": lambda k, case, u: _scaled(case, u, d=k),
}


def of_inputs(answers: Sequence[tuple[Case, np.ndarray]]) -> str:
    """Looks for one change of one input under which every answer solves (2.7). The last answer sets its size."""

    def left(mistake: Mistake, case: Case, u: np.ndarray) -> float:
        return float(np.linalg.norm(mistake(case, u) - u))

    def explains(mistake: Mistake) -> bool:
        return all(left(mistake, case, u) < EXPLAINED * left(_scaled, case, u) for case, u in answers)

    for text, mistake in _MISTAKES.items():
        if explains(mistake):
            return text
    factors = dict(_FACTORS)
    parts = answers[0][0].prior.components
    if len(parts) > 1:
        factors |= {f"the prior odds of {part}": partial(_with_odds, index) for index, part in enumerate(parts)}
    for name, changed in factors.items():
        best = minimize_scalar(
            lambda x, changed=changed: left(partial(changed, np.exp(x)), *answers[-1]) ** 2,
            bounds=LOG_FACTORS,
            options={"xatol": 1e-9},
        )
        if explains(partial(changed, np.exp(best.x))):
            return f"the answer is right for {name} multiplied by {np.exp(best.x):.6g} = exp({best.x:.3g})"
    return ""
