"""The tilt of Definition 2.1, and its averages over a Gaussian field."""

import numpy as np
from hypothesis import example, given, target

from lowsnr.harness.claims import assert_at_most, assert_close, claim, require
from lowsnr.harness.oracles import NODES, WEIGHTS
from lowsnr.properties import integrals
from lowsnr.properties.bounds import DERIVATIVE, DIAGONAL_LIPSCHITZ, accuracy
from lowsnr.properties.strategies import diagonals, fields, priors, reals
from lowsnr.reference import Prior
from lowsnr.reference.constants import smoothed

LINE = np.linspace(-8, 8, 161)  # Every value that `fields` can draw.


def derivatives(implementation, prior, d, theta):
    """psi and its first four derivatives. An implementation reports two, so the last two are the reference's."""
    tilt = implementation.tilt(prior, d, theta)
    return np.array([tilt.log_normalizer, tilt.mean, tilt.variance, *prior.cumulants(d, theta, 4)[3:]])


@claim("definition-2.1")
@given(prior=priors, d=diagonals, theta=fields)
def test_tilt_matches_its_definition(implementation, prior, d, theta):
    """psi is the log moment generating function of mu_i, and psi' and psi'' are the mean and variance of its tilt."""
    z, w, psi = integrals.tilted(prior, d, theta)
    tilt = implementation.tilt(prior, d, theta)
    assert_close([tilt.log_normalizer, tilt.mean, tilt.variance], [psi, w @ z, w @ (z - w @ z) ** 2], accuracy())


@claim("definition-2.1")
@given(prior=priors, d=diagonals, theta=fields)
def test_cumulants_are_the_derivatives(implementation, prior, d, theta):
    """Each of the tilt's first four cumulants integrates, over theta, to the one before it."""
    t, w = integrals.interval(theta, theta + 2)
    start, end = derivatives(implementation, prior, d, [theta, theta + 2]).T
    assert_close(derivatives(implementation, prior, d, t)[1:] @ w, (end - start)[:-1], accuracy())


@claim("definition-2.1")
@given(prior=priors, d=diagonals)
def test_derivatives_are_bounded(implementation, prior, d):
    """|psi'| and psi'' are at most 1, |psi'''| is at most 4 / (3 sqrt 3), and |psi''''| is at most 2."""
    tilt = implementation.tilt(prior, d, LINE)
    largest = np.abs([tilt.mean, tilt.variance, *prior.cumulants(d, LINE, 4)[3:]]).max(axis=1)
    assert_at_most(largest, list(DERIVATIVE.values()), accuracy())


@claim("definition-2.1")
@given(prior=priors, d=diagonals)
def test_mean_is_a_bijection(implementation, prior, d):
    """psi'' is positive, and psi' rises strictly from -1 to 1."""
    tilt = implementation.tilt(prior, d, LINE)
    require(np.all(tilt.variance > 0) and np.all(np.diff(tilt.mean) > 0), f"psi' does not rise: {tilt.mean}")
    # Far out, the tilt of a density is exponential, with mean 1 / |theta| from the end.
    assert_close(implementation.tilt(prior, d, [-1e6, 1e6]).mean, [-1, 1], 2e-6)


@claim("definition-A.3")
@given(prior=priors, d0=diagonals, m=fields)
def test_smoothed_tilts_match_their_definition(implementation, prior, d0, m):
    """phi_1(m) and phi_2(m) are the means of psi_0' and psi_0'' at a field drawn from N(m, d0)."""
    tilt = implementation.tilt(prior, d0, m + np.sqrt(d0) * NODES)
    phi1 = tilt.mean @ WEIGHTS
    expected = [phi1, tilt.variance @ WEIGHTS, (tilt.mean - phi1) ** 2 @ WEIGHTS]
    assert_close(smoothed(prior, d0, m, d0), expected, accuracy())


@claim("definition-A.3")
@given(prior=priors, d0=diagonals, m=fields)
def test_steins_identity(implementation, prior, d0, m):
    """For W ~ N(0, d0), E[W psi_0'(m + W)] = d0 phi_2(m), which is Stein's identity."""
    noise = np.sqrt(d0) * NODES
    assert_close(
        (noise * implementation.tilt(prior, d0, m + noise).mean) @ WEIGHTS,
        d0 * smoothed(prior, d0, m, d0).phi2,
        accuracy(),
    )


@claim("lemma-B.2")
@given(prior=priors, m=fields, shift=reals(-2, 2), d=diagonals, d0=diagonals)
def test_gaussian_means_are_lipschitz(implementation, prior, m, shift, d, d0):
    """|E g(N(m, d)) - E g(N(m0, d0))| <= sup|g'| (|m - m0| + sqrt(2 / (pi d0)) |d - d0|).

    g is psi, whose slope is at most 1. It runs from nearly linear to nearly |x|, the two extreme shapes.
    """
    g = implementation.tilt(prior, 0, [m + shift + np.sqrt(d) * NODES, m + np.sqrt(d0) * NODES]).log_normalizer
    bound = abs(shift) + np.sqrt(2 / (np.pi * d0)) * abs(d - d0)
    target(assert_at_most(abs((g[0] - g[1]) @ WEIGHTS), bound, accuracy()))


@claim("lemma-B.3")
@given(prior=priors, d=diagonals, d0=diagonals)
@example(prior=Prior.discrete([-1 / 3, 1]), d=0.45, d0=0.449)  # Where 4/27 is attained.
def test_tilts_are_lipschitz_in_the_diagonal(implementation, prior, d, d0):
    """For every theta, psi_i' and psi_0' differ by at most (4/27) |d_i - d0|, and psi'' by 0.28 |d_i - d0|."""
    here, there = implementation.tilt(prior, d, LINE), implementation.tilt(prior, d0, LINE)
    gaps = np.abs([here.mean - there.mean, here.variance - there.variance]).max(axis=1)
    target(assert_at_most(gaps, [DIAGONAL_LIPSCHITZ[a] * abs(d - d0) for a in (1, 2)], accuracy()))
