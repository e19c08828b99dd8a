"""How a verdict on an implementation is recorded. A failure always shows the input that caused it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn, Protocol

import numpy as np

from lowsnr.harness.claims import Inconclusive, Refuted, current, record
from lowsnr.harness.contract import Message
from lowsnr.harness.implementation import Implementation
from lowsnr.harness.process import Misbehaved
from lowsnr.harness.tilts import ERROR

SHOWN = 40  # Numbers of one array that a message prints in full. A longer one is shown by its corners.
STORED = 5000  # Numbers of one input that a result holds: 100 kB, and enough for every problem with a small p.


class Input(Protocol):
    """What an implementation was given. Its `str` describes it in one line."""

    @property
    def sent(self) -> Message: ...


def refute(
    what: str, observed: object, expected: object, problem: Input, cause: str = "", kind: type[Refuted] = Refuted
) -> NoReturn:
    record(key=what, observed=observed, expected=expected)
    shown = [f"{value:.9g}" if isinstance(value, float) else value for value in (observed, expected)]
    lines = [f"{what}: observed {shown[0]}, expected {shown[1]}", _account(problem)]
    if cause:
        record(cause=cause)
        lines.append(f"likely cause: {cause}")
    raise kind("\n".join(lines))


def fail(account: str, problem: Input) -> NoReturn:
    """Refutes with an account that is already written."""
    raise Refuted(f"{account}\n{_account(problem)}")


def cannot_tell(key: str, why: str, problem: Input) -> NoReturn:
    record(key=key)
    raise Inconclusive(f"{why}\n{_account(problem)}")


@contextmanager
def calling_on(problem: Input) -> Iterator[None]:
    """Adds the input to the account of a crash, a hang or an answer that makes no sense."""
    try:
        yield
    except Misbehaved as error:
        record(key="misbehaved")
        raise Misbehaved(f"{error}\n{_account(problem)}") from None


def _account(problem: Input) -> str:
    """Records the input, and returns the lines that show it."""
    sent = problem.sent
    arrays = {name: value for name, value in sent.items() if isinstance(value, np.ndarray)}
    lines = [f"problem: {problem}", *(f"  {name} = {_printed(array)}" for name, array in arrays.items())]
    current().failed_input = sent
    current().evidence.pop("input", None)
    record(problem=str(problem))
    if sum(array.size for array in arrays.values()) <= STORED:
        record(input=sent)
    if any(array.size > SHOWN for array in arrays.values()):
        lines.append("  (add --inputs DIR to the replay to save it in full)")
    return "\n".join(lines)


def _printed(array: np.ndarray) -> str:
    number: Any = {"float_kind": "{:.9g}".format}
    return " ".join(np.array2string(array, separator=", ", threshold=SHOWN, edgeitems=2, formatter=number).split())


def allowance(implementation: Implementation, size: np.ndarray | float) -> np.ndarray:
    """How far a deterministic answer of this size may be from the oracle's."""
    return (implementation.tolerance + ERROR) * np.maximum(1, np.abs(size))


def record_accuracy(implementation: Implementation, error: float, measure: str = "an error") -> None:
    """Keeps the largest error, relative to max(1, |answer|), of the answers that passed."""
    worst = max(error, current().evidence.get("largest_error", 0.0))
    detectable = f"{measure} of {implementation.tolerance + ERROR:.2g} times max(1, |answer|)"
    record(largest_error=worst, key=f"largest error {worst:.1g}", detectable=detectable)
