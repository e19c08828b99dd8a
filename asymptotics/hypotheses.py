"""The hypotheses of the paper's statements that a setting can break."""

from collections.abc import Iterable
from enum import Enum


class Hypothesis(Enum):
    """Each value is how results word its failure."""

    BOUNDED_PRIOR = "the prior is unbounded"
    HIGH_TEMPERATURE = "high temperature fails"
    ENOUGH_ROWS = "p is not well below n^(2/3)"
    DELOCALISED = "q is localised"
    EIGENVECTOR = "q is no eigenvector"
    SYMMETRIC_PRIOR = "the prior is not symmetric"
    SYMMETRIC_TRUTH = "the true law is not symmetric"


Hypotheses = frozenset[Hypothesis]

ON_THE_MODEL = frozenset({Hypothesis.BOUNDED_PRIOR, Hypothesis.HIGH_TEMPERATURE, Hypothesis.ENOUGH_ROWS})
ON_THE_DIRECTION = frozenset({Hypothesis.DELOCALISED, Hypothesis.EIGENVECTOR})
SYMMETRY = frozenset({Hypothesis.SYMMETRIC_PRIOR, Hypothesis.SYMMETRIC_TRUTH})


def worded(broken: Iterable[Hypothesis]) -> list[str]:
    """The failures as text, always in one order."""
    return [hypothesis.value for hypothesis in sorted(broken, key=list(Hypothesis).index)]
