"""What one replicate of an experiment returns."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from lowsnr.asymptotics.setting import Setting

ROUNDING = 1e-12  # The error of a distance that comes from quadrature alone.


@dataclass(frozen=True)
class Measurement:
    distance: float
    error: float
    """Numerical and Monte Carlo error of this replicate, apart from the spread between replicates."""
    bound: float
    """The stated rate, without its constant."""
    extras: dict[str, float] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    """How it was measured, where there was a choice."""
    if_wrong: dict[str, Callable[[float], float]] = field(default_factory=dict, compare=False, repr=False)
    """The distance if the limit had an error: a relative one in its "variance", or that many sd in its "centre"."""


Measure = Callable[[Setting, np.random.Generator], Measurement]
