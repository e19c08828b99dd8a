"""Runs jobs on local processes.

Each process has a pipe and one job at a time, so a death costs just that job. The standard pools do not
allow that: one of them hangs, and the other fails every job.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from multiprocessing.connection import Connection, wait
from types import ModuleType
from typing import Any


class WorkerDied(Exception):
    """The process ended before it answered."""


class Pool:
    """Its processes start when they are needed, and serve one `run` after another. Call `close` to end them."""

    def __init__(self, workers: int, import_main: bool = True) -> None:
        self._size, self._import_main = workers, import_main
        self._idle: list[_Worker] = []

    def run(self, function: Callable[[Any], Any], jobs: Sequence[Any]) -> Generator[tuple[Any, Any], None, None]:
        """Starts the jobs in order, and yields each with its answer, or a WorkerDied, as it ends."""
        waiting = list(reversed(jobs))
        busy: dict[Any, _Worker] = {}
        try:
            while waiting or busy:
                while waiting and len(busy) < self._size:
                    worker = self._idle.pop() if self._idle else _Worker(self._import_main)
                    busy[worker.pipe] = worker.start(function, waiting.pop())
                for pipe in wait(list(busy)):
                    job, answer = busy[pipe].job, busy[pipe].answer()
                    if isinstance(answer, WorkerDied):
                        busy.pop(pipe).stop()
                    elif waiting:
                        busy[pipe].start(function, waiting.pop())
                    else:
                        self._idle.append(busy.pop(pipe))
                    yield job, answer
        finally:
            for worker in busy.values():
                worker.stop()

    def tell_all(self, function: Callable[[Any], Any], argument: Any) -> None:
        """Calls the function once in each process that has started."""
        list(self.run(function, [argument] * len(self._idle)))

    def close(self) -> None:
        while self._idle:
            self._idle.pop().stop()


@contextmanager
def _without_main() -> Iterator[None]:
    """A spawned process imports its parent's script. One that calls a sweep at its top level would call it again."""
    main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


class _Worker:
    def __init__(self, import_main: bool) -> None:
        context = multiprocessing.get_context("spawn")  # A fork would inherit the open database.
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs,), daemon=True)
        with nullcontext() if import_main else _without_main():
            self.process.start()
        theirs.close()

    def start(self, function: Callable[[Any], Any], job: Any) -> "_Worker":
        self.job = job
        with suppress(ConnectionError):  # If it has just died, `answer` says so.
            self.pipe.send((function, job))
        return self

    def answer(self) -> Any:
        try:
            return self.pipe.recv()
        except (EOFError, OSError):
            self.process.join()
            code = self.process.exitcode or 0
            ending = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
            return WorkerDied(f"its worker process {ending}")

    def stop(self) -> None:
        self.process.kill()
        self.process.join()
        self.pipe.close()


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    threading.Thread(target=_follow_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while True:
            function, job = pipe.recv()
            pipe.send(function(job))


def _follow_parent() -> None:
    """Ends this process, even in the middle of a job, if its parent is killed."""
    multiprocessing.parent_process().join()  # type: ignore[union-attr]
    os._exit(1)
