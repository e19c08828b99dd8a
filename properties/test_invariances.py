"""Ways of writing the same posterior, which must not change any answer, and the fractional posterior (3.10)."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lowsnr.harness.claims import assert_close, claim
from lowsnr.harness.oracles import ACCURACY
from lowsnr.properties import integrals
from lowsnr.properties.bounds import accuracy
from lowsnr.properties.strategies import datasets, reals, symmetric_priors
from lowsnr.reference import LowRank, Problem, states

# The solver's residual is 2e-10, and these problems have 1 / (1 - rho) of at most 110.
AMPLIFICATION = 110
TOLERANCE = 5e-8
factors = reals(-3, 3, 0.5).map(lambda k: 10**k)
powers = reals(-3, 0, 0.5).map(lambda k: 2**k)


def answers(implementation, problem, q):
    """What the mean field, the paper's interval and the exact posterior say about q'beta."""
    fit = implementation.mean_field(problem)
    interval = implementation.interval(problem, q, formula=True)
    beta, w, log_z = states(problem)
    exact = [w @ (beta @ q) ** power for power in (1, 2, 3)]
    return np.array([q @ fit.mean, q**2 @ fit.variance, fit.elbo, interval.low, interval.high, log_z, *exact])


def assert_same(implementation, data, problem, q):
    allowed = max(TOLERANCE, AMPLIFICATION * accuracy())
    assert_close(answers(implementation, problem, q), answers(implementation, data.problem, data.q), allowed)


@claim("invariance")
@given(data=datasets(), draws=st.data())
def test_order_does_not_matter(implementation, data, draws):
    """Permuting the coefficients or the observations changes nothing."""
    rows, columns = (draws.draw(st.permutations(range(size))) for size in data.X.shape)
    problem = Problem.from_data(data.X[rows][:, columns], data.y[rows], data.prior, data.sigma2)
    assert_same(implementation, data, problem, data.q[columns])


@claim("invariance")
@given(data=datasets(symmetric_priors), flips=st.tuples(*[st.sampled_from([-1, 1])] * 4))
def test_signs_do_not_matter(implementation, data, flips):
    """Under a symmetric prior, changing the sign of a column changes the sign of its coefficient."""
    signs = np.array(flips[: len(data.q)])
    assert_same(
        implementation, data, Problem.from_data(data.X * signs, data.y, data.prior, data.sigma2), data.q * signs
    )


@claim("invariance")
@given(data=datasets(), size=factors, sign=st.sampled_from([-1, 1]), unit=factors)
def test_units_do_not_matter(implementation, data, size, sign, unit):
    """Rescaling or mirroring the coefficients with their prior, and the response with its noise, changes nothing."""
    factor = sign * size
    problem = Problem.from_data(data.X * unit / factor, data.y * unit, data.prior.scaled(factor), data.sigma2 * unit**2)
    assert_same(implementation, data, problem, data.q / factor)


@claim("invariance")
@given(data=datasets(), factored=st.booleans())
def test_statistics_are_sufficient(implementation, data, factored):
    """X'X / sigma^2, dense or factored, and X'y / sigma^2 give the same answers as X and y."""
    gram = data.X.T @ data.X / data.sigma2
    values, vectors = np.linalg.eigh(gram)
    stored = LowRank(values[-1], vectors, values[-1] - values) if factored else gram
    assert_same(
        implementation, data, Problem.from_statistics(stored, data.X.T @ data.y / data.sigma2, data.prior), data.q
    )


@claim("invariance")
@given(data=datasets(), gamma=powers)
def test_tempering_is_a_change_of_variance(implementation, data, gamma):
    """The power gamma at noise variance gamma sigma^2 gives the same answers as no tempering at sigma^2."""
    assert_same(implementation, data, Problem.from_data(data.X, data.y, data.prior, gamma * data.sigma2, gamma), data.q)


@claim("section-3.3")
@given(data=datasets(), gamma=powers.map(lambda power: 2 * power))
def test_fractional_posterior_is_a_quadratic_interaction(data, gamma):
    """The prior times the likelihood to the power gamma is (3.10), the posterior (2.2) at variance sigma^2 / gamma."""
    beta, w = integrals.posterior(data.prior, data.X, data.y, data.sigma2, gamma)
    points, weights, _ = states(Problem.from_data(data.X, data.y, data.prior, data.sigma2, gamma))
    assert_close(weights @ points, w @ beta, ACCURACY)
    assert_close(points.T * weights @ points, beta.T * w @ beta, ACCURACY)
