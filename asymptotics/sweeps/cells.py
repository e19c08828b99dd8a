"""A cell is one replicate of one experiment at one setting. Its numbers depend on nothing else."""

import json
import math
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from lowsnr.asymptotics.experiments import EXPERIMENTS
from lowsnr.asymptotics.setting import Setting
from lowsnr.asymptotics.sweeps.threads import one_blas_thread
from lowsnr.harness.claims import stable_seed
from lowsnr.harness.results import versions

Outcome = dict[str, Any]
"""Either `distance`, `error`, `bound`, `extras` and `versions`, or the text of a `failure`."""

# Rough seconds on one core. They only order the work and estimate the time remaining.
SECONDS_A_CELL = 0.01
SECONDS_A_COEFFICIENT = 1e-6
DENSE_SECONDS = (3e-4, 3e-7, 1e-10)  # Times p, p^2 and p^3: the dense integral's tilts, products and factorisation.
LEAST_BATCH_P = 64  # Small p gets more data sets, so a batch never costs less than at this p.

_versions = cache(versions)


class Point(NamedTuple):
    """A setting as a grid writes it, with one spelling for each value, and None for a key that is not used."""

    p: int
    prior: str
    truth: str
    design: str
    eigenvalue: float | None
    direction: str
    sigma2: float
    gamma: float
    n: str | int | None
    data_sets: int | None


@lru_cache(maxsize=4096)
def _parsed(point: Point) -> Setting:
    used: dict[str, Any] = {key: value for key, value in point._asdict().items() if value is not None}
    return Setting(**used)


@dataclass(frozen=True, slots=True)
class Cell:
    experiment: str
    point: Point
    seed: int
    replicate: int
    version: int
    """Of the experiment. It decides whether a stored outcome is reused, and has no part in the seed."""

    @property
    def setting(self) -> Setting:
        return _parsed(self.point)

    @property
    def parameters(self) -> dict[str, Any]:
        return {"experiment": self.experiment, **self.point._asdict(), "seed": self.seed, "replicate": self.replicate}

    @property
    def key(self) -> str:
        """The parameters as text. Stored cells are found, and seeded, by it, so its form must never change."""
        used = {name: value for name, value in self.parameters.items() if value is not None}
        return json.dumps(used, sort_keys=True, separators=(",", ":"))

    @property
    def cost(self) -> float:
        """A rough guess at its seconds."""
        p = self.point.p
        batch = max(p, LEAST_BATCH_P) * (self.point.data_sets or 0)
        seconds = SECONDS_A_CELL + SECONDS_A_COEFFICIENT * (p + batch / 2)
        if self.setting.design.dense:
            seconds += sum(factor * p**power for power, factor in enumerate(DENSE_SECONDS, 1))
        return seconds


def compute(cell: Cell) -> Outcome:
    """Runs on a worker, and touches no file."""
    try:
        experiment = EXPERIMENTS[cell.experiment]
        if experiment.version != cell.version:
            raise RuntimeError(
                f"the worker has version {experiment.version} of {cell.experiment}, not {cell.version}; "
                "install the same lowsnr on every machine"
            )
        with one_blas_thread():
            found = experiment.measure(cell.setting, np.random.default_rng(stable_seed(cell.key)))
        numbers = {"distance": float(found.distance), "error": float(found.error), "bound": float(found.bound)}
        extras = {name: float(value) for name, value in found.extras.items()}
        outcome = {**numbers, "extras": extras, "versions": _versions()}
        if not well_formed(cell, outcome):
            raise FloatingPointError(f"the experiment gave {numbers | extras}")
        return outcome
    except Exception as error:
        return failed(error)


def failed(error: BaseException) -> Outcome:
    return {"failure": f"{type(error).__name__}: {error}"}


def well_formed(cell: Cell, outcome: dict[str, Any]) -> bool:
    """Whether this has the form of the cell's outcome, with numbers that a rate can be judged on."""
    if outcome.keys() == {"failure"}:
        return isinstance(outcome["failure"], str)
    if outcome.keys() != {"distance", "error", "bound", "extras", "versions"}:
        return False
    extras, software = outcome["extras"], outcome["versions"]
    if not isinstance(extras, dict) or not isinstance(software, dict):
        return False
    numbers = [outcome["distance"], outcome["error"], outcome["bound"], *extras.values()]
    return (
        all(isinstance(value, float) and math.isfinite(value) for value in numbers)
        and min(outcome["distance"], outcome["error"]) >= 0
        and outcome["bound"] > 0
        and all(name in extras for name in EXPERIMENTS[cell.experiment].extras)
        and all(isinstance(text, str) for text in software.values())
    )
