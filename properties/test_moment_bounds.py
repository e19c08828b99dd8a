"""How far the posterior is from the mean field: Propositions 2.3 and 2.4, Lemmas A.2(a) and C.1.

Each bound has the explicit constant of docs/constants.md. Those are loose, so the checks also hunt for the
largest ratio to the printed right side, which is a lower bound on the best constant.
"""

import numpy as np
from hypothesis import given, target
from hypothesis import strategies as st

from lowsnr.harness.claims import assert_at_most, assert_close, claim, record_worst
from lowsnr.harness.search import hunt
from lowsnr.properties import bounds
from lowsnr.properties.bounds import K, accuracy, solver_error
from lowsnr.properties.strategies import cases, reals
from lowsnr.reference import diagnose, moments, states

MOMENTS = 1e-9  # The stated accuracy of `moments`.


def deviations(implementation, case):
    """beta - u in each state of the posterior, and the states' probabilities."""
    beta, weights, _ = states(case.problem)
    return beta - implementation.mean_field(case.problem).mean, weights


def assert_bounded(case, left, explicit, printed):
    record_worst("ratio_to_printed", left / printed)
    target(left / printed, label="to the printed right side")
    target(assert_at_most(left, explicit, solver_error(case)), label="to the explicit bound")


@claim("proposition-2.3")
@hunt
@given(case=cases())
def test_projection_concentrates_at_the_mean_field(implementation, case):
    """For every unit q, E[q'(beta - u)]^2 is at most a constant, set by rho, times max(1, p alpha_p^2)."""
    x, w = deviations(implementation, case)
    largest = np.linalg.eigvalsh(x.T * w @ x)[-1]
    assert_bounded(case, largest, bounds.second_moment(case), bounds.second_moment_order(case))


@claim("proposition-2.3")
@given(case=cases())
def test_variance_is_nearly_the_second_moment(implementation, case):
    """The posterior variance of q'beta is at most E[q'(beta - u)]^2, and short of it by at most a constant times
    p alpha_p^2.

    The first half is true of any u. The second is what makes it a claim about the mean field.
    """
    x, w = deviations(implementation, case)
    variance, second = case.q @ moments(case.problem).covariance @ case.q, w @ (x @ case.q) ** 2
    assert_at_most(variance, second, MOMENTS)
    assert_at_most(second - variance, (bounds.centring(case) + solver_error(case)) ** 2, MOMENTS)


@claim("proposition-2.4")
@hunt
@given(case=cases())
def test_bayes_estimator_is_near_the_mean_field(implementation, case):
    """For every unit q, |delta - q'u| is at most a constant, set by rho, times sqrt(p) alpha_p."""
    x, w = deviations(implementation, case)
    assert_bounded(case, np.linalg.norm(w @ x), bounds.centring(case), bounds.centring_order(case))


@claim("proposition-2.4")
@given(case=cases())
def test_regret_is_the_squared_gap(implementation, case):
    """The regret of q'u is exactly (delta - q'u)^2, and so at most a constant times p alpha_p^2."""
    beta, w, _ = states(case.problem)
    delta, estimate = case.q @ moments(case.problem).mean, case.q @ implementation.mean_field(case.problem).mean
    regret = w @ ((beta @ case.q - estimate) ** 2 - (beta @ case.q - delta) ** 2)
    assert_close(regret, (delta - estimate) ** 2, MOMENTS)
    target(assert_at_most(regret, (bounds.centring(case) + solver_error(case)) ** 2, MOMENTS))


@claim("lemma-C.1")
@hunt
@given(case=cases())
def test_local_fields_concentrate(implementation, case):
    """E sum (m_i - s_i)^4 is at most a constant, set by rho, times p alpha_p^2, where m = A beta and s = A u."""
    x, w = deviations(implementation, case)
    fourth = w @ np.sum(((x @ case.coupling) ** 2) ** 2, axis=1)
    assert_bounded(case, fourth, bounds.local_fields(case), bounds.local_fields_order(case))


@claim("lemma-A.2a", erratum="M2")
@hunt
@given(case=cases(exact=False), share=st.none() | reals(-1, 1))
def test_explicit_centring_is_near_the_mean_field(implementation, case, share):
    """With |lambda_p| <= rho, q'u is within (A.5), with explicit constants, of q'Psi'(c) / (1 - lambda_p upsilon_p)."""
    terms, gap = diagnose(case.problem, case.q), 1 - case.rho
    eigenvalue = terms.eigenvalue if share is None else share * case.rho
    epsilon, shrink = case.coupling @ case.q - eigenvalue * case.q, 1 - eigenvalue * terms.upsilon
    explicit = implementation.tilt(case.prior, case.d, case.field).mean
    left = abs(case.q @ (implementation.mean_field(case.problem).mean - explicit / shrink))
    right = terms.upsilon * abs(epsilon @ explicit) + terms.r4 + K / 2 * np.sqrt(terms.r3) / gap**2
    right += (terms.upsilon * np.linalg.norm(epsilon) + np.sqrt(terms.r1)) * np.sqrt(terms.r2) / gap
    target(assert_at_most(left, right / shrink, solver_error(case)))


@claim("lemma-A.1")
@given(case=cases(exact=False))
def test_error_terms_match_their_definitions(implementation, case):
    """`diagnose` gives upsilon_p, R_1p to R_4p and the right sides of (A.4) and (A.6) as the paper defines them."""
    A, q, norm = case.coupling, case.q, np.linalg.norm
    tilt = implementation.tilt(case.prior, case.d, case.field)
    upsilon = q**2 @ tilt.variance  # Written out, since this is the side that `diagnose` is held to.
    t = A @ tilt.mean
    epsilon = A @ q - (q @ A @ q) * q
    uneven = q * (tilt.variance - upsilon)
    root1, root2, root3, r4 = norm(A @ uneven), norm(t), norm(t**2), abs(uneven @ t)
    shared = root1 + (root3 + np.sqrt(case.p) * case.alpha + norm(q, np.inf)) / upsilon
    a4 = shared + np.sqrt(case.alpha) * root2 + norm(epsilon)
    a6 = shared + root2 * (root1 + np.sqrt(case.alpha) + norm(epsilon)) + r4 + abs(epsilon @ tilt.mean)
    terms = diagnose(case.problem, q)
    assert_close(
        [terms.upsilon, terms.r1, terms.r2, terms.r3, terms.r4], [upsilon, root1**2, root2**2, root3**2, r4], accuracy()
    )
    assert_close([terms.bound_a1 / a4, terms.bound_a2 / a6], 1, accuracy())
