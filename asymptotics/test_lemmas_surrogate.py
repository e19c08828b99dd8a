"""Lemmas A.4 to A.6, which replace the dependent fields c by the independent c* of Definition A.2."""

from typing import NamedTuple

import numpy as np
import pytest

from lowsnr.asymptotics.lemma_ratios import SKEWED, SPINS, UNIFORM, Sides, assert_ratio_bounded, of_blocks, sizes
from lowsnr.asymptotics.terms import upsilon_of
from lowsnr.harness.claims import claim, current
from lowsnr.harness.implementation import current_implementation
from lowsnr.harness.oracles import ACCURACY, Blocks
from lowsnr.reference import designs

WIDE = [10**k for k in range(2, 7)]
HUGE = [10**k for k in range(6, 11)]


def flat(x):
    return np.full(len(x.counts), x.p**-0.5)


def weighted_e1(x):
    """E_1 as erratum M3 corrects it."""
    return x.total((x.d - x.d0) ** 2 * (1 + x.beta**2))


def one_large_coefficient(p, size):
    """A coefficient of p^(1/4), as sum beta*^4 = O(p) allows, on a column whose d is off by p^(-1/4).

    A second coefficient cancels its pull on c*_1, and the other coordinates are null. gamma is e_1.
    """
    large = p**0.25
    coupling = np.array([[0, 0.5, 0], [0.5, 0, 0], [0, 0, 0]])
    x = Blocks(
        SPINS, 1, np.array([1, 1, p - 2]), coupling, np.array([1 + 1 / large, 1, 1]), large * np.array([1, 2, 0])
    )
    return Sides(abs(x.mean(1) - x.surrogate.phi1)[0], np.sqrt(size(x)), ACCURACY, of_blocks(x))


@claim("lemma-A.4", role="erratum", erratum="M3")
def test_printed_mean_bound():
    """As printed: the means in (A.10) differ by at most a constant times |gamma| sqrt(E_1), for any beta*."""
    assert_ratio_bounded(lambda p: one_large_coefficient(p, lambda x: x.e1), WIDE)


@claim("lemma-A.4", erratum="M3")
def test_mean_bound():
    """The means in (A.10) differ by at most a constant times |gamma| (sum (d_j - d0)^2 (1 + beta*_j^2))^(1/2)."""
    assert_ratio_bounded(lambda p: one_large_coefficient(p, weighted_e1), WIDE)


def second_moments(p, a):
    """A = 0, E_1 = 1, beta* = 1 and U = 0: the surrogate mean is of order sqrt(p), and so is the cross term."""
    x = Blocks.equicorrelated(SPINS, p, 0, [1], excess=p**-0.5)
    surrogate = x.total(flat(x) * x.surrogate[a - 1])
    return Sides(abs(x.square(a, flat(x)) - surrogate**2), x.e1 + x.gram_norm, p * ACCURACY, of_blocks(x, derivative=a))


@claim("lemma-A.4a", role="erratum", erratum="F5")
def test_printed_second_moment_of_the_means():
    """As printed: E[sum gamma_j psi_j'(c_j)]^2 is within a constant times |gamma|^2 (E_1 + |Sigma|) of its
    surrogate.
    """
    assert_ratio_bounded(lambda p: second_moments(p, 1), WIDE)


@claim("lemma-A.4b", role="erratum", erratum="F5")
def test_printed_second_moment_of_the_variances():
    """As printed: for any U, E[sum gamma_j (psi_j''(c_j) - U)]^2 is within a constant times |gamma|^2 (E_1 +
    |Sigma|) of its surrogate.
    """
    assert_ratio_bounded(lambda p: second_moments(p, 2), WIDE)


class Terms(NamedTuple):
    upsilon: np.ndarray
    r1: np.ndarray
    r3: np.ndarray
    r4: np.ndarray


def simulated(x, q, draws):
    """upsilon_p, R_1p, R_3p and R_4p over fresh data, for equicorrelated blocks."""
    p, repeats = round(x.p), x.counts.astype(int)
    design = designs.planted(p, x.coupling[0, 0] * (p - 1), x.d[0])
    fields = design.field(np.repeat(x.beta, repeats), current().rng(p).standard_normal((draws, p)))
    couple = design.problem(x.prior, np.zeros(p)).coupling
    q = np.repeat(q, repeats)
    tilt = current_implementation().tilt(x.prior, x.d[0], fields)
    upsilon = upsilon_of(tilt, q)
    t = couple(tilt.mean)
    uneven = q * (tilt.variance - upsilon[:, None])
    r1 = np.sum(couple(uneven) ** 2, axis=1)
    return Terms(upsilon, r1, np.sum((t * t) ** 2, axis=1), np.abs(np.vecdot(uneven, t)))


def lemma_a5a(x, e1, draws):
    right = x.p * x.alpha**2 * (e1**2 + x.gram_norm**2) + x.total(x.couple(x.surrogate.phi1) ** 4)
    return Sides(simulated(x, flat(x), draws).r3, right, setting=of_blocks(x, draws=draws))


def cancelling(p):
    """beta* = p^(1/4) along an eigenvector that all but cancels it, so c* is centred and c is not."""
    return Blocks.equicorrelated(SPINS, p, 0.5, [p**0.25], d0=0.5, excess=p**-0.5)


R3_FAMILIES = {
    "noise": (lambda p: Blocks.equicorrelated(SPINS, p, -0.5, [0]), 16, 2000),
    "signal": (lambda p: Blocks.equicorrelated(SKEWED, p, -0.5, [1], excess=p**-0.5), 256, 16),
    "large-coefficients": (cancelling, 256, 64),
}


@claim("lemma-A.5a", erratum="M3")
@pytest.mark.parametrize("family", R3_FAMILIES)
def test_mean_of_r3(family):
    """E R_3p is at most a constant times its printed bound, once E_1 is sum (d_j - d0)^2 (1 + beta*_j^2)."""
    blocks, smallest, draws = R3_FAMILIES[family]
    assert_ratio_bounded(lambda p: lemma_a5a(blocks(p), weighted_e1(blocks(p)), draws), sizes(smallest))


@claim("lemma-A.5a", role="erratum", erratum="M3")
def test_printed_mean_of_r3():
    """As printed: E R_3p is at most a constant times p alpha_p^2 (E_1^2 + |Sigma|^2) plus its surrogate, for
    any beta*.
    """
    assert_ratio_bounded(lambda p: lemma_a5a(cancelling(p), cancelling(p).e1, 64), sizes(256))


def lemma_a5b(x, q, draws):
    """With U the mean of upsilon_p under the surrogate."""
    upsilon, r1, r3, r4 = simulated(x, q, draws)
    u = x.total(q**2 * x.surrogate.phi2)
    t, uneven = x.couple(x.surrogate.phi1), q * (x.surrogate.phi2 - u)
    right = x.total(uneven * t) ** 2 + x.alpha**2 * (1 + x.e1) * (x.total(x.beta**2) + x.p)
    right += x.gram_norm * np.mean(r1 + np.sqrt(r3))
    right += x.e1 * (x.total((q * t) ** 2) + x.total(x.couple(uneven) ** 2) + x.alpha)
    right += np.mean((upsilon - u) ** 2) * (x.total(q * t) ** 2 + x.e1 + x.gram_norm)
    return Sides(r4, np.sqrt(right), setting=of_blocks(x, q=q, draws=draws))


R4_FAMILIES = {"noise": ([0, 0], 16, 400), "signal": ([0, 3], 1024, 16)}


@claim("lemma-A.5b")
@pytest.mark.parametrize("family", R4_FAMILIES)
def test_mean_of_r4(family):
    """For bounded beta*, E R_4p is at most a constant times the root of the printed right side."""
    beta, smallest, draws = R4_FAMILIES[family]

    def sides(p):
        x = Blocks.equicorrelated(SKEWED, p, 0.5, beta, excess=p**-0.5)
        return lemma_a5b(x, flat(x) * [1, -1], draws)

    assert_ratio_bounded(sides, sizes(smallest))


def lemma_a6(x):
    q = flat(x)
    _, phi2, variance = x.surrogate
    varsigma2 = x.total(q**2 * variance) - x.total(q * phi2 * x.couple(q * phi2))
    root, square, fourth = np.sqrt(x.e1), x.total(x.beta**2), x.total(x.beta**4)
    local = root + np.sqrt(x.total(((x.d - x.d0) * x.beta) ** 2))
    local += x.alpha * ((1 + root) * np.sqrt(square) + (1 + x.e1) * np.sqrt(fourth))
    right = q.max() * local + x.alpha * (1 + root + x.e1 + x.alpha * square)
    return Sides(abs(x.variance(1, q) - varsigma2), right, ACCURACY, of_blocks(x))


VARIANCE_FAMILIES = {
    "coupling": (lambda p: Blocks.equicorrelated(SKEWED, p, -0.9, [0]), WIDE),
    "uneven-columns": (lambda p: Blocks.equicorrelated(UNIFORM, p, 0.5, [0], excess=p**-0.5), WIDE),
    # Up to p = 10^5 the right side is mostly terms of order 1 / p, and the ratio is still rising to its limit.
    "signal": (lambda p: Blocks.equicorrelated(SPINS, p, -3, [1, -2], excess=p**-0.5), HUGE),
}


@claim("lemma-A.6", erratum="M4")
@pytest.mark.parametrize("family", VARIANCE_FAMILIES)
def test_variance_of_the_explicit_centring(family):
    """If |A| is bounded, |Var(q'Psi'(c)) - varsigma_p^2| is at most a constant times the printed right side."""
    blocks, ps = VARIANCE_FAMILIES[family]
    assert_ratio_bounded(lambda p: lemma_a6(blocks(p)), ps)


@claim("lemma-A.6", role="erratum", erratum="M4")
def test_printed_variance_of_the_explicit_centring():
    """As printed: under Assumption 2.3 alone, |Var(q'Psi'(c)) - varsigma_p^2| obeys the lemma's bound.

    Here |A| = p^(1/4) / 2, while alpha_p = p^(-1/2) / 4.
    """
    assert_ratio_bounded(lambda p: lemma_a6(Blocks.equicorrelated(SPINS, p, -(p**0.25) / 2, [0], excess=p**-0.5)), HUGE)
