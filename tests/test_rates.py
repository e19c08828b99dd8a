import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lowsnr.harness.rates import MARGIN, Doubt, judge_rate

SIZES = np.array([16, 64, 256, 1024])
NONE = np.zeros(4)


@settings(derandomize=True, deadline=None)
@given(st.floats(-2, 1), st.floats(-1, -MARGIN), st.floats(0.1, 1e3))
def test_an_exact_power_law_is_judged_by_its_exponent(slope, stated, constant):
    """The constants keep every distance above rounding level, where no slope is given."""
    rate = judge_rate(SIZES, constant * SIZES**slope, NONE, SIZES**stated)
    assert (rate.evidence["slope"], rate.evidence["stated_slope"]) == pytest.approx((slope, stated), abs=1e-9)
    if abs(slope - stated - MARGIN) > 1e-9:
        assert rate.verdict == ("holds" if slope - stated < MARGIN else "refuted")


@pytest.mark.parametrize(
    "bound", [NONE + 0.3, SIZES**0.5 / 8, SIZES**-0.5 + SIZES**0.5 / 300], ids=["level", "rising", "turning up"]
)
def test_nothing_holds_under_a_bound_that_does_not_fall(bound):
    for distances in (bound / 10, 1 / SIZES, NONE):
        rate = judge_rate(SIZES, distances, NONE, bound)
        assert (rate.verdict, rate.doubt) == ("inconclusive", Doubt.BOUND_DOES_NOT_FALL)
    assert not judge_rate(SIZES, bound / 10, NONE, bound).open
    assert judge_rate(SIZES, bound * SIZES**0.3, NONE, bound).verdict == "refuted"
    assert judge_rate(SIZES, bound / 10, NONE, bound, vanishing=False).verdict == "holds"


def test_a_level_distance_does_not_hold_under_a_bound_that_falls_by_less_than_the_margin():
    assert judge_rate(SIZES, SIZES**0.01, NONE, SIZES**-0.1).doubt is Doubt.DISTANCE_MAY_NOT_FALL
    assert judge_rate(SIZES, SIZES**-0.1, NONE, SIZES**-0.1).verdict == "holds"


def test_a_distance_at_rounding_level_is_exact_and_has_no_slope():
    noise, bound = 1e-10 * SIZES**0.5, SIZES**-0.5
    for distances in (noise, NONE):
        rate = judge_rate(SIZES, distances, NONE + 1e-15, bound)
        assert (rate.verdict, rate.evidence["exact"]) == ("holds", True)
        assert "slope" not in rate.evidence and "slope" not in rate.evidence["key"]
    assert judge_rate(SIZES, noise, NONE, bound, sharp=True).verdict == "refuted"
    assert judge_rate(SIZES, noise, NONE + 1, bound).verdict == "inconclusive"
    assert judge_rate(SIZES, [5e-9, *noise[1:] * 9], NONE, bound).verdict == "inconclusive"


def test_a_small_distance_that_is_no_rounding_error_is_still_refuted():
    assert judge_rate(SIZES, NONE + 1e-7, NONE, SIZES**-0.5).verdict == "refuted"
    assert judge_rate(SIZES, NONE + 1e-12, NONE, 1e-12 * SIZES**-0.5).verdict == "refuted"


@pytest.mark.parametrize(
    ("slope", "error", "verdict"),
    [(-0.5, 0, "holds"), (-1, 0, "refuted"), (0, 0, "refuted"), (-0.6, 0.2, "inconclusive")],
)
def test_a_sharp_rate_is_bounded_on_both_sides(slope, error, verdict):
    assert (
        judge_rate(SIZES, SIZES ** float(slope), error * SIZES ** float(slope), SIZES**-0.5, sharp=True).verdict
        == verdict
    )


def test_a_distance_under_its_error_is_only_an_upper_bound():
    floor, bound = np.full(4, 1e-3), SIZES**-0.5
    assert judge_rate(SIZES, floor, 2 * floor, bound).verdict == "inconclusive"
    assert judge_rate(SIZES, [0.3, 0.05, 0, 0], floor, bound).verdict == "holds"
    assert judge_rate(SIZES, [0, 0, 0.3, 0.3], floor, bound).verdict == "refuted"


@pytest.mark.parametrize("sizes", [[16, 128, 1024], [16, 32, 64, 512], [16, 16, 1024, 1024], [16]])
def test_too_few_sizes_never_decide(sizes):
    rate = judge_rate(sizes, np.power(sizes, -1.0), np.zeros(len(sizes)), np.power(sizes, -0.5))
    assert (rate.verdict, rate.reason) == ("inconclusive", "a rate needs 4 sizes over a 64-fold range")


@pytest.mark.parametrize("replicates", [4, 32])
def test_the_interval_covers_the_slope_for_noisy_distances(replicates):
    """Half-normal distances are the noisiest that the experiments give. Each end should miss 1 time in 1,000."""
    rng = np.random.default_rng(0)
    rates = [judge_rate(SIZES, np.abs(rng.normal(size=(4, replicates))), NONE, NONE + 1) for _ in range(1500)]
    assert sum(not rate.low <= 0 <= rate.high for rate in rates) <= 15
    assert np.mean([rate.high - rate.low for rate in rates]) < 3 / replicates**0.5


def test_nonsense_is_an_error_and_no_verdict():
    with pytest.raises(ValueError, match="finite distances"):
        judge_rate(SIZES, [1, 1, np.nan, 1], NONE, NONE + 1)


def test_a_slope_is_not_fitted_to_distances_under_their_error():
    rate = judge_rate(SIZES, [0.3, 0.05, 1e-5, 1e-9], NONE + 1e-3, SIZES**-0.5)
    assert rate.verdict == "holds" and "slope" not in rate.evidence
    assert rate.evidence["key"].startswith("slope at most -1.")


def test_upper_ends_decide_only_for_a_distance_that_ends_within_its_falling_error():
    bound, errors = SIZES**-0.5, 1 / SIZES
    assert judge_rate(SIZES, errors / 3, errors, bound).verdict == "inconclusive"
    assert judge_rate(SIZES, errors / 3, errors, bound, upper_ends=True).verdict == "holds"
    assert judge_rate(SIZES, NONE + 0.01, errors, bound, upper_ends=True).verdict != "holds"
    assert judge_rate(SIZES, NONE + 0.001, NONE + 0.01, bound, upper_ends=True).verdict == "inconclusive"
