"""How kernels are compiled, cached and called."""

import hashlib
import inspect
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numba

_sources_so_far = hashlib.sha256(Path(__file__).read_bytes())


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """The function as a numba kernel, cached on disk if there is a folder to write to."""
    # numba discards a cached kernel only when its own file changes, though it holds the code of the kernels that it
    # calls. Those were defined before it, so a digest of their files goes into the name that it is cached under.
    _sources_so_far.update(Path(inspect.getfile(function)).read_bytes())
    function.__qualname__ += f"_{_sources_so_far.hexdigest()[:12]}"
    options |= {"error_model": "numpy", "nogil": True, "fastmath": {"contract"}}
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # numba found no folder for its cache.
        return numba.njit(function, **options)


def inlined(function: Callable[..., Any]) -> Any:
    """A small kernel, whose code is copied into each caller."""
    return compiled(function, forceinline=True)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Holds Ctrl-C back until the block ends. Every call of a kernel that takes a Generator needs this.

    numba runs Python code to unpack a Generator, and crashes if a KeyboardInterrupt is raised there.
    """
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    held = []
    signal.signal(signal.SIGINT, lambda *arguments: held.append(arguments))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if held:
            handler(*held[0])
