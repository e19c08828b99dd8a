"""The constants that the paper leaves hidden. docs/constants.md derives them."""

import math

from lowsnr.properties.strategies import Case

K = 4 / (3 * math.sqrt(3))
"""The largest third central moment of a law on [-1, 1]."""

RESIDUAL = 2e-10
"""Of (2.7) in each coordinate: the solver's tolerance of 1e-10 times |mean| + sd, which is at most 2."""

DERIVATIVE = {1: 1.0, 2: 1.0, 3: K, 4: 2.0}
"""The largest |psi^(r)| over all laws on [-1, 1]."""

DIAGONAL_LIPSCHITZ = {1: 4 / 27, 2: 0.28}
"""Lemma B.3: how fast psi^(a) can change with d."""


def _v(case: Case) -> float:
    """The constant V of docs/constants.md."""
    return 1 + 2 * case.rho + 2 * K * case.alpha


def local_fields(case: Case) -> float:
    """Lemma C.1: a bound on E sum (m_i - s_i)^4."""
    return 3 * _v(case) * (_v(case) + 1) * case.p * case.alpha**2 / (1 - case.rho) ** 4


def second_moment(case: Case) -> float:
    """Proposition 2.3: a bound on E[q'(beta - u)]^2."""
    return (math.sqrt(_v(case)) + K / 2 * math.sqrt(local_fields(case))) ** 2 / (1 - case.rho) ** 2


def centring(case: Case) -> float:
    """Proposition 2.4: a bound on |delta - q'u|."""
    return K / 2 * _v(case) * math.sqrt(case.p) * case.alpha / (1 - case.rho) ** 3


def solver_error(case: Case) -> float:
    """How far the computed u can be from the true one: (2.7) contracts by rho, so its residual bounds that."""
    return RESIDUAL * math.sqrt(case.p) / (1 - case.rho)
