"""Puts a Python implementation behind the line protocol. It runs as a child process, so it may crash or hang."""

import copy
import importlib
import importlib.util
import inspect
import itertools
import os
import reprlib
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from lowsnr.harness.adapters import BUILT_IN
from lowsnr.harness.contract import DECODER, METHODS, Message, Prior, Problem, encode
from lowsnr.harness.spelling import misspells

_RECEIVE: dict[str, Any] = {"problem": Problem.received, "prior": Prior.received, "truth": Prior.received}


def load(target: str) -> Any:
    """The object that MODULE:NAME, FILE.py:NAME or a built-in name stands for. A class or factory is called."""
    source, _, name = (BUILT_IN[target].target if target in BUILT_IN else target).partition(":")
    found: Any = _import_file(Path(source)) if source.endswith(".py") else importlib.import_module(source)
    for attribute in filter(None, name.split(".")):
        found = getattr(found, attribute)
    return found() if isinstance(found, type) or (callable(found) and not _methods(found)) else found


def _import_file(path: Path) -> Any:
    if not path.is_file():
        raise FileNotFoundError(f"there is no file {path.absolute()}")
    sys.path.insert(0, str(path.absolute().parent))
    name = f"_{path.stem}" if path.stem in sys.modules else path.stem
    spec: Any = importlib.util.spec_from_file_location(name, path.absolute())
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _methods(implementation: Any) -> list[str]:
    return [method for method in METHODS if callable(getattr(implementation, method, None))]


def answer(implementation: Any, request: Message) -> Message:
    """The reply to one request, without its id."""
    if request["method"] == "hello":
        return {"result": _hello(implementation)}
    arguments = {name: _RECEIVE.get(name, copy.copy)(request[name]) for name in METHODS[request["method"]]}
    arrays = arguments | (vars(arguments["problem"]) if "problem" in arguments else {})
    before = {name: array.copy() for name, array in arrays.items() if isinstance(array, np.ndarray)}
    try:
        supports = getattr(implementation, "supports", None)
        if supports and "problem" in request and not supports(Problem.received(request["problem"])):
            return {"declined": "supports() returned False"}
        result = getattr(implementation, request["method"])(*arguments.values())
    except (Exception, SystemExit) as error:
        if type(error).__name__ == "Declined":  # By its name, so that an implementation need not import lowsnr.
            return {"declined": str(error) or "it raised Declined"}
        return {"error": _account(error)}
    changed = [name for name in before if not np.array_equal(before[name], arrays[name])]
    return _numbers(result) | {"changed": changed}


def _hello(implementation: Any) -> Message:
    _require_spelling(implementation)
    hello: Message = {"methods": _methods(implementation)}
    if isinstance(name := getattr(implementation, "name", None), str):
        hello["name"] = name
    if (priors := getattr(implementation, "priors", None)) is not None:
        hello["priors"] = priors if isinstance(priors, str) else list(priors)
    if (tolerance := getattr(implementation, "tolerance", None)) is not None:
        hello["tolerance"] = float(tolerance)
    for key in ("regime", "version"):
        value = getattr(implementation, key, None)
        if value is not None and not callable(value) and not isinstance(value, ModuleType):
            hello[key] = str(value)
    return hello


def _require_spelling(implementation: Any) -> None:
    """A misspelt method would go untested, and a misspelt attribute would fall to its default."""
    missing = [known for known in [*METHODS, "tolerance", "regime"] if not hasattr(implementation, known)]
    for name, known in itertools.product(dir(implementation), missing):
        if misspells(name, known) and _could_serve_as(getattr(implementation, name, None), known):
            raise AttributeError(f"it has {name}, which means nothing to lowsnr. Did you mean {known}?")


def _could_serve_as(value: Any, known: str) -> bool:
    if known not in METHODS:
        return isinstance(value, str | float)
    try:
        inspect.signature(value).bind(*METHODS[known])
    except (TypeError, ValueError):
        return False
    return True


def _numbers(result: Any) -> Message:
    try:
        array = np.asarray(result)
        if result is not None and array.dtype.kind in "iufO" and not np.ma.is_masked(result):
            return {"result": array.astype(float)}
    except (TypeError, ValueError):
        pass
    return {"error": f"it returned {reprlib.repr(result)}, which is no array of real numbers of one shape"}


def _account(error: BaseException) -> str:
    """The exception, and the innermost place in the implementation that it came from."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != __file__]
    where = [f" ({frame.filename}, line {frame.lineno})" for frame in frames if not frame.filename.startswith("<")]
    return f"{type(error).__name__}: {error}" + "".join(where[-1:])


def main(target: str, *folders: str) -> None:
    # The protocol moves to private descriptors, so that the implementation may print and read as it likes.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.path[:0] = [os.getcwd(), *folders]
    implementation = None
    for line in requests:
        request = DECODER.decode(line.decode())
        try:
            implementation = load(target) if implementation is None else implementation
            reply = answer(implementation, request)
        except Exception as error:
            reply = {"error": _account(error)}
        print(encode({"id": request["id"], **reply}, packed=True), file=replies, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
