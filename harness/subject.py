"""The implementation under test as the checks see it: calls that return sound arrays, or say what went wrong."""

import math
import os
import reprlib
import shlex
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from lowsnr.harness.adapters import BUILT_IN
from lowsnr.harness.claims import Declined
from lowsnr.harness.contract import FAMILIES, METHODS, PROTOCOL, TOLERANCE, Message
from lowsnr.harness.process import Misbehaved, Process, TimedOut, printable
from lowsnr.harness.serve import answer

LEAST_START_UP = 15.0  # Seconds allowed for loading, however short the timeout.
_ALSO_TAKES = {"mixture": FAMILIES, "discrete": ("ising",)}


class CouldNotStart(Exception):
    """The implementation could not be loaded, or did not introduce itself."""


@dataclass(frozen=True)
class Local:
    """A trusted implementation, called in this process."""

    implementation: Any
    log: bytes = b""

    def exchange(self, request: Message, timeout: float, numbers: int) -> Message:
        return answer(self.implementation, request)

    def close(self, grace: float = 0.0) -> None:
        """There is nothing to end."""


@dataclass(frozen=True)
class Program:
    """How to start an implementation in a child process."""

    argv: tuple[str, ...]
    folder: Path
    python: bool
    hint: str = ""

    @staticmethod
    def of_command(command: str, folder: Path) -> "Program":
        try:
            argv = shlex.split(command)
        except ValueError as error:
            raise CouldNotStart(f"the command {command!r} cannot be split into words: {error}") from None
        if not argv:
            raise CouldNotStart("the command is empty")
        return Program(tuple(argv), folder, python=False)

    @staticmethod
    def of_target(target: str, folder: Path, search: list[Path]) -> "Program":
        built_in = BUILT_IN.get(target)
        hint = f"Give MODULE:NAME, FILE.py:NAME or one of {', '.join(BUILT_IN)}" * (":" not in target)
        hint = f"It needs {built_in.needs}" if built_in else hint
        if built_in and built_in.target.endswith(".R"):
            return Program(("Rscript", built_in.target), folder, False, hint)
        serve = (sys.executable, "-P", "-u", "-m", "lowsnr.harness.serve", target, *map(str, search))
        return Program(serve, folder, True, hint)


@dataclass
class Tally:
    """What happened during one check."""

    passed: int = 0
    declined: list[str] = field(default_factory=list)
    changed: set[str] = field(default_factory=set)
    output: str = ""


class Subject:
    def __init__(self, source: Program | Local, name: str, timeout: float = 60.0, effort: float = 1.0) -> None:
        """`effort` multiplies the number of draws that the checks ask for."""
        self.source, self.timeout, self.effort, self.tally = source, timeout, effort, Tally()
        self.channel: Process | Local | None = None
        self.stalled: set[str] = set()
        self.hangs: Counter[tuple[str, int]] = Counter()
        try:
            self._introduce(self._start(), name)
        except (Misbehaved, OSError) as error:
            self.close()
            hint = f"\n{source.hint}" if isinstance(source, Program) and source.hint else ""
            raise CouldNotStart(f"could not start {name}: {error}{hint}") from None

    def close(self, grace: float = 0.0) -> None:
        if self.channel:
            self.channel.close(grace)
        self.channel = None

    def ask(self, method: str, shape: tuple[int, ...], **arguments: Any) -> np.ndarray:
        """The finite array of this shape that the method returns.

        A method that has just hung gets a tenth of the time, and after two hangs at one size it is not called
        at that size again. So an implementation that always hangs costs little more than one timeout a method.
        """
        size = method, arguments["problem"]["X"].shape[1] if "problem" in arguments else 0
        if self.hangs[size] >= 2:
            raise Misbehaved(f"{method} was not called, since it timed out twice running on inputs of this size")
        timeout = min(self.timeout, max(self.timeout / 10, 2)) if method in self.stalled else self.timeout
        try:
            if not self.channel:
                self._start()
            reply = self._exchange({"method": method, **arguments}, timeout, math.prod(shape))
            self.stalled.discard(method)
            del self.hangs[size]
            result = self._array(_result(reply), shape)
        except Misbehaved as error:
            if isinstance(error, TimedOut):
                self.stalled.add(method)
                self.hangs[size] += 1
            raise Misbehaved(f"{method}: {error}") from None
        self.tally.changed.update(reply["changed"] if self._python else ())
        return result

    @property
    def _python(self) -> bool:
        return isinstance(self.source, Local) or self.source.python

    def _start(self) -> Any:
        if isinstance(self.source, Local):
            self.channel = self.source
        elif os.name != "posix":
            raise OSError("testing an outside implementation needs Linux, macOS or WSL")
        else:
            self.channel = Process(self.source.argv, self.source.folder, packed=self.source.python)
        reply = self._exchange({"method": "hello", "protocol": PROTOCOL}, max(self.timeout, LEAST_START_UP), 0)
        try:
            return _result(reply)
        except Declined as reason:
            raise Misbehaved(f"it declined hello: {reason}") from None

    def _exchange(self, request: Message, timeout: float, numbers: int) -> Message:
        assert self.channel
        try:
            reply = self.channel.exchange(request, timeout, numbers)
        except BaseException:
            self.close()
            raise
        self.tally.output = printable(self.channel.log) or self.tally.output
        return reply

    def _introduce(self, hello: Any, name: str) -> None:
        if not isinstance(hello, dict):
            raise Misbehaved(f"the result of hello must be an object, got {reprlib.repr(hello)}")
        given = {key: value for key, value in hello.items() if value not in (None, {})}  # R's NULL is {}.
        self.name = _text(given.get("name", name))[:200]
        self.methods = _names("methods", given.get("methods", []), tuple(METHODS))
        declared = _names("priors", given.get("priors", list(FAMILIES)), FAMILIES)
        self.families = [f for f in FAMILIES if any(f == own or f in _ALSO_TAKES.get(own, ()) for own in declared)]
        self.tolerance = _unboxed(given.get("tolerance", TOLERANCE))
        if not (isinstance(self.tolerance, int | float) and 0 <= self.tolerance <= 0.1):
            raise Misbehaved(f"tolerance must be a number from 0 to 0.1, got {self.tolerance!r}")

    def _array(self, result: Any, shape: tuple[int, ...]) -> np.ndarray:
        array = result if self._python else _parsed(result, shape)
        if array.shape != shape:
            raise Misbehaved(f"it returned the wrong shape: {array.shape}, where {shape} was expected")
        if (bad := ~np.isfinite(array)).any():
            kind = "NaN" if np.isnan(array).any() else "infinite"
            where = np.argwhere(bad)[0].tolist()
            raise Misbehaved(f"{bad.sum()} of its {array.size} numbers are not finite ({kind}), the first at {where}")
        return array


def _result(reply: Message) -> Any:
    if reply.get("error") not in (None, {}):
        raise Misbehaved(_text(reply["error"]))
    if reply.get("declined") not in (None, {}, False):
        raise Declined(_text(reply["declined"]))
    return reply.get("result")


def _parsed(result: Any, shape: tuple[int, ...]) -> np.ndarray:
    """JSON as an array. R adds and drops axes of length 1, names lists, and writes NaN, Inf and NA as text."""
    try:
        array = np.array(list(result.values()) if isinstance(result, dict) else result)
        if array.dtype.kind not in "iuf":
            array = np.where(np.isin(array.astype(str), ["NA", "None"]), "NaN", array.astype(str))
        array = array.astype(float)
    except (TypeError, ValueError):
        raise Misbehaved(f"it returned {reprlib.repr(result)}, which is no array of real numbers") from None
    return array.reshape(shape) if array.squeeze().shape == tuple(n for n in shape if n != 1) else array


def _unboxed(value: Any) -> Any:
    return value[0] if isinstance(value, list) and len(value) == 1 else value


def _text(value: Any) -> str:
    return printable(str(_unboxed(value)).encode(errors="replace"))[:2000]


def _names(what: str, value: Any, allowed: tuple[str, ...]) -> list[str]:
    names = value if isinstance(value, list) else [value]
    if not names or any(name not in allowed for name in names):
        raise Misbehaved(f"its {what} must be one or more of {', '.join(allowed)}; got {names or 'none'}")
    return names
