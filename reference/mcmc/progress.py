"""Shows on a terminal how far a long call has got. Anywhere else it shows nothing."""

import sys
from typing import Any, Self

DELAY = 2.0  # Seconds before anything is shown.


class Progress:
    """Counts the steps of the chains."""

    def __init__(self) -> None:
        self._bar: Any = None

    def __enter__(self) -> Self:
        if sys.stderr is not None and sys.stderr.isatty():
            from tqdm import tqdm

            self._bar = tqdm(desc="warming up", unit=" steps", delay=DELAY, leave=False)
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def expect(self, steps: int) -> None:
        if self._bar is not None:
            self._bar.total = self._bar.n + steps
            self._bar.set_description("sampling", refresh=False)

    def advance(self) -> None:
        if self._bar is not None:
            self._bar.update()
