"""A sweep from start to end: reuse what is stored, compute the rest, and write the results."""

from contextlib import closing
from pathlib import Path
from typing import Any

from lowsnr.asymptotics.sweeps import cluster, local, outputs, store, summary
from lowsnr.asymptotics.sweeps.cells import Cell, Outcome, compute, failed
from lowsnr.asymptotics.sweeps.store import Missing


class Progress:
    """Hears how a sweep is going. This one shows nothing."""

    def note(self, text: str) -> None:
        """Something that the user should know at once."""

    def started(self, reused: int, pending: dict[Cell, Missing]) -> None:
        """The stored cells have been read. Each of the others comes with why it must be computed."""

    def finished(self, cell: Cell) -> None:
        """One more cell is stored."""


def sweep(
    cells: list[Cell], folder: Path, workers: int = 1, scheduler: str | None = None, progress: Progress | None = None
) -> dict[str, Any]:
    """Returns the document that it stores as results.json."""
    progress = progress or Progress()
    with store.opened(folder, progress.note) as stored:
        found = {cell: stored.get(cell) for cell in cells}
        missing = {cell: why for cell, why in found.items() if isinstance(why, Missing)}
        outcomes: dict[Cell, Outcome] = {cell: each for cell, each in found.items() if not isinstance(each, Missing)}
        progress.started(len(outcomes), missing)

        # Long cells go first, so that no worker is left alone with one at the end.
        pending = sorted(missing, key=lambda cell: -cell.cost)
        lost: list[str] = []
        if scheduler is not None and pending:
            engine = cluster.run(compute, pending, scheduler, lost, progress.note)
        else:
            engine = local.run(compute, pending, workers)
        with closing(engine):
            for cell, answer in engine:
                outcomes[cell] = failed(answer) if isinstance(answer, Exception) else answer
                stored.put(cell, outcomes[cell])
                progress.finished(cell)

        in_order = {cell: outcomes[cell] for cell in cells}
        document = summary.document(in_order, lost)
        outputs.write(folder, summary.rows(in_order), document)
    return document
