"""Assumptions 2.1 to 2.3, the two fixed designs that meet them, and Remarks 2.1 and 3.2."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from lowsnr.harness.claims import assert_at_most, assert_close, claim, record, require
from lowsnr.harness.oracles import ACCURACY
from lowsnr.properties import integrals
from lowsnr.properties.bounds import accuracy
from lowsnr.properties.strategies import cases, datasets, directions, priors, reals, vectors
from lowsnr.reference import Prior, Problem, designs, diagnose, projection, states

LANCZOS = 1e-8  # `diagnose` finds eigenvalues to a relative 1e-9.
variances = reals(0.25, 2)
sizes = st.integers(1, 8).map(lambda half: 2 * half)


def null_problem(design):
    return design.problem(Prior.uniform(), np.zeros(design.p))


def anova_design(p):
    """Example 2.2: a row for each pair of levels."""
    levels, ones = np.eye(p // 2), np.ones((p // 2, 1))
    return np.hstack([np.kron(levels, ones), np.kron(ones, levels)]) / np.sqrt(p)


@claim("assumption-2.1")
@given(case=cases(exact=False), data=st.data())
def test_norms_form_a_chain(case, data):
    """|A|_2 <= |A|_4 <= sqrt(|A|_2 |A|_inf) <= |A|_inf, and `diagnose` brackets |A|_4 inside that chain.

    The top eigenvector is stretched by |A|_2 in every norm, and no vector may be stretched past the upper bound.
    """
    A, norm = case.coupling, np.linalg.norm
    found = diagnose(case.problem, case.q)
    values, basis = np.linalg.eigh(A)
    x = np.array([basis[:, np.abs(values).argmax()], data.draw(directions(case.p))])
    stretch = np.max(norm(x @ A, 4, axis=1) / norm(x, 4, axis=1))
    assert_close([found.norm2, found.norm4[1], found.norm_inf], [norm(A, 2), case.rho, norm(A, np.inf)], LANCZOS)
    require(found.high_temperature == "certified", f"Assumption 2.1 is {found.high_temperature}")
    for between in (stretch, found.norm4[0]):
        chain = [norm(A, 2), between, case.rho, norm(A, np.inf)]
        assert_at_most(chain[:-1], chain[1:], LANCZOS)


@claim("assumption-2.2")
@given(case=cases(exact=False))
def test_strong_mean_field_implies_the_weak(case):
    """alpha_p is the largest row sum of A_ij^2, so tr(A^2) / p <= alpha_p <= |A|_2^2."""
    alpha, squares = diagnose(case.problem, case.q).alpha, np.linalg.eigvalsh(case.coupling) ** 2
    assert_close(alpha, case.alpha, ACCURACY)
    assert_at_most([squares.mean(), alpha], [alpha, squares.max()], ACCURACY)


@claim("assumption-2.3")
@given(data=datasets(), d0=reals(0, 2))
def test_homogeneity_measures_the_columns(data, d0):
    """d_i is the squared length of column i over sigma^2, and `diagnose` gives the least sum (d_i - d0)^2 over d0."""
    d, found = np.sum(data.X**2, axis=0) / data.sigma2, diagnose(data.problem, data.q)
    assert_close(found.d_min, d.min(), ACCURACY)
    assert_close(found.homogeneity + len(d) * (found.d0 - d0) ** 2, np.sum((d - d0) ** 2), ACCURACY)


def sequence_means(prior, exponent):
    z, w = integrals.rule(prior)
    return softmax(np.log(w) + exponent(z), axis=-1) @ z


@claim("example-2.1", erratum="T3")
@given(prior=priors, y=vectors(2, 3), sigma2=variances)
def test_sequence_posterior_is_a_product(implementation, prior, y, sigma2):
    """With X = I the posterior is the product law with exponent (<y, beta> - |beta|^2 / 2) / sigma^2."""
    beta, w = integrals.posterior(prior, np.eye(2), y, sigma2)
    means = sequence_means(prior, lambda z: (np.outer(y, z) - z**2 / 2) / sigma2)
    fit = implementation.mean_field(designs.sequence(2, sigma2).problem(prior, y / sigma2))
    assert_close([w @ beta, fit.mean], means, accuracy())
    assert_close(w @ beta.prod(axis=1), means.prod(), accuracy())


@claim("example-2.1", role="erratum", erratum="T3")
def test_printed_sequence_posterior():
    """As printed: with X = I the posterior has the exponent -(<y, beta> + |beta|^2 / 2) / sigma^2."""
    prior, y = Prior.discrete([-1, 1]), 1.0
    exact = projection(Problem.from_data([[1]], [y], prior), [1]).mean
    printed = sequence_means(prior, lambda z: -(y * z + z**2 / 2))
    record(exact=exact, printed=printed)
    assert_close(printed, exact, ACCURACY)


@claim("example-2.1")
@given(p=sizes, sigma2=variances)
def test_sequence_model_meets_the_assumptions(p, sigma2):
    """X = I has A = 0 and every d_i = 1 / sigma^2, so it meets Assumptions 2.1 to 2.3."""
    design = designs.sequence(p, sigma2)
    found = diagnose(null_problem(design), designs.flat(p))
    assert_close(np.asarray(design.gram), np.eye(p) / sigma2, ACCURACY)
    assert_close([found.norm4[1], found.alpha, found.homogeneity, found.d0 - 1 / sigma2], 0, ACCURACY)


@claim("example-2.2")
@given(p=sizes, sigma2=variances)
def test_anova_meets_the_assumptions(p, sigma2):
    """ANOVA has d_i = 1 / (2 sigma^2) and alpha_p = 1 / (2 p sigma^4), and is at high temperature just if
    sigma^2 > 1/2.
    """
    design, X = designs.anova(p, sigma2), anova_design(p)
    d0 = 1 / (2 * sigma2)
    A = -np.kron(1 - np.eye(2), np.ones((p // 2, p // 2))) / (p * sigma2)
    assert_close([X.T @ X / sigma2, np.asarray(design.gram)], d0 * np.eye(p) - A, ACCURACY)
    found = diagnose(null_problem(design), designs.flat(p))
    assert_close([*found.norm4, found.d0, found.alpha, found.homogeneity], [d0, d0, d0, 2 * d0**2 / p, 0], LANCZOS)
    require((found.high_temperature == "certified") == (sigma2 > 0.5), f"Assumption 2.1 is {found.high_temperature}")


@claim("remark-3.2")
@given(p=sizes, sigma2=variances)
def test_anova_has_two_eigenpairs(p, sigma2):
    """On ANOVA, A has the eigenvalue -1 / (2 sigma^2) on the flat vector, its negative on the contrast, and 0
    elsewhere.
    """
    X, flat, contrast = anova_design(p), designs.flat(p), designs.contrast(p)
    A = Problem.from_data(X, np.zeros(len(X)), Prior.uniform(), sigma2).coupling(np.eye(p))
    assert_close(A, (np.outer(contrast, contrast) - np.outer(flat, flat)) / (2 * sigma2), ACCURACY)


@claim("remark-2.1")
@given(case=cases(), d0=reals(0, 3))
def test_signal_to_noise_ratio_is_bounded(implementation, case, d0):
    """|Sigma| <= d0 + sqrt(E_1) + rho, and no coordinate contracts: Var beta_i >= psi_i''(c_i) exp(-2 E|m_i|)."""
    beta, w, _ = states(case.problem)
    assert_at_most(
        np.linalg.norm(np.asarray(case.problem.gram), 2), d0 + np.linalg.norm(case.d - d0) + case.rho, accuracy()
    )
    floor = implementation.tilt(case.prior, case.d, case.field).variance * np.exp(-2 * w @ np.abs(beta @ case.coupling))
    assert_at_most(floor, w @ (beta - w @ beta) ** 2, accuracy())
