"""A sweep from start to end: reuse what is stored, compute the rest, and write the results."""

import sys
from contextlib import closing
from pathlib import Path
from typing import Any

from tqdm import tqdm

from lowsnr.asymptotics.sweeps import cluster, local, outputs, store, summary
from lowsnr.asymptotics.sweeps.cells import Cell, Outcome, compute, failed
from lowsnr.cli.session import cores


def sweep(cells: list[Cell], folder: Path, workers: int | None = None, scheduler: str | None = None) -> dict[str, Any]:
    """Returns the document that it stores as results.json."""
    with store.opened(folder) as stored:
        outcomes = _reuse(cells, stored)
        # Long cells go first, so that no worker is left alone with one at the end.
        pending = sorted((cell for cell in cells if cell not in outcomes), key=lambda cell: -cell.cost)
        lost: list[str] = []
        if scheduler and pending:
            engine = cluster.run(compute, pending, scheduler, lost)
        else:
            engine = local.run(compute, pending, workers or cores())
        with closing(engine), _progress(pending) as bar:
            for cell, answer in engine:
                outcomes[cell] = failed(answer) if isinstance(answer, Exception) else answer
                stored.put(cell, outcomes[cell])
                bar.set_description_str(f"{len(outcomes):,}/{len(cells):,} cells", refresh=False)
                bar.update(cell.cost)
        outcomes = {cell: outcomes[cell] for cell in cells}
        document = summary.document(outcomes, lost)
        outputs.write(folder, summary.rows(outcomes), document)
    return document


def _reuse(cells: list[Cell], stored: store.Store) -> dict[Cell, Outcome]:
    outcomes, failures, outdated = {}, 0, 0
    for cell in cells:
        found = stored.get(cell)
        if cell.version not in found:
            outdated += bool(found)
        elif "failure" in found[cell.version]:
            failures += 1
        else:
            outcomes[cell] = found[cell.version]
    notes = [f"{len(cells):,} cells: {len(outcomes):,} reused, {len(cells) - len(outcomes):,} to compute"]
    notes += [f"{failures:,} failed before"] * bool(failures)
    notes += [f"{outdated:,} were stored by another version of their experiment"] * bool(outdated)
    print("; ".join(notes), file=sys.stderr)
    return outcomes


def _progress(pending: list[Cell]) -> tqdm:
    """A bar over the cells' costs, since a count would misjudge the time remaining when long cells go first."""
    return tqdm(
        total=sum(cell.cost for cell in pending) * (1 + 1e-9),  # Rounding must not carry the bar past its end.
        bar_format="{percentage:3.0f}%|{bar}| {desc} [{elapsed} spent, {remaining} left]",
        mininterval=0.2 if sys.stderr.isatty() else 5,
        miniters=0,
        smoothing=0,
        leave=False,
        disable=not pending,
    )
