"""Keeps Ctrl-C out of calls of kernels that take a Generator.

numba runs Python code to unpack a Generator, and crashes if a KeyboardInterrupt is raised there.
"""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


class Guard:
    """Calls kernels, and holds an interrupt back until the kernel has returned."""

    def __init__(self, handler: Any) -> None:
        self._handler, self._calling = handler, False
        self._held: list[tuple[Any, ...]] = []

    def call(self, kernel: Callable[..., None], *arguments: Any) -> None:
        self._calling = True
        try:
            kernel(*arguments)
        finally:
            self._calling = False
            if self._held:
                self._handler(*self._held.pop())

    def __call__(self, *signal_and_frame: Any) -> None:
        if self._calling:
            self._held = [signal_and_frame]
        else:
            self._handler(*signal_and_frame)


@contextmanager
def guarded() -> Iterator[Guard]:
    """Puts a guard in front of the handler of Ctrl-C. That costs more than a small kernel, so a run does it once."""
    handler = signal.getsignal(signal.SIGINT)
    guard = Guard(handler)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield guard  # No interrupt is raised in this thread.
        return
    signal.signal(signal.SIGINT, guard)
    try:
        yield guard
    finally:
        signal.signal(signal.SIGINT, handler)
