"""A cell is one replicate of one experiment at one setting. Its numbers depend on nothing else."""

import json
import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import scipy.linalg  # noqa: F401  Loads SciPy's own BLAS, since only loaded libraries can be limited.
from threadpoolctl import threadpool_limits

from lowsnr.asymptotics.experiments import EXPERIMENTS
from lowsnr.asymptotics.setting import Setting
from lowsnr.harness.claims import stable_seed
from lowsnr.harness.results import versions

Outcome = dict[str, Any]
"""Either `distance`, `error`, `bound`, `extras` and `versions`, or the text of a `failure`."""


@dataclass(frozen=True, slots=True)
class Cell:
    experiment: str
    setting: Setting
    seed: int
    replicate: int
    version: int
    """Of the experiment. It decides whether a stored outcome is reused, and has no part in the seed."""

    @property
    def parameters(self) -> dict[str, Any]:
        return {"experiment": self.experiment, **vars(self.setting), "seed": self.seed, "replicate": self.replicate}

    @property
    def key(self) -> str:
        """The parameters as text. Stored cells are found, and seeded, by it, so its form must never change."""
        used = {name: value for name, value in self.parameters.items() if value is not None}
        return json.dumps(used, sort_keys=True, separators=(",", ":"))

    @property
    def cost(self) -> float:
        """A rough guess at its seconds, for the order of work and the time remaining."""
        p, data_sets = self.setting.p, self.setting.data_sets or 0
        dense = 3e-4 * p + 3e-7 * p**2 + 1e-10 * p**3 if self.setting.white else 0.0
        return 0.01 + 1e-6 * (p + max(p, 64) * data_sets / 2) + dense


def compute(cell: Cell) -> Outcome:
    """Runs on a worker, and touches no file."""
    try:
        software, experiment = _prepare(), EXPERIMENTS[cell.experiment]
        if experiment.version != cell.version:
            raise RuntimeError(
                f"the worker has version {experiment.version} of {cell.experiment}, not {cell.version}; "
                "install the same lowsnr on every machine"
            )
        found = experiment.measure(cell.setting, np.random.default_rng(stable_seed(cell.key)))
        numbers = {"distance": float(found.distance), "error": float(found.error), "bound": float(found.bound)}
        extras = {name: float(value) for name, value in found.extras.items()}
        if not all(map(math.isfinite, [*numbers.values(), *extras.values()])):
            raise FloatingPointError(f"the experiment gave {numbers | extras}")
        return {**numbers, "extras": extras, "versions": software}
    except Exception as error:
        return failed(error)


def failed(error: BaseException) -> Outcome:
    return {"failure": f"{type(error).__name__}: {error}"}


@cache
def _prepare() -> dict[str, str]:
    """Holds the process to one BLAS thread, since sums split over more round differently. Returns its versions.

    The limit is never lifted: it is process-wide, and a Dask worker may be running other cells in threads.
    """
    threadpool_limits(1)
    return versions()
