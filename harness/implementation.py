"""The one door to the code under test: a solver, a tilt, limits, draws and intervals, with named results.

A check asks for the fixture `implementation`, which also works beside Hypothesis's `given`:

    @claim("lemma-2.1")
    @given(case=cases())
    def test_solves_the_equation(implementation, case):
        fit = implementation.mean_field(case.problem)
        assert_close(fit.mean, ..., implementation.tolerance)

Code with no fixture, such as an experiment, calls `current_implementation()`. It is the running check's, or the one
set by `using`, or else the reference. Cache nothing across checks without the implementation in the key.

The reference runs in this process. Other people's code is an `outside.Outside`, which raises `Declined` for what it
cannot be asked. The check is then skipped with that reason, as is a check of the paper that never calls it.
Exact laws are oracles, and do not come through this door.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from lowsnr import reference
from lowsnr.harness.claims import Declined
from lowsnr.harness.contract import METHODS, MULTIMODAL, Message
from lowsnr.harness.declaration import Declaration
from lowsnr.reference import Limits, Prior, Problem
from lowsnr.reference.numerics.inputs import Array


@dataclass(frozen=True, eq=False)
class Regression:
    """y = X beta + N(0, sigma2 I). Pass it in place of a `Problem` when the implementation must see this X and y."""

    X: Array
    y: Array
    sigma2: float
    prior: Prior

    @cached_property
    def problem(self) -> Problem:
        return Problem.from_data(self.X, self.y, self.prior, self.sigma2)

    @cached_property
    def sent(self) -> Message:
        """As the wire has it."""
        return {"X": self.X, "y": self.y, "sigma2": float(self.sigma2), "prior": self.prior.parameters()}


class Tilt(Protocol):
    """Definition 2.1. Arrays have the broadcast shape of d and theta."""

    @property
    def mean(self) -> Array: ...

    @property
    def variance(self) -> Array: ...

    @property
    def log_normalizer(self) -> Array:
        """psi(theta). Outside code does not report it, so asking for it skips the check."""


class Solution(Protocol):
    """A solution of (2.7). Arrays have the shape of the problem's field, with a column for each response.

    Outside code reports the mean alone. The rest are then those of the tilts at theta = c + A mean.
    """

    @property
    def mean(self) -> Array: ...

    @property
    def theta(self) -> Array: ...

    @property
    def variance(self) -> Array: ...

    @property
    def elbo(self) -> float | Array: ...


class Ends(NamedTuple):
    low: float
    high: float


class Implementation(ABC):
    @property
    @abstractmethod
    def declared(self) -> Declaration:
        """Its name, methods, families of priors, tolerance, regime and version."""

    @property
    def name(self) -> str:
        return self.declared.name

    @property
    def tolerance(self) -> float:
        """The accuracy that it claims for deterministic answers, times max(1, |answer|)."""
        return self.declared.tolerance

    @property
    def methods(self) -> Sequence[str]:
        return self.declared.methods

    @property
    def families(self) -> Sequence[str]:
        return self.declared.families

    def oddities(self) -> dict[str, object]:
        """Evidence of what it has done, since the last such call, that is odd but no fault."""
        return {}

    @abstractmethod
    def tilt(self, prior: Prior, d: ArrayLike, theta: ArrayLike) -> Tilt:
        """The prior times exp(theta z - d z^2 / 2). The arguments broadcast."""

    @abstractmethod
    def mean_field(
        self, problem: Problem | Regression, start: ArrayLike | None = None, tolerance: float | None = None
    ) -> Solution:
        """Solves (2.7) for each response. `tolerance` says that less accuracy will do, and may be ignored."""

    @abstractmethod
    def sample(self, problem: Problem | Regression, draws: int, seed: int) -> Array:
        """Posterior draws of shape (draws, p), which may be autocorrelated. The seed is from 0 to 2^31 - 1."""

    @abstractmethod
    def interval(self, problem: Problem | Regression, q: ArrayLike, level: float = 0.95, formula: bool = False) -> Ends:
        """An equal-tailed interval for q'beta. `formula` asks for that of Section 4, where there is a choice."""

    @abstractmethod
    def limits(self, prior: Prior, truth: Prior, d0: float, eigenvalue: float, gamma: float = 1.0) -> Limits:
        """The constants of Theorems 3.4 and 4.1. Outside code reports upsilon, varsigma2 and tau2; the rest follow."""

    def fit(self, data: Message, draws: int, seed: int) -> Any:
        """Its own model of X and y, with draws or summaries, as it returns them."""
        raise Declined("it has no fit method")


class Reference(Implementation):
    """`lowsnr.reference`, called directly."""

    # Its solver stops at a residual of 1e-10, which an ill-conditioned problem magnifies.
    declared = Declaration(
        "lowsnr.reference", tuple(name for name in METHODS if name != "fit"), tolerance=1e-8, regime=MULTIMODAL
    )

    def tilt(self, prior: Prior, d: ArrayLike, theta: ArrayLike) -> Tilt:
        return prior.tilt(d, theta)

    def mean_field(
        self, problem: Problem | Regression, start: ArrayLike | None = None, tolerance: float | None = None
    ) -> Solution:
        if tolerance is None:
            return reference.mean_field(as_problem(problem), start)
        return reference.mean_field(as_problem(problem), start, tolerance)

    def sample(self, problem: Problem | Regression, draws: int, seed: int) -> Array:
        return reference.sample(as_problem(problem), draws, seed)

    def interval(self, problem: Problem | Regression, q: ArrayLike, level: float = 0.95, formula: bool = False) -> Ends:
        found = reference.credible_interval(as_problem(problem), q, level, method="clt" if formula else "auto")
        return Ends(float(np.asarray(found.low).item()), float(np.asarray(found.high).item()))

    def limits(self, prior: Prior, truth: Prior, d0: float, eigenvalue: float, gamma: float = 1.0) -> Limits:
        return reference.limits(prior, truth, d0, eigenvalue, gamma)


def as_problem(problem: Problem | Regression) -> Problem:
    return problem.problem if isinstance(problem, Regression) else problem


REFERENCE = Reference()
_in_use: list[Implementation] = [REFERENCE]


def current_implementation() -> Implementation:
    return _in_use[-1]


@contextmanager
def using(implementation: Implementation) -> Iterator[Implementation]:
    """Makes this the current implementation, within a block."""
    _in_use.append(implementation)
    try:
        yield implementation
    finally:
        _in_use.pop()
