import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import special, stats
from support import PRIORS, effective_size, spiked

from lowsnr.reference import (
    LowRank,
    Prior,
    Problem,
    credible_interval,
    designs,
    mean_field,
    projection,
    sample,
)
from lowsnr.reference.mcmc import estimates, warmup
from lowsnr.reference.numerics.response import linear_response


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
@given(
    low_rank_cases(
        [80, 300, 2000], ["uniform", "ising", "atoms", "truncated", "half-normal", "normal", "spike-uniform"]
    )
)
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


@pytest.mark.parametrize("z", [0.7, 2.9])
def test_linear_response_states_the_documented_error(z):
    """Written out with dense matrices, for a prior of three atoms and a narrow slab."""
    rng, p = np.random.default_rng(0), 150
    prior = Prior.mixture([(0.9, PRIORS["atoms"]), (0.1, Prior.uniform(0, 0.2))])
    problem = designs.white_noise(p, 60 * p, rng=rng).simulate(prior, np.ones(p), rng)
    fit, q, A = mean_field(problem), rng.uniform(1, 2, p), np.diag(problem.d) - np.asarray(problem.gram)
    log_mass, _, k2, k3, k4 = prior.cumulants(problem.d, fit.theta, 4)
    w, inflation = np.linalg.solve(np.eye(p) - A * k2, q), 1 / (1 - np.linalg.eigvalsh(A)[-1])
    sd = math.sqrt(q @ (k2 * w))
    w, local = w / sd, inflation * A**2 @ k2
    bias = abs(w @ (k3 * local)) / 2 + np.linalg.norm(w * k3 * local)
    stretch = w**2 @ (local * (abs(k4) + k3**2 / k2)) / 2
    skew, kurtosis = abs(w**3 @ k3), w**4 @ (abs(k4) + k2**2) + 3 * inflation * abs((w**2 * k3) @ A @ (w**2 * k3))
    hermite = np.maximum(np.abs(special.eval_hermitenorm([2, 3, 5], z)), [1, 2, 6])
    slab = Prior.uniform(0, 0.2).cumulants(problem.d, fit.theta, 2)
    half, blur = q.max() / sd, (q / sd) ** 2 @ (0.1 * np.exp(slab[0] - log_mass) * slab[2])
    terms = 2 * (bias + z * stretch / 2 + hermite @ [skew / 6, kurtosis / 24, skew**2 / 72])
    expected = q @ fit.mean, sd, stats.norm.pdf(z) * (terms + half * math.exp(-(math.pi**2) * blur / half**2 / 2))
    assert np.ravel(linear_response(problem, q[None], z)) == pytest.approx(expected, rel=1e-5)


def test_linear_response_does_not_depend_on_the_units():
    def found(unit):
        gram = LowRank(unit**-2, designs.flat(200), [0.5 * unit**-2])
        problem = Problem.from_statistics(gram, np.full(200, 0.3 / unit), Prior.discrete([-unit, unit]))
        return np.ravel(linear_response(problem, np.ones((1, 200)) / unit, 2.0))

    assert found(7.0) == pytest.approx(found(1.0), rel=1e-6)


def test_linear_response_declines_where_it_cannot_be_trusted():
    def error(design, q, name="uniform"):
        return linear_response(design.problem(PRIORS[name], np.zeros(design.p)), np.array([q], float), 2.0).error[0]

    assert error(designs.sequence(21), np.ones(21)) < np.inf == error(designs.sequence(19), np.ones(19))
    assert error(designs.planted(99, 0.94), np.ones(99), "ising") < np.inf
    assert error(designs.planted(99, 0.96), np.ones(99), "ising") == np.inf
    assert error(designs.white_noise(50, 100, 0.2, rng=0), np.ones(50)) == np.inf


@pytest.mark.parametrize(("level", "allowed"), [(0.5, 0.005), (0.99, 0.001), (0.9999, 1e-4)])
def test_sampler_route_runs_until_its_error_is_small(level, allowed):
    problem = Problem.from_statistics([[2, 1.8], [1.8, 2]], [1, 0], Prior.normal(0, 2))
    found = credible_interval(problem, [1, -1], level, "sampler")
    assert tail_error(projection(problem, [1, -1]), found) <= found.error
    assert allowed / 3 < found.error <= allowed * (1 + 1e-9)


def test_sampler_error_is_four_and_a_half_standard_errors():
    shares = np.resize([0.02, 0.04], 32)
    spread = np.arange(100) < 100 * shares[:, None]
    binomial = (0.03 * 0.97 / 3200) ** 0.5
    assert estimates.tail_error(spread, spread, 0.025) == pytest.approx(0.005 + 4.5 * max(stats.sem(shares), binomial))
    uneven = np.arange(100) < 100 * np.resize([0, 0.06], 32)[:, None]
    expected = 0.01 + 4.5 * stats.sem(np.resize([0, 0.06], 32))
    assert estimates.tail_error(uneven, uneven, 0.04) == pytest.approx(expected)
    assert estimates.tail_error(uneven, uneven | True, 0.02) == pytest.approx(expected)


def test_an_estimate_never_has_an_error_of_zero():
    problem = Problem.from_statistics([[9e4, 1], [1, 9e4]], [0, 3], spiked(Prior.normal(), 1e-4))
    found = credible_interval(problem, 0, method="sampler")
    assert (found.low, found.high) == (0, 0)
    assert 0 < found.error <= 0.005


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
    with pytest.raises(ValueError, match="lambda_p upsilon_p < 1, got 2;"):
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


def test_whole_numbers_stay_whole():
    found = credible_interval(Problem.from_statistics(np.eye(9), np.zeros(9), PRIORS["ising"]), np.ones(9))
    assert (found.low, found.high) == (-5, 5)


@pytest.mark.parametrize("scale", [1e-140, -3, 1e140])
def test_interval_scales_with_q(scale):
    problem = Problem.from_statistics([[2, 1], [1, 2]], [1, -1], PRIORS["spike-normal"])
    one, scaled = (credible_interval(problem, np.array([1, 2]) * factor) for factor in (1, scale))
    assert sorted([scaled.low / scale, scaled.high / scale]) == pytest.approx([one.low, one.high])


def test_two_rows_and_thirty_columns():
    rng = np.random.default_rng(0)
    problem = Problem.from_data(rng.normal(size=(2, 30)), rng.normal(size=2), spiked(Prior.normal(), 0.1))
    found, draws = credible_interval(problem, 0), sample(problem, 40_000, 1)[:, 0]
    allowed = found.error + 4.5 * math.sqrt(0.025 / effective_size(draws[:, None])[0])
    assert max(np.mean(draws < found.low), np.mean(draws > found.high)) <= 0.025 + allowed
    assert min(np.mean(draws <= found.low), np.mean(draws >= found.high)) >= 0.025 - allowed


@pytest.fixture(scope="module")
def frames():
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.normal(size=(9, 4)), columns=list("wxyz")), pd.DataFrame(
        rng.normal(size=(9, 3)), columns=list("abc")
    )


@pytest.mark.parametrize(
    "asked",
    [
        {"q": range(1, 4, 2)},
        {"q": slice(1, None, 2)},
        {"q": ["x", "z"]},
        {"q": pd.Index(["x", "z"])},
        {"coordinates": [1, -1]},
        {"coordinates": np.array([False, True, False, True])},
        {"q": pd.DataFrame(np.eye(4)[:, 1::2], list("wxyz"), ["x", "z"])},
    ],
)
def test_several_coordinates_keep_their_names(frames, asked):
    problem = Problem.from_data(frames[0], frames[1]["a"], PRIORS["spike-normal"])
    low, high = credible_interval(problem, **asked)
    assert list(low.index) == list(high.index) == ["x", "z"]
    assert (low["z"], high["z"]) == tuple(credible_interval(problem, 3)) == tuple(credible_interval(problem, "z"))


def test_a_range_of_every_index_is_not_taken_for_weights(frames):
    problem = Problem.from_data(frames[0].to_numpy(), frames[1]["a"].to_numpy(), PRIORS["spike-normal"])
    np.testing.assert_array_equal(credible_interval(problem, range(4)).low, credible_interval(problem, np.eye(4)).low)


@pytest.mark.parametrize("method", ["auto", "clt", "naive", "sampler"])
def test_many_responses_match_one_at_a_time(frames, method):
    X, Y = frames
    many, directions = Problem.from_data(X, Y, PRIORS["spike-normal"], 30), np.array([[1, 2, 0.5, 0], [0, -7, 0, 1]]).T
    table, row = (
        credible_interval(many, directions, method=method),
        credible_interval(many, directions[:, 1], method=method),
    )
    assert list(table.low.columns) == list(row.high.index) == list("abc")
    for name in Y:
        one = Problem.from_data(X, Y[name], many.prior, 30)
        np.testing.assert_allclose(table.low[name], credible_interval(one, directions, method=method).low, atol=1e-8)
        assert row.high[name] == pytest.approx(credible_interval(one, directions[:, 1], method=method).high)


def test_exact_laws_are_tried_after_the_sampler_refuses(monkeypatch):
    monkeypatch.setattr(warmup, "MAX_SWEEPS", 1)
    problem = designs.planted(130, 2.5, 3).problem(PRIORS["ising"], np.zeros(130))
    found = credible_interval(problem, coordinates=range(3))
    assert (found.method, list(found.low), list(found.high)) == ("exact", [-1] * 3, [1] * 3)
