"""What the checks share: the implementation that this run tests, and the way a verdict on it is reported."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, NoReturn, TypeVar

import numpy as np
import pytest

from lowsnr.conformance.cases import Case
from lowsnr.harness import tilts
from lowsnr.harness.adapters.reference import Reference
from lowsnr.harness.claims import Refuted, claim, current, record
from lowsnr.harness.contract import FAMILIES
from lowsnr.harness.options import chosen
from lowsnr.harness.process import Misbehaved
from lowsnr.harness.subject import CouldNotStart, Declined, Local, Program, Subject, Tally

Check = Callable[[Subject, str], None]
Item = TypeVar("Item")

_SUBJECT = pytest.StashKey[Subject | CouldNotStart]()


def checks(method: str, families: tuple[str, ...] = FAMILIES) -> Callable[[Check], Any]:
    """Makes a function of the subject and a family of priors into one check of the method for each family."""

    def decorate(check: Check) -> Any:
        def test(pytestconfig: pytest.Config, family: str) -> None:
            run(check, method, _subject(pytestconfig), family)

        functools.update_wrapper(test, check)
        del test.__wrapped__  # type: ignore[attr-defined]  # pytest must see the arguments of `test`.
        vars(test).update(direct=functools.partial(run, check, method), families=families)
        return claim(method)(pytest.mark.parametrize("family", families)(test))

    return decorate


def run(check: Check, method: str, subject: Subject, family: str) -> None:
    record(implementation=subject.name)
    if method not in subject.methods:
        pytest.skip(f"it has no {method} method")
    if family not in subject.families:
        pytest.skip("it does not take this family of priors")
    tally = subject.tally = Tally()
    try:
        check(subject, family)
    finally:
        record(problems=tally.passed, declined=len(tally.declined))
        extras = {"changed_inputs": sorted(tally.changed), "output": tally.output}
        record(**{name: value for name, value in extras.items() if value})
    if not tally.passed:
        pytest.skip(f"every problem was declined: {tally.declined[0]}")


def _subject(config: pytest.Config) -> Subject:
    """One for each process, started when a check first needs it."""
    if _SUBJECT not in config.stash:
        try:
            subject = config.stash[_SUBJECT] = _start(config)
            config.add_cleanup(lambda: subject.close(grace=1.0))
        except CouldNotStart as error:
            config.stash[_SUBJECT] = error
    if isinstance(found := config.stash[_SUBJECT], CouldNotStart):
        record(could_not_start=str(found))
        raise found.with_traceback(None)
    return found


def _start(config: pytest.Config) -> Subject:
    choice, effort = chosen(config), 4 if current().full else 1
    if choice is None:  # Beside the paper's suites, the reference gets a quarter of the draws.
        return Subject(Local(Reference()), "reference", effort=effort / 4)
    if choice.kind == "command":
        program = Program.of_command(choice.text, choice.folder)
    else:
        program = Program.of_target(choice.text, choice.folder, config.getini("pythonpath"))
    return Subject(program, choice.text, choice.timeout or 60.0 * effort, effort)


def each(subject: Subject, items: Iterable[Item], judge: Callable[[Item], object]) -> None:
    """Judges problems in order, smallest first, up to the first failure. Declined ones are counted."""
    for item in items:
        before = dict(current().evidence)
        try:
            judge(item)
            subject.tally.passed += 1
        except Declined as reason:
            current().evidence = before
            subject.tally.declined.append(str(reason))
        except Misbehaved as error:
            _record_problem(item)
            record(key="misbehaved")
            raise Misbehaved(f"{error}\nproblem: {item}") from None


def refute(what: str, observed: object, expected: object, problem: object, cause: str = "") -> NoReturn:
    _record_problem(problem)
    record(key=what, observed=observed, expected=expected, **({"cause": cause} if cause else {}))
    shown = [f"{value:.9g}" if isinstance(value, float) else value for value in (observed, expected)]
    lines = [f"{what}: observed {shown[0]}, expected {shown[1]}", f"problem: {problem}"]
    if isinstance(problem, Case) and problem.X.size <= 10:
        lines.append(f"  X = {problem.X.round(9).tolist()}, y = {problem.y.round(9).tolist()}")
    raise Refuted("\n".join(lines + [f"likely cause: {cause}"] * bool(cause)))


def _record_problem(problem: object) -> None:
    record(problem=str(problem))
    if isinstance(problem, Case) and problem.X.size <= 400:
        record(input=problem.sent)


def allowance(subject: Subject, size: np.ndarray | float) -> np.ndarray:
    """How far a deterministic answer of this size may be from the oracle's."""
    return (subject.tolerance + tilts.ERROR) * np.maximum(1, np.abs(size))


def record_accuracy(subject: Subject, error: float) -> None:
    """Keeps the largest error, relative to max(1, |answer|), of the answers that passed."""
    worst = max(error, current().evidence.get("largest_error", 0.0))
    detectable = f"an error of {subject.tolerance + tilts.ERROR:.2g} times max(1, |answer|)"
    record(largest_error=worst, key=f"largest error {worst:.1g}", detectable=detectable)
