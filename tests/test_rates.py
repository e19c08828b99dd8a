import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lowsnr.harness.rates import MARGIN, judge_rate

SIZES = np.array([16, 64, 256, 1024])
NONE = np.zeros(4)


@settings(derandomize=True, deadline=None)
@given(st.floats(-2, 1), st.floats(-1, 0), st.floats(1e-9, 1e3))
def test_an_exact_power_law_is_judged_by_its_exponent(slope, stated, constant):
    rate = judge_rate(SIZES, constant * SIZES**slope, NONE, SIZES**stated)
    assert (rate.evidence["slope"], rate.evidence["stated_slope"]) == pytest.approx((slope, stated), abs=1e-9)
    if abs(slope - stated - MARGIN) > 1e-9:
        assert rate.verdict == ("holds" if slope - stated < MARGIN else "refuted")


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
    assert judge_rate(SIZES, NONE, NONE + 1e-15, bound).verdict == "inconclusive"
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
