"""Keeps Ctrl-C, and other signals whose handlers may raise, out of calls of kernels that take a Generator.

numba runs Python code to unpack a Generator, and crashes if an exception is raised there.
"""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

# Ctrl-C, a request to stop, and the timer that timeouts use. Windows lacks the last.
SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGALRM") if hasattr(signal, name)]


class Guard:
    """Calls kernels, and holds signals back until the kernel has returned."""

    def __init__(self, handlers: dict[int, Any]) -> None:
        self._handlers, self._calling = handlers, False
        self._held: dict[int, Any] = {}

    def call(self, kernel: Callable[..., None], *arguments: Any) -> None:
        self._calling = True
        try:
            kernel(*arguments)
        finally:
            self._calling = False
            while self._held:
                self.handle(*self._held.popitem())

    def handle(self, number: int, frame: Any) -> None:
        if self._calling:
            self._held[number] = frame
        else:
            self._handlers[number](number, frame)


@contextmanager
def guarded() -> Iterator[Guard]:
    """Puts a guard in front of the signals' handlers. That costs more than a small kernel, so a run does it once."""
    watched = SIGNALS if threading.current_thread() is threading.main_thread() else []  # Handlers run only there.
    handlers = {number: handler for number in watched if callable(handler := signal.getsignal(number))}
    guard = Guard(handlers)
    try:
        for number in handlers:
            signal.signal(number, guard.handle)
        yield guard
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
