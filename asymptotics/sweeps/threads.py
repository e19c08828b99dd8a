"""What cells that run in threads of one process must agree on: BLAS has one thread, and users' code runs alone."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import scipy.linalg  # noqa: F401  Loads SciPy's own BLAS, since only loaded libraries can be limited.
from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_limit = ExitStack()
_holders = 0
_turns = threading.Condition()
_running: list[bool] = []  # For each running cell, whether it must be alone.


@cache
def _libraries() -> ThreadpoolController:
    """Finding them takes milliseconds, which is as long as a small cell."""
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Sums split over more threads round differently.

    The limit is the whole process's, and a Dask worker runs cells in threads. So the last to leave lifts it.
    """
    global _holders
    with _lock:
        if not _holders:
            _limit.enter_context(_libraries().limit(limits=1))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()


@contextmanager
def turn(alone: bool, wait: bool = True) -> Iterator[bool]:
    """A user's cell changes the working directory, the modules and the implementation of the whole process.

    Gives whether the turn came, which it always does after a `wait`.
    """
    with _turns:
        free = _turns.wait_for(lambda: not _running or not (alone or any(_running)), None if wait else 0)
        if free:
            _running.append(alone)
    try:
        yield free
    finally:
        with _turns:
            if free:
                _running.remove(alone)
            _turns.notify_all()
