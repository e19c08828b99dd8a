"""What a sweep shows while it runs."""

import os
import sys
from collections import Counter
from typing import Any, TextIO

from tqdm import tqdm

from lowsnr.asymptotics.sweeps import runner
from lowsnr.asymptotics.sweeps.cells import Cell
from lowsnr.asymptotics.sweeps.store import Missing

# Seconds between redrawings of the bar.
TERMINAL_INTERVAL = 0.2
LOG_INTERVAL = 5
REASONS = {
    Missing.FAILED: "failed before",
    Missing.OUTDATED: "were stored by another version of their experiment",
    Missing.DAMAGED: "stored but damaged",
}


class Unbreakable:
    """A stream that discards its text once its reader has gone, so that `| head` cannot stop the work."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> None:
        try:
            self._stream.write(text)
            self._stream.flush()
        except BrokenPipeError:
            with open(os.devnull, "wb") as nowhere:  # Python would otherwise fail again when it flushes at exit.
                os.dup2(nowhere.fileno(), self._stream.fileno())

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class Bar(runner.Progress):
    """A bar over the cells' costs, since a count would misjudge the time remaining when long cells go first."""

    def __init__(self) -> None:
        self._stream: Any = Unbreakable(sys.stderr)
        self._bar = tqdm(disable=True)
        self._done = self._cells = 0

    def note(self, text: str) -> None:
        self._bar.clear()
        self._stream.write(text + "\n")

    def started(self, reused: int, pending: dict[Cell, Missing]) -> None:
        self._done, self._cells = reused, reused + len(pending)
        counts = Counter(pending.values())
        parts = [f"{self._cells:,} cells: {reused:,} reused, {len(pending):,} to compute"]
        parts += [f"{counts[why]:,} {text}" for why, text in REASONS.items() if counts[why]]
        self.note("; ".join(parts))
        self._bar = tqdm(
            total=sum(cell.cost for cell in pending) * (1 + 1e-9),  # Rounding must not carry the bar past its end.
            file=self._stream,
            bar_format="{percentage:3.0f}%|{bar}| {desc} [{elapsed} spent, {remaining} left]",
            dynamic_ncols=self._stream.isatty(),
            mininterval=TERMINAL_INTERVAL if self._stream.isatty() else LOG_INTERVAL,
            miniters=0,
            smoothing=0,
            leave=False,
            disable=not pending,
        )

    def finished(self, cell: Cell) -> None:
        self._done += 1
        self._bar.set_description_str(f"{self._done:,}/{self._cells:,} cells", refresh=False)
        self._bar.update(cell.cost)

    def close(self) -> None:
        self._bar.close()
