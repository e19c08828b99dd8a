"""Judges a fit that is already made: from a notebook, a test or a file."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lowsnr.conformance.fits import files, values
from lowsnr.conformance.fits.fit import BOUNDS, KEYS, Fit, Verdict
from lowsnr.conformance.fits.model import Data
from lowsnr.conformance.fits.solvers import judge_solver
from lowsnr.conformance.fits.stored_draws import judge_stored
from lowsnr.conformance.fits.values import Malformed
from lowsnr.conformance.fits.variants import STATEMENT
from lowsnr.harness.claims import Inconclusive, Refuted, stable_seed
from lowsnr.harness.declaration import LOOSEST


@dataclass(frozen=True)
class Judgement:
    """It is true only if the fit holds. Print it for the reasons."""

    verdicts: list[Verdict]
    """One for each unknown, and for each thing that is reported or fitted."""
    model: str
    """As it was understood."""

    @property
    def verdict(self) -> str:
        """One of "holds", "refuted" and "inconclusive"."""
        found = {each.verdict for each in self.verdicts}
        return next(verdict for verdict in ("refuted", "inconclusive", "holds") if verdict in found)

    def __bool__(self) -> bool:
        return self.verdict == "holds"

    def require(self) -> None:
        """Raises `Refuted`, which is an AssertionError, or `Inconclusive`, unless the fit holds."""
        if not self:
            raise (Refuted if self.verdict == "refuted" else Inconclusive)(str(self))

    def __str__(self) -> str:
        held = [
            f"{each.name}: holds. It would have caught {each.evidence['detectable']}"
            for each in self.verdicts
            if each.verdict == "holds"
        ]
        return "\n".join([self.verdict, *held, *account(self.verdicts, self.model)])

    __repr__ = __str__


def account(verdicts: list[Verdict], model: str) -> list[str]:
    """The lines that explain every verdict but a pass."""
    refuted = [each for each in verdicts if each.verdict == "refuted"]
    lines = []
    for each in refuted + [
        each for each in verdicts if each.verdict == "inconclusive" and "unjudged" not in each.evidence
    ]:
        lines.append(each.message)
        if "cause" in each.evidence:
            lines.append(f"likely cause: {each.evidence['cause']}")
    return [*lines, f"stated model: {model}", *([STATEMENT] if refuted else [])]


def check_fit(
    fit: Mapping[str, Any] | str | os.PathLike[str],
    X: Any = None,
    y: Any = None,
    *,
    tolerance: float | None = None,
    seed: int = 0,
) -> Judgement:
    """Judges the claim that a fit's draws or summaries are the posterior, or the mean field, of the model it states.

    `fit` is a mapping, or the path of a JSON or TOML file. The data are X and y, or its key `data`. `tolerance` loosens
    that of a solver, in posterior sd. A fit that cannot be read raises `Malformed`, a ValueError that names the key.
    """
    if tolerance is not None and not 0 <= tolerance <= LOOSEST:
        raise Malformed(f"tolerance must be from 0 to {LOOSEST} posterior sd, got {tolerance}")
    stated = files.read(Path(fit)) if isinstance(fit, str | os.PathLike) else fit
    given = values.mapping("the fit", stated, ("data", *KEYS))
    if ("data" in given) == (X is not None or y is not None):
        raise Malformed(
            "give the data once: as the fit's key data, with X and y, or in Python as the arguments X and y"
        )
    data = Data.read(given.pop("data", {"X": X, "y": y}))
    with np.errstate(all="ignore"):  # An absurd answer overflows, and is then refuted.
        read = Fit.read(given, data)
        return Judgement(_verdicts(read, tolerance, seed), str(read.model))


def _verdicts(fit: Fit, tolerance: float | None, seed: int) -> list[Verdict]:
    verdicts = []
    try:
        if not fit.draws or fit.model.fitted or fit.reported.keys() & BOUNDS:
            verdicts += judge_solver(fit, tolerance)
        if fit.draws:
            verdicts += judge_stored(fit, np.random.default_rng(stable_seed(seed, "check")))
    except Inconclusive as reason:
        verdicts.append(Verdict("draws" if fit.draws else "mean", "inconclusive", str(reason), {"key": "cannot tell"}))
    return verdicts
