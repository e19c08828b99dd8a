"""The white-noise design: Example 2.3 and Lemmas A.7 to A.10. Parts (a) to (c) of Lemma A.9 are in properties/."""

from functools import cache

import numpy as np
import pytest
from numpy.polynomial import Chebyshev

from lowsnr.asymptotics.lemma_ratios import SKEWED, UNIFORM, Sides, assert_ratio_bounded
from lowsnr.harness.claims import claim, current, stable_seed
from lowsnr.reference import designs, diagnose
from lowsnr.reference.constants import smoothed

# The law of the entries, and the power a in n = p^a.
REGIMES = {
    "gaussian": ("gaussian", 1.6),  # Just inside p << n^(2/3), where the term p^3 / n^2 leads.
    "rademacher": ("rademacher", 1.0),  # The edge of what Lemmas A.7 and A.8 allow.
    "more-rows": ("gaussian", 1.9),  # What should vanish then falls fast enough for a constant to be refuted.
}
SIZES = [12, 48, 192, 768]
COLUMNS = 2048  # Over all the designs of one size. A norm's relative spread falls as p grows, so fewer are needed.
LEAST_DESIGNS = 3  # With two, Student's t is too wide to decide.
LEAST_REPLICATES = 128  # Of Lemma A.10's left side.
PATTERNS = 8  # Of signs, averaged in one such replicate.
regimes = pytest.mark.parametrize("entries", ["gaussian", "rademacher"])


def rows(entries, p):
    return round(p ** REGIMES[entries][1])


def setting(entries, **more):
    law, power = REGIMES[entries]
    return {"design": "white-noise", "entries": law, "n": f"p^{power}", "sigma2": 1, **more}


@cache
def drawn(seed, full, entries, p):
    """Independent designs, more of them where they are cheap and vary most. The checks share them."""
    rng = np.random.default_rng(stable_seed(seed, "white noise", entries, p))
    count = max(COLUMNS // p, LEAST_DESIGNS) * (4 if full else 1)
    draws = [designs.white_noise(p, rows(entries, p), entries=REGIMES[entries][0], rng=rng) for _ in range(count)]
    return [design.problem(UNIFORM, np.zeros(p)) for design in draws]


@cache
def diagnosed(seed, full, entries, p):
    return [diagnose(problem, designs.flat(p)) for problem in drawn(seed, full, entries, p)]


def assert_order(entries, term, order, vanishing=False):
    """term(diagnosis) has a mean of at most a constant times order(p, n), and so is O_P of it."""

    def sides(p):
        diagnoses = diagnosed(current().seed, current().full, entries, p)
        return Sides([term(found) for found in diagnoses], order(p, rows(entries, p)), setting=setting(entries))

    assert_ratio_bounded(sides, SIZES, vanishing)


@claim("lemma-A.7")
@regimes
def test_spectral_norm(entries):
    """|A|_2 = O_P(sqrt(p / n))."""
    assert_order(entries, lambda found: found.norm2, lambda p, n: np.sqrt(p / n))


@claim("lemma-A.7")
@regimes
def test_four_norm(entries):
    """|A|_4 = O_P(p^(3/4) / sqrt(n)), judged by its upper bound sqrt(|A|_2 |A|_inf)."""
    assert_order(entries, lambda found: found.norm4[1], lambda p, n: p**0.75 / np.sqrt(n))


@claim("lemma-A.7", role="control")
def test_row_sums_are_as_small():
    """|A|_inf is as small as |A|_2, of order sqrt(p / n)."""
    assert_order("gaussian", lambda found: found.norm_inf, lambda p, n: np.sqrt(p / n))


@claim("lemma-A.8")
@regimes
def test_largest_row(entries):
    """alpha_p = O_P(p / n)."""
    assert_order(entries, lambda found: found.alpha, lambda p, n: p / n)


ASSUMPTIONS = {
    "high-temperature": lambda found: found.norm4[1] ** 2,
    "strong-mean-field": lambda found: found.mean_field_strength,
    "homogeneity": lambda found: found.homogeneity + found.p * (found.d0 - 1) ** 2,
}


@claim("example-2.3")
@pytest.mark.parametrize("assumption", ASSUMPTIONS)
@pytest.mark.parametrize("entries", ["gaussian", "more-rows"])
def test_white_noise_meets_the_assumptions(assumption, entries):
    """|A|_4^2, sqrt(p) alpha_p and sum (d_i - d0)^2 are O_P(p^(3/2) / n), so all vanish when p << n^(2/3)."""
    assert_order(entries, ASSUMPTIONS[assumption], lambda p, n: p**1.5 / n, vanishing=True)


@claim("example-2.3", role="control")
def test_a_constant_vanishes():
    """sum (d_i - d0)^2, times n / p, vanishes as well, although it tends to 2."""

    def scaled(found):
        return ASSUMPTIONS["homogeneity"](found) * rows("more-rows", found.p) / found.p

    assert_order("more-rows", scaled, lambda p, n: p**1.5 / n, vanishing=True)


@claim("lemma-A.9d")
@regimes
def test_interference_passed_twice(entries):
    """sum_i (A (v F))_i^4 = O_P(p^6 / n^4) if |beta*|^2 = O(p).

    With v = 1, the order is attained when one coefficient, each in turn, holds all of |beta*|^2 = p.
    """

    def sides(p):
        couplings = [problem.coupling(np.eye(p)) for problem in drawn(current().seed, current().full, entries, p)]
        return Sides(
            [p**2 * np.median(np.sum(((A @ A) ** 2) ** 2, axis=1)) for A in couplings],
            p**6 / rows(entries, p) ** 4,
            setting=setting(entries),
        )

    assert_ratio_bounded(sides, SIZES)


def lemma_a10(phi, p, entries="gaussian", **chosen):
    """For beta* = 1 and a flat gamma, so that the second-order terms add up.

    Changing the signs of columns keeps a design's law, so one design gives many values of F = A beta*. Each
    replicate has its own design at the smallest p; at large p they share, as designs then hardly differ.
    """
    rng, n = current().rng(p), rows(entries, p)
    problems = drawn(current().seed, current().full, entries, p)
    signs = rng.choice([-1.0, 1.0], (len(problems), PATTERNS * max(LEAST_REPLICATES // len(problems), 1), p))
    f = signs * [problem.coupling(rows) for problem, rows in zip(problems, signs, strict=True)]
    squares = np.sum(phi(1 - f) - phi(1.0), axis=-1) ** 2 / p
    return Sides(squares.reshape(-1, PATTERNS).mean(axis=1), p / n + p**3 / n**2, setting=setting(entries, **chosen))


@claim("lemma-A.10")
@pytest.mark.parametrize("phase", [0, np.pi / 2], ids=["curved", "steep"])
def test_interference_averages_out(phase):
    """(A.14): removing F from sum gamma_j Phi(d0 beta*_j - F_j) costs a second moment of order p / n + p^3 / n^2."""
    assert_ratio_bounded(lambda p: lemma_a10(lambda x: np.cos(x - 1 + phase), p, phase=phase), SIZES)


@claim("lemma-A.10")
@pytest.mark.parametrize("a", [1, 2])
def test_interference_averages_out_of_the_tilts(a):
    """(A.15): removing F from sums of phi_1 or phi_2 costs p / n + p^3 / n^2, which vanishes if p << n^(2/3)."""
    phi = Chebyshev.interpolate(lambda m: smoothed(SKEWED, 1, m, 1)[a - 1], 30, [-3, 5])
    assert_ratio_bounded(lambda p: lemma_a10(phi, p, "more-rows", prior=SKEWED, derivative=a), SIZES, vanishing=True)
