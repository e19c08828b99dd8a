"""`tilt` against quadrature."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lowsnr.conformance import oracle
from lowsnr.conformance.common import allowance, checks, each, record_accuracy, refute
from lowsnr.conformance.priors import PRIORS, describe, sent
from lowsnr.harness.claims import current
from lowsnr.harness.subject import Subject
from lowsnr.reference import Prior

POINTS = 240


class Tilts(NamedTuple):
    prior: Prior
    d: np.ndarray
    theta: np.ndarray

    def __str__(self) -> str:
        d, theta = (f"{x.min():.9g}" + f" to {x.max():.9g}" * (len(x) > 1) for x in (self.d, self.theta))
        return f"d = {d}, theta = {theta}, prior {describe(self.prior)}"


@checks("tilt")
def test_ordinary_fields(subject, family):
    """The mean and variance are those of Definition 2.1, for one value or many, and again for new values."""
    _compare(subject, family, (0.1, 10), (0.01, 6), sizes=(1, POINTS, POINTS))


@checks("tilt")
def test_large_fields(subject, family):
    """They stay right for fields up to 1,000 of both signs, and d up to 1,000."""
    _compare(subject, family, (0.1, 1e3), (3, 1e3))


@checks("tilt")
def test_short_columns(subject, family):
    """They stay right as d and the field fall to 0, where closed forms cancel."""
    _compare(subject, family, (1e-9, 0.1), (1e-9, 1e3), zero=True)


def _compare(subject: Subject, family: str, ds, fields, sizes: Sequence[int] = (POINTS,), zero: bool = False) -> None:
    rng = current().rng()

    def tilts(prior: Prior, size: int) -> Tilts:
        d, theta = (np.exp(rng.uniform(*np.log(ends), size)) for ends in (ds, fields))
        theta *= rng.choice([-1, 1], size)
        if size > 1:
            theta[:9], d[:9] = np.tile([-fields[1], 0, fields[1]], 3), np.repeat([ds[0], 1, ds[1]], 3)
            d[::4] *= not zero
        return Tilts(prior, d, theta)

    batches = [tilts(prior, size) for size in sizes for prior in dict.fromkeys(PRIORS[family])]
    each(subject, batches, lambda batch: _judge(subject, batch))


def _judge(subject: Subject, tilts: Tilts) -> None:
    prior, d, theta = tilts
    observed = subject.ask("tilt", (2, len(d)), prior=sent(prior), d=d, theta=theta)
    expected = np.array(oracle.tilt(prior, d, theta)[1:])
    # Near a tie between two parts, rounding the exponents in single precision moves the answer this far.
    nudge = min(subject.tolerance / 20, 5e-7) * (np.abs(theta) + d)
    rounding = np.abs(np.array(oracle.tilt(prior, d, theta + nudge)[1:]) - expected)
    error = np.abs(observed - expected)
    wrong = error > allowance(subject, expected) + rounding
    if wrong.any():
        negative = wrong[1] & (observed[1] < 0)
        shown = np.array([0 * negative, negative]) if negative.any() else wrong
        plainness = np.abs(np.log(d + 1e-12)) + np.log1p(np.abs(theta))
        row, i = np.unravel_index(np.where(shown, plainness, np.inf).argmin(), wrong.shape)
        what = f"the {('mean', 'variance')[row]} (wrong in {wrong.any(axis=0).sum()} of {len(d)} tilts)"
        problem = Tilts(prior, d[[i]], theta[[i]])
        refute(what, observed[row, i], expected[row, i], problem, _cause(tilts, observed, expected, negative.sum()))
    record_accuracy(subject, float((error / np.maximum(1, np.abs(expected))).max()))


def _cause(tilts: Tilts, observed: np.ndarray, expected: np.ndarray, negative: int) -> str:
    if negative:
        return f"{negative} negative variances, down to {observed[1].min():.3g}: a closed form cancels"
    (prior, d, theta), (mean, variance) = tilts, expected
    patterns = {
        "the second answer is the standard deviation": (mean, np.sqrt(variance)),
        "the second answer is the second moment": (mean, variance + mean**2),
        "the two answers are swapped": (variance, mean),
        "d is ignored": oracle.tilt(prior, 0, theta)[1:],
        "the exponent has d z^2 in place of d z^2 / 2": oracle.tilt(prior, 2 * d, theta)[1:],
        "theta has the wrong sign": oracle.tilt(prior, d, -theta)[1:],
    }
    return next((cause for cause, answer in patterns.items() if np.allclose(observed, answer, 1e-4, 1e-6)), "")
