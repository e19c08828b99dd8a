"""Reads a TOML grid and expands it into cells. Every mistake is reported here, before any work."""

import itertools
import math
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from lowsnr.asymptotics import names
from lowsnr.asymptotics.experiments import EXPERIMENTS, Experiment
from lowsnr.asymptotics.setting import Setting
from lowsnr.asymptotics.sweeps.cells import Cell, Point
from lowsnr.harness.results import UsageError
from lowsnr.reference.numerics.inputs import count

MAX_CELLS = 200_000  # A sweep holds every outcome in memory. This is twice the largest that the benchmarks run.
MAX_BYTES = 2_000_000  # Room to list that many values.
BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("grids").glob("*.toml"))}
DEFAULTS = {
    "experiment": "posterior",
    "p": [16, 64, 256, 1024],
    "prior": "uniform",
    "truth": "uniform",
    "design": "planted",
    "eigenvalue": 0.5,
    "direction": "flat",
    "sigma2": 1.0,
    "gamma": 1.0,
    "n": "4*p^2",
    "data_sets": 1024,
    "seed": 0,
    "replicates": 8,
}

Block = dict[str, list[Any]]


class Grid(NamedTuple):
    cells: list[Cell]
    """Sorted, and without repeats."""
    unused: list[str]
    """The keys that were given, but that no design or experiment in it uses."""


def read(name: str | None) -> Grid:
    """A file, or else the built-in grid of that name."""
    if name is None:
        name = str(BUILT_IN["tour"])
    path = Path(name) if Path(name).is_file() else BUILT_IN.get(name)
    if path is None:
        raise UsageError(f"{name!r} is neither a file nor a built-in grid ({', '.join(BUILT_IN)})")
    if path.stat().st_size > MAX_BYTES:
        raise UsageError(f"{path}: a grid file may have at most {MAX_BYTES:,} bytes")
    try:
        # Only a comment can hold anything but ASCII, so one in a Windows code page does no harm.
        return expand(tomllib.loads(path.read_text(encoding="utf-8-sig", errors="replace")))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(
            f"{path}: {error}. A grid is TOML in UTF-8, with plain spaces, straight quotes and lists in brackets, "
            'as in prior = ["uniform", "ising"]'
        ) from None
    except (ValueError, OverflowError, RecursionError) as error:
        raise UsageError(f"{path}: {error}") from None


def expand(table: dict[str, Any]) -> Grid:
    parts = _listed("grid", table.get("grid", {}))
    if not table or not all(isinstance(part, dict) for part in parts):
        raise ValueError(f"a grid gives some of the keys {', '.join(DEFAULTS)}, at the top or under [[grid]] headings")
    common = _block({key: value for key, value in table.items() if key != "grid"})
    given = [common | _block(part) for part in parts]
    defaults = _block(DEFAULTS)
    blocks = [defaults | block for block in given]
    size = sum(math.prod(map(len, block.values())) * block["replicates"][0] for block in blocks)
    if size > MAX_CELLS:
        raise ValueError(f"the grid has {size:,} cells, and the limit is {MAX_CELLS:,}; split it into smaller sweeps")
    cells = sorted({cell for block in blocks for cell in _cells(block)}, key=_order)
    named = [key for key in Point._fields if any(key in block for block in given)]
    return Grid(cells, [key for key in named if all(getattr(cell.point, key) is None for cell in cells)])


def _listed(key: str, value: Any) -> list[Any]:
    if value == []:
        raise ValueError(f"{key} is an empty list; give it a value or leave it out")
    return value if isinstance(value, list) else [value]


def _block(table: dict[str, Any]) -> Block:
    block = {}
    for key, value in table.items():
        if key not in DEFAULTS:
            raise ValueError(
                f"unknown key {key!r}.{names.suggestion(key, DEFAULTS)} The keys are {', '.join(DEFAULTS)}"
            )
        block[key] = [_value(key, item) for item in _listed(key, value)]
    if "replicates" in block:
        block["replicates"] = [max(block["replicates"])]  # More replicates include the fewer.
    return block


def _value(key: str, value: Any) -> Any:
    """Checks what a Setting does not."""
    if type(value) not in (str, int, float):
        raise ValueError(f"{key} must be a number or text in quotes, or a flat list of them, got {value!r}")
    if key == "experiment":
        names.choice(key, value, EXPERIMENTS)
    if key in ("seed", "replicates"):
        return count(key, value, 0 if key == "seed" else 1)
    if key in ("prior", "truth"):
        return names.spelled_law(str(value))
    return value


def _cells(block: Block) -> Iterator[Cell]:
    for values in itertools.product(*block.values()):
        chosen = dict(zip(block, values, strict=True))
        experiment = EXPERIMENTS[chosen["experiment"]]
        try:
            point = _point(chosen, experiment)
        except ValueError as error:
            varied = [f"{key} = {value!r}" for key, value in chosen.items() if len(block[key]) > 1]
            raise ValueError(f"{error} (at {', '.join(varied)})" if varied else str(error)) from None
        for replicate in range(chosen["replicates"]):
            yield Cell(chosen["experiment"], point, chosen["seed"], replicate, experiment.version)


def _point(chosen: dict[str, Any], experiment: Experiment) -> Point:
    """Checks one combination, and spells each value one way, since the spelling goes into the seed."""
    setting = Setting(**{key: chosen[key] for key in Point._fields})
    experiment.check(setting)
    options = vars(setting.design)
    return Point(
        p=setting.p,
        prior=chosen["prior"],
        truth=chosen["truth"],
        design=chosen["design"],
        eigenvalue=options.get("eigenvalue"),
        direction=chosen["direction"],
        sigma2=setting.sigma2,
        gamma=setting.gamma,
        n=names.spelled_growth(options["n"]) if "n" in options else None,
        data_sets=setting.data_sets if experiment.fresh_data else None,
    )


def _order(cell: Cell) -> tuple[Any, ...]:
    """Series by series, then by p. The type's name keeps None, numbers and text from being compared."""
    p, *others = cell.point
    series = [(type(value).__name__, value) for value in others]
    return cell.experiment, series, cell.seed, p, cell.replicate
