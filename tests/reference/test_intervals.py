import math

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import stats
from support import PRIORS, spiked

from lowsnr.reference import LowRank, NotConverged, Prior, Problem, credible_interval, designs, mean_field, projection
from lowsnr.reference.response import linear_response


def tail_error(law, interval):
    """How far either tail is from what the level asks, with an atom at an end counted on the kinder side."""
    tail = (1 - interval.level) / 2
    outside = law.cdf(interval.low, strict=True), 1 - law.cdf(interval.high)
    reaching = law.cdf(interval.low), 1 - law.cdf(interval.high, strict=True)
    return max(max(outside) - tail, tail - min(reaching), 0)


def densified(problem):
    return Problem.from_statistics(np.asarray(problem.gram), problem.field, problem.prior)


@st.composite
def low_rank_cases(draw, sizes, names):
    p, rng = draw(st.sampled_from(sizes)), np.random.default_rng(draw(st.integers(0, 999)))
    d0, prior = draw(st.sampled_from([0.3, 1, 4])), PRIORS[draw(st.sampled_from(names))]
    vector = rng.uniform(0.5, 1.5, p)
    gram = LowRank(d0 * rng.uniform(1, 1.5, p), vector / np.linalg.norm(vector), [d0 * draw(st.floats(-2, 0.9))])
    field = math.sqrt(d0) * (draw(st.floats(-2, 2)) + draw(st.floats(0, 2)) * rng.normal(size=p))
    q = draw(
        st.sampled_from(
            [np.ones(p), rng.integers(1, 4, p) * rng.choice([-1, 1], p), np.r_[p**0.5 // 3, np.ones(p - 1)]]
        )
    )
    return Problem.from_statistics(gram, field, prior), q, draw(st.sampled_from([0.5, 0.9, 0.95, 0.99]))


@settings(max_examples=120, deadline=None, derandomize=True)
@given(low_rank_cases([80, 300, 2000], ["uniform", "ising", "atoms", "truncated", "half-normal", "normal"]))
def test_linear_response_is_within_its_stated_error(case):
    problem, q, level = case
    z = stats.norm.isf((1 - level) / 2)
    mean, sd, error = np.ravel(linear_response(problem, q[None] * 1.0, z))
    assume(error < 0.02)
    law = projection(problem, q, 1e-8)
    assert np.abs(law.cdf([mean - z * sd, mean + z * sd]) - stats.norm.cdf([-z, z])).max() <= error + law.error


@settings(max_examples=40, deadline=None, derandomize=True)
@given(low_rank_cases([2, 6, 24, 100], ["uniform", "ising", "atoms", "truncated", "half-normal"]), st.booleans())
def test_default_has_the_right_tails(case, dense):
    problem, q, level = case
    assume(problem.temperature < 0.9)
    law, interval = projection(problem, q, 1e-5), credible_interval(densified(problem) if dense else problem, q, level)
    assert tail_error(law, interval) <= interval.error + law.error
    assert interval.error <= min(0.005, (1 - level) / 10 + 1e-12)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(1, 12), st.floats(0, 3), st.sampled_from([0.05, 0.5]), st.booleans())
def test_sampler_route_has_the_right_tails_on_correlated_designs(seed, n, common, weight, single):
    rng = np.random.default_rng(seed)
    X, prior = rng.normal(size=(n, 7)) + common * rng.normal(size=(n, 1)), spiked(Prior.normal(0.5, 1), weight)
    problem, q = Problem.from_data(X, X[:, 0] + rng.normal(size=n), prior), 0 if single else rng.normal(size=7)
    interval = credible_interval(problem, q, 0.9, "sampler")
    assert tail_error(projection(problem, q), interval) <= interval.error + 1e-9 <= 0.005


def test_default_takes_the_cheapest_accurate_route():
    prior, p = PRIORS["truncated"], 300
    white = designs.white_noise(p, 50 * p, rng=0).simulate(prior, np.zeros(p), 1)
    assert credible_interval(white, np.ones(p)).method == "linear response"
    assert credible_interval(white, 0).method == "sampler"
    assert credible_interval(designs.anova(p).simulate(prior, np.zeros(p), 1), 0).method == "exact"
    both = credible_interval(white, np.column_stack([np.ones(p), np.eye(p)[0]]))
    assert both.method == "linear response + sampler"
    for k, q in enumerate([np.ones(p), 0]):
        one = credible_interval(white, q)
        assert (both.low[k], both.high[k], both.error[k]) == pytest.approx((one.low, one.high, one.error))


def test_the_papers_formula_is_wrong_where_the_default_is_right():
    p, q = 400, np.r_[np.ones(200), np.zeros(200)]
    problem = designs.planted(p, -6, d0=3).simulate(Prior.uniform(0, 2), np.full(p, 0.2), 0)
    law = projection(problem, q)
    assert (
        tail_error(law, credible_interval(problem, q))
        < 0.005
        < tail_error(law, credible_interval(problem, q, method="clt"))
    )


def test_formulas_are_those_of_section_4():
    problem, q = designs.anova(8).simulate(PRIORS["ising"], np.ones(8), 0), designs.contrast(8)
    upsilon, centre = np.mean(np.cosh(problem.field) ** -2), q @ mean_field(problem).mean
    for method, variance in ("clt", upsilon / (1 - 0.5 * upsilon)), ("naive", upsilon):
        found = credible_interval(problem, 3 * q, 0.8, method)
        assert (found.low, found.high) == pytest.approx(stats.norm.interval(0.8, 3 * centre, 3 * math.sqrt(variance)))
        assert (found.method, found.level, math.isnan(found.error)) == (method, 0.8, True)
    with pytest.raises(ValueError, match="lambda_p upsilon_p < 1"):
        credible_interval(designs.planted(8, 2, 2).problem(PRIORS["ising"], np.zeros(8)), np.ones(8), method="clt")


@pytest.mark.parametrize("method", ["exact", "sampler"])
def test_an_atom_at_an_end_is_inside(method):
    spike = Problem.from_statistics(np.eye(2), [0, 2.5], spiked(Prior.normal(), 0.01))
    found = credible_interval(spike, np.eye(2), method=method)
    assert (list(found.low), found.high[0]) == ([0, 0], 0)
    assert found.high[1] > 0
    tenths = Problem.from_statistics(np.eye(3), np.zeros(3), Prior.discrete([0.1, 0.7]))
    found, q = credible_interval(tenths, [0.1, 0.2, 0.3], method=method), np.array([0.1, 0.2, 0.3])
    for order in (q, q[::-1]):
        assert 0 < sum(order * 0.1) - found.low < 1e-13
        assert 0 < found.high - sum(order * 0.7) < 1e-13


@pytest.mark.parametrize("scale", [1e-140, -3, 1e140])
def test_interval_scales_with_q(scale):
    problem = Problem.from_statistics([[2, 1], [1, 2]], [1, -1], PRIORS["spike-normal"])
    one, scaled = (credible_interval(problem, np.array([1, 2]) * factor) for factor in (1, scale))
    assert sorted([scaled.low / scale, scaled.high / scale]) == pytest.approx([one.low, one.high])


def test_separate_modes_raise(monkeypatch):
    monkeypatch.setattr("lowsnr.reference.sampler.MAX_UPDATES", 1e7)
    problem = densified(designs.planted(60, 2.5, 3).problem(PRIORS["ising"], np.zeros(60)))
    with pytest.raises(NotConverged, match="disagree"):
        credible_interval(problem, np.ones(60))
    with pytest.raises(NotConverged, match="no exact law"):
        credible_interval(problem, np.ones(60), method="exact")
