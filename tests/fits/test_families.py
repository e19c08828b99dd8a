"""Laplace, Student and horseshoe priors as families of the methods that are given a prior."""

import numpy as np
import pytest
from implementations.driver import Local, alarms, outcomes

from lowsnr.harness.adapters.reference import Reference
from lowsnr.harness.contract import SHRINKAGE, Component, Prior


class WrongScale(Reference):
    """Takes each scale for 10% more."""

    @staticmethod
    def wider(prior):
        return Prior(tuple(Component(**vars(part) | {"scale": 1.1 * part.scale}) for part in prior.components))

    def tilt(self, prior, d, theta):
        return super().tilt(self.wider(prior), d, theta)

    def mean_field(self, problem):
        problem.prior = self.wider(problem.prior)
        return super().mean_field(problem)

    def sample(self, problem, draws, seed):
        problem.prior = self.wider(self.wider(problem.prior))
        return super().sample(problem, draws, seed)


@pytest.mark.parametrize("family", SHRINKAGE)
@pytest.mark.parametrize(
    "check",
    [
        "tilt.ordinary_fields[{}/skewed",
        "mean_field.small_problems[{}/many",
        pytest.param("sample.small_problems[{}/many", marks=pytest.mark.slow),
    ],
)
def test_the_reference_passes_and_a_wrong_scale_does_not(family, check):
    for implementation, verdict in ((Reference(), "holds"), (WrongScale(), "refuted")):
        assert [found.verdict for found in outcomes(implementation, only=check.format(family))] == [verdict]


@pytest.mark.slow
def test_the_reference_passes_every_check():
    assert not list(alarms(Reference(), SHRINKAGE))


@pytest.mark.parametrize("priors", [None, ("mixture",)])
def test_they_go_only_to_code_that_names_them(priors):
    class Released:
        def tilt(self, prior, d, theta):
            return np.zeros((2, len(d)))

    Released.priors = priors
    assert not set(Local(Released()).declared.families) & set(SHRINKAGE)
