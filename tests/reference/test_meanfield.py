import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import PRIORS, spiked

from lowsnr.reference import LowRank, NotConverged, Prior, Problem, designs, mean_field, moments


def residual(gram, field, prior, u):
    gram = np.asarray(gram)
    return np.abs(prior.tilt(gram.diagonal(), field + gram.diagonal() * u - gram @ u).mean - u).max()


@settings(max_examples=80, deadline=None, derandomize=True)
@given(
    st.sampled_from(list(PRIORS)),
    st.integers(1, 30),
    st.integers(1, 30),
    st.floats(-3, 3),
    st.floats(0, 5),
    st.integers(0, 99),
)
def test_solves_the_equation_at_any_temperature(name, n, p, log_scale, common, seed):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(n, p)) + common * rng.normal(size=(n, 1))) * 10 ** (log_scale / 2)
    y = X @ PRIORS[name].draw(p, rng) + rng.normal(size=n)
    fit = mean_field(Problem.from_data(X, y, PRIORS[name]))
    assert residual(X.T @ X, X.T @ y, PRIORS[name], fit.mean) <= 2e-10 * (
        np.abs(fit.mean).max() + np.sqrt(fit.variance.max())
    )
    np.testing.assert_allclose(fit.variance, PRIORS[name].tilt((X * X).sum(axis=0), fit.theta).variance, rtol=1e-9)


@pytest.mark.parametrize("order", "CF")
def test_raw_data_gives_ridge_without_forming_the_gram(order):
    rng = np.random.default_rng(0)
    X, y = np.asarray(rng.normal(size=(3000, 200)) / 55, order=order), rng.normal(size=3000)
    problem = Problem.from_data(X, y, Prior.normal(0, 0.5), sigma2=3, gamma=1.5)
    fit = mean_field(problem)
    np.testing.assert_allclose(fit.mean, np.linalg.solve(X.T @ X + 8 * np.eye(200), X.T @ y), atol=1e-9)
    assert "compact" not in vars(problem.gram)
    assert fit.iterations <= 9


def test_many_responses_match_one_at_a_time():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(12, 5)), rng.normal(size=(12, 5)) * [0, 0.1, 1, 5, 30]
    many = mean_field(Problem.from_data(X, Y, PRIORS["uniform"]))
    for k in range(5):
        one = mean_field(Problem.from_data(X, Y[:, k], PRIORS["uniform"]))
        np.testing.assert_allclose([many.mean[:, k], many.variance[:, k]], [one.mean, one.variance], atol=1e-8)
        assert many.elbo[k] == pytest.approx(one.elbo, abs=1e-8)


def test_elbo_falls_short_of_log_z_by_the_gaussian_divergence():
    gram = np.array([[2, 1.2], [1.2, 1]])
    problem, precision = Problem.from_statistics(gram, [0.3, -2], PRIORS["normal"]), gram + np.eye(2) / 0.64
    divergence = np.log(precision.diagonal().prod() / np.linalg.det(precision)) / 2
    assert moments(problem).log_z - mean_field(problem).elbo == pytest.approx(divergence)


def test_uniqueness_is_certified_just_above_the_critical_temperature():
    def fit(strength, start):
        problem = designs.planted(50, strength, d0=2).problem(PRIORS["ising"], np.zeros(50))
        return mean_field(problem, start=np.full(50, start))

    assert fit(0.99, 1).unique
    assert np.abs(fit(0.99, 1).mean).max() < 1e-7
    assert not fit(1.01, 1).unique
    assert [fit(1.5, start).mean[7] for start in (1, -1)] == pytest.approx([0.8585596, -0.8585596])  # m = tanh(1.5 m)
    assert mean_field(Problem.from_statistics([[9, 8.9], [8.9, 9]], [1, 2], PRIORS["uniform"])).unique


def test_residual_is_relative_to_the_priors_scale():
    tiny = Prior.uniform(-1e-6, 1e-6)
    problem = Problem.from_statistics(LowRank(1e12, designs.flat(9), [8e11]), np.full(9, 1e6), tiny)
    fit = mean_field(problem, tolerance=1e-4)
    expected = residual(problem.gram, problem.field, tiny, fit.mean) / (fit.mean.max() + np.sqrt(fit.variance.max()))
    assert fit.residual == pytest.approx(expected, rel=1e-6)
    assert mean_field(Problem.from_statistics(np.eye(2), [0, 0], tiny)).residual >= 0


def test_newton_steps_take_a_column_of_zeros():
    X = np.array([[3.0, 3.1, 0], [2, 1.9, 0], [1, 1.2, 0]])
    fit = mean_field(Problem.from_data(X, [1, 2, 0], PRIORS["normal"]))
    np.testing.assert_allclose(fit.mean, np.linalg.solve(X.T @ X + np.eye(3) / 0.64, X.T @ [1, 2, 0] + 0.3 / 0.64))


def test_failure_raises_with_a_remedy():
    problem = Problem.from_statistics(LowRank(1, designs.flat(9), [0.8]), np.ones(9), PRIORS["ising"])
    with pytest.raises(NotConverged, match=r"residual of \(2.7\) is .* after 2 iterations.*raise max_iterations"):
        mean_field(problem, max_iterations=2)
    loose, tight = mean_field(problem, tolerance=1e-3), mean_field(problem, tolerance=1e-13)
    assert tight.residual <= 1e-13 < loose.residual <= 1e-3
    assert loose.iterations < tight.iterations


@pytest.mark.parametrize(
    "problem",
    [
        designs.planted(50, 1.5, d0=2).problem(PRIORS["ising"], np.zeros(50)),
        designs.planted(50, 1.5, d0=2).problem(PRIORS["ising"], np.resize([0.2, -0.2], 50)),
        Problem.from_statistics(np.full((2, 2), 30.0), [0, 0], PRIORS["ising"]),
        Problem.from_statistics(np.full((3, 3), 90.0), np.full(3, 70.0), spiked(Prior.normal(), 0.01)),
    ],
)
def test_symmetric_inputs_do_not_end_at_a_saddle_point(problem):
    """At a local maximum, (2.7) expands in no direction."""
    sd = np.sqrt(mean_field(problem).variance)
    coupling = np.diag(problem.d) - np.asarray(problem.gram)
    assert np.linalg.eigvalsh(sd[:, None] * coupling * sd).max() < 1
