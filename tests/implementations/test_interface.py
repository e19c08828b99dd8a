"""The implementation interface: outside code and the reference give the same named results."""

from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from support import PRIORS

from lowsnr.conformance.priors import PRIORS as BY_FAMILY
from lowsnr.harness.claims import Declined
from lowsnr.harness.families import family_of
from lowsnr.harness.implementation import REFERENCE, current_implementation, using
from lowsnr.harness.outside import Outside
from lowsnr.reference import LowRank, Problem


@pytest.fixture(scope="module")
def outside():
    with closing(Outside("reference", Path.cwd())) as started:
        yield started


def low_rank(p=7, responses=3, prior="spike-uniform"):
    rng = np.random.default_rng(4)
    gram = LowRank(rng.uniform(1, 2, p), rng.normal(size=p) / np.sqrt(p), [0.4])
    return Problem.from_statistics(gram, rng.normal(size=(p, responses)), PRIORS[prior])


@pytest.mark.parametrize("responses", [1, 3])
def test_a_reported_mean_gives_the_whole_solution(outside, responses):
    problem = low_rank(responses=responses)
    theirs, ours = outside.mean_field(problem), REFERENCE.mean_field(problem)
    for name in ("mean", "theta", "variance", "elbo"):
        np.testing.assert_allclose(getattr(theirs, name), getattr(ours, name), atol=1e-8, strict=True)


def test_tilts_broadcast_and_limits_are_completed(outside):
    prior, d, theta = PRIORS["atoms"], [0.5, 2, 3], [[0.3], [-4]]
    np.testing.assert_allclose(outside.tilt(prior, d, theta).variance, prior.tilt(d, theta).variance, strict=True)
    model = PRIORS["uniform"], PRIORS["ising"], 1.3, -0.4
    assert vars(outside.limits(*model)) == pytest.approx(vars(REFERENCE.limits(*model)))


def test_what_outside_code_cannot_be_asked_is_declined(outside):
    indefinite = Problem.from_statistics([[1, 2], [2, 1]], [1, 0], PRIORS["ising"])
    for reason, call in {
        "a start": lambda: outside.mean_field(low_rank(), start=np.zeros(7)),
        "at most 2048 columns": lambda: outside.mean_field(low_rank(p=3000)),
        "density": lambda: outside.mean_field(low_rank(prior="beta")),
        "no real design": lambda: outside.mean_field(indefinite),
        "log normalizer": lambda: outside.tilt(PRIORS["ising"], 1, 1).log_normalizer,
    }.items():
        with pytest.raises(Declined, match=reason):
            call()


def test_the_current_implementation_is_the_reference_by_default(outside):
    with using(outside):
        assert current_implementation() is outside
    assert current_implementation() is REFERENCE


def test_each_prior_of_the_checks_is_in_its_family():
    assert {family: {family_of(prior) for prior in priors} for family, priors in BY_FAMILY.items()} == {
        family: {family} for family in BY_FAMILY
    }
