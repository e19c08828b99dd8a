"""`mean_field` against Newton's method on (2.7), with tilts by quadrature."""

import contextlib
from collections.abc import Iterable
from functools import partial

import numpy as np

from lowsnr.conformance import cases, causes
from lowsnr.conformance.cases import Case
from lowsnr.conformance.common import allowance, checks, each, record_accuracy, refute
from lowsnr.conformance.priors import PRIORS
from lowsnr.harness.claims import current
from lowsnr.harness.process import Misbehaved
from lowsnr.harness.subject import Declined, Subject


@checks("mean_field")
def test_small_problems(subject, family):
    """The answer solves (2.7): with one coefficient, strong coupling, y = 0, unequal or zero columns, and p > n."""
    _compare(subject, cases.small(PRIORS[family], current().rng()))


@checks("mean_field")
def test_large_problems(subject, family):
    """It solves (2.7) under dense coupling, up to p = 520."""
    priors, rng = PRIORS[family], current().rng()
    _compare(subject, [cases.sensitive(priors.symmetric, rng), cases.large(priors.skewed, rng)])


@checks("mean_field")
def test_extreme_fields(subject, family):
    """It solves (2.7) with fields up to 1,000 of both signs, also where they favour a part of tiny weight."""
    _compare(subject, [cases.extreme(prior, current().rng()) for prior in dict.fromkeys(PRIORS[family])])


@checks("mean_field")
def test_new_data(subject, family):
    """A call of the same shape as the last, with one input changed, gets the new answer."""
    _compare(subject, cases.repeated(PRIORS[family].skewed, family, current().rng()))


def _compare(subject: Subject, problems: Iterable[Case]) -> None:
    each(subject, problems, partial(_judge, subject, []))


def _solved(subject: Subject, case: Case) -> tuple[np.ndarray, bool]:
    """The answer, and whether it is wrong. Coordinates are coupled, so the largest sets the scale of the error."""
    observed, expected = subject.ask("mean_field", (case.p,), problem=case.sent), case.solution.mean
    return observed, bool(np.abs(observed - expected).max() > allowance(subject, np.abs(expected).max()))


def _judge(subject: Subject, earlier: list[np.ndarray], case: Case) -> None:
    observed, wrong = _solved(subject, case)
    if wrong:
        if any(np.array_equal(observed, answer) for answer in earlier):
            cause = "it repeats its answer to an earlier problem, as from a stale cache"
        else:
            cause = _cause(subject, case, observed)
            case, observed = _shrunk(subject, case, observed)
        i = np.abs(observed - case.solution.mean).argmax()
        refute(f"the mean of coordinate {i}", observed[i], case.solution.mean[i], case, cause)
    earlier.append(observed)
    expected = case.solution.mean
    record_accuracy(subject, np.abs(observed - expected).max() / max(1, np.abs(expected).max()))


def _cause(subject: Subject, case: Case, observed: np.ndarray) -> str:
    """Any mistake can explain one or two numbers, so a small failure is explained on a larger problem."""
    if case.p < cases.SMALL:
        case = cases.sensitive(case.prior, current().rng("cause"))
        try:
            observed, wrong = _solved(subject, case)
        except (Declined, Misbehaved):
            return ""
        if not wrong:
            return ""
    return causes.of_solution(case, observed)


def _shrunk(subject: Subject, case: Case, observed: np.ndarray) -> tuple[Case, np.ndarray]:
    """The fewest of the worst columns on which the answer is still wrong. Dropping columns keeps a problem fair."""
    order = np.argsort(-np.abs(observed - case.solution.mean))
    for p in (size for size in (1, 2, cases.SMALL, cases.MEDIUM) if size < case.p):
        X = case.X[:, np.sort(order[:p])]
        basis = np.linalg.qr(X)[0]
        smaller = case.changed("cut down", X=basis.T @ X, y=basis.T @ case.y)
        with contextlib.suppress(Declined, Misbehaved):
            answer, wrong = _solved(subject, smaller)
            if wrong:
                return smaller, answer
    return case, observed
