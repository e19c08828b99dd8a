"""Reads a TOML grid and expands it into cells. Every mistake is reported here, before any work."""

import difflib
import itertools
import math
import sys
import tomllib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from lowsnr.asymptotics.experiments import EXPERIMENTS
from lowsnr.asymptotics.setting import LAWS, Setting
from lowsnr.asymptotics.sweeps.cells import Cell
from lowsnr.harness.results import UsageError
from lowsnr.reference.numerics.inputs import count

MAX_CELLS = 200_000
MAX_BYTES = 2_000_000
BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("grids").glob("*.toml"))}
DEFAULTS = {"experiment": "posterior", **vars(Setting()), "p": [16, 64, 256, 1024], "seed": 0, "replicates": 8}
_NAMES = {"".join(written.split()): name for name, written in LAWS.items()}

Block = dict[str, list[Any]]


def read(name: str | None) -> list[Cell]:
    """The cells of a file, or else of the built-in grid of that name, sorted and without repeats."""
    path = Path(name) if name and Path(name).is_file() else BUILT_IN.get(name or "tour")
    if path is None:
        raise UsageError(f"{name} is neither a file nor a built-in grid ({', '.join(BUILT_IN)})")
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


def expand(table: dict[str, Any]) -> list[Cell]:
    shared = {key: value for key, value in table.items() if key != "grid"}
    parts = _listed("grid", table.get("grid", {}))
    if not table or not all(isinstance(part, dict) for part in parts):
        raise ValueError(f"a grid gives some of the keys {', '.join(DEFAULTS)}, at the top or under [[grid]] headings")
    common, defaults = _block(shared), _block(DEFAULTS)
    given = [common | _block(part) for part in parts]
    blocks = [defaults | block for block in given]
    size = sum(math.prod(map(len, block.values())) * block["replicates"][0] for block in blocks)
    if size > MAX_CELLS:
        raise ValueError(f"the grid has {size:,} cells, and the limit is {MAX_CELLS:,}; split it into smaller sweeps")
    cells = sorted({cell for block in blocks for cell in _cells(block)}, key=_order)
    for key in vars(Setting()):
        if any(key in block for block in given) and all(getattr(cell.setting, key) is None for cell in cells):
            print(f"note: {key} has no effect, since no design or experiment in this grid uses it", file=sys.stderr)
    return cells


def _listed(key: str, value: Any) -> list[Any]:
    if value == []:
        raise ValueError(f"{key} is an empty list; give it a value or leave it out")
    return value if isinstance(value, list) else [value]


def _block(table: dict[str, Any]) -> Block:
    block = {}
    for key, value in table.items():
        if key not in DEFAULTS:
            guess = "".join(f" Did you mean {near}?" for near in difflib.get_close_matches(key.lower(), DEFAULTS, 1))
            raise ValueError(f"unknown key {key!r}.{guess} The keys are {', '.join(DEFAULTS)}")
        block[key] = [_value(key, item) for item in _listed(key, value)]
    if "replicates" in block:
        block["replicates"] = [max(block["replicates"])]  # More replicates include the fewer.
    return block


def _value(key: str, value: Any) -> Any:
    """Checks what a Setting does not, and spells each law one way, since the spelling goes into the seed."""
    if type(value) not in (str, int, float):
        raise ValueError(f"{key} must be a number or text in quotes, or a flat list of them, got {value!r}")
    if key == "experiment" and value not in EXPERIMENTS:
        raise ValueError(f"experiment must be one of {', '.join(EXPERIMENTS)}, got {value!r}")
    if key in ("seed", "replicates"):
        return count(key, value, 0 if key == "seed" else 1)
    if key in ("prior", "truth"):
        written = "".join(str(value).split())
        return _NAMES.get(written, written)
    return value


def _cells(block: Block) -> Iterator[Cell]:
    for values in itertools.product(*block.values()):
        chosen = dict(zip(block, values, strict=True))
        name, seed, replicates = map(chosen.pop, ("experiment", "seed", "replicates"))
        try:
            setting = EXPERIMENTS[name].checked(Setting(**chosen))
        except ValueError as error:
            varied = [f"{key} = {value!r}" for key, value in zip(block, values, strict=True) if len(block[key]) > 1]
            raise ValueError(f"{error} (at {', '.join(varied)})" if varied else str(error)) from None
        if setting.white:  # One spelling for each rule, too.
            factor, power = setting.growth
            setting = replace(setting, n=f"{factor:.15g}*p^{power:.15g}" if power else setting.rows)
        for replicate in range(replicates):
            yield Cell(name, setting, seed, replicate, EXPERIMENTS[name].version)


def _order(cell: Cell) -> tuple[Any, ...]:
    """Series by series, then by p. The type's name keeps None, numbers and text from being compared."""
    rest = [(type(value).__name__, value) for key, value in vars(cell.setting).items() if key != "p"]
    return cell.experiment, rest, cell.seed, cell.setting.p, cell.replicate
