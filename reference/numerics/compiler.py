"""How kernels are compiled and cached."""

import hashlib
import inspect
from collections.abc import Callable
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
