"""The smallest error in a limit that a rate would have caught: the same data are judged against a wrong limit."""

import bisect
from collections.abc import Callable

import numpy as np

ERRORS = np.array([float(f"{error:.2g}") for error in np.geomspace(1e-5, 0.8, 63)])  # Steps of a fifth.
NOTHING = f"not even {ERRORS[-1]:.0%}"
WORDS = {"variance": "{} in the variance", "centre": "{} of an sd in the centre"}

Power = dict[str, float | None]
"""For each kind of error, the least that is caught, or None if none of ERRORS is."""


def least_caught(refuted: Callable[[float], bool]) -> float | None:
    """The least of ERRORS that is refuted with either sign, found by bisection."""
    index = bisect.bisect(range(len(ERRORS)), False, key=lambda k: refuted(ERRORS[k]) and refuted(-ERRORS[k]))
    return float(ERRORS[index]) if index < len(ERRORS) else None


def worded(power: Power) -> str:
    parts = [WORDS[kind].format(f"{100 * error:.2g}%" if error else NOTHING) for kind, error in power.items()]
    return ", ".join(parts)
