"""Plants faults in the reference, and sees the checks of identities and lemmas go red."""

import importlib
from dataclasses import replace

import hypothesis
import pytest

from lowsnr.harness.claims import Refuted, Run, running
from lowsnr.properties import bounds
from lowsnr.properties.search import configure
from lowsnr.reference import Limits, Prior, Problem, constants, meanfield


def wrapped(owner, name, change):
    """A fault: what `owner.name` returns goes through `change`."""

    def plant(patch):
        original = getattr(owner, name)
        patch.setattr(owner, name, lambda *args, **kwargs: change(original(*args, **kwargs)))

    return plant


def without_gamma(patch):
    original = Problem.from_data
    patch.setattr(Problem, "from_data", lambda X, y, prior, sigma2=1, gamma=1: original(X, y, prior, sigma2))


def stopping_early(patch):
    original = meanfield.solve
    patch.setattr(meanfield, "solve", lambda *args: original(*args[:5], tolerance=1e-4))


wide_tilt = wrapped(Prior, "tilt", lambda tilt: replace(tilt, variance=tilt.variance * (1 + 1e-6)))
shrunk_tilt = wrapped(Prior, "tilt", lambda tilt: replace(tilt, mean=tilt.mean * (1 - 1e-6)))
large_upsilon = wrapped(constants, "_averages", lambda values: [values[0] * 1.0001, *values[1:]])
small_noise = wrapped(constants, "_averages", lambda values: [values[0], values[1] * 0.99, *values[2:]])
shifted_mean = wrapped(meanfield, "MeanField", lambda fit: replace(fit, mean=fit.mean + 0.01))

FAULTS = {
    "tilts.tilt_matches_its_definition": wide_tilt,
    "tilts.steins_identity": shrunk_tilt,
    "tilts.tilts_are_lipschitz_in_the_diagonal": lambda patch: patch.setitem(bounds.DIAGONAL_LIPSCHITZ, 1, 0.147),
    "variances.tilted_mean_is_the_conditional_mean": shrunk_tilt,
    "variances.correct_prior_makes_the_two_variances_equal": large_upsilon,
    "variances.correct_prior_covers_at_its_level": lambda patch: patch.setattr(
        Limits, "coverage", Limits.naive_coverage
    ),
    "variances.unconditional_variance_splits": small_noise,
    "variances.conditional_variance_is_positive": small_noise,
    "fixed_point.solution_is_a_fixed_point": stopping_early,
    "fixed_point.solution_is_unique": stopping_early,
    "fixed_point.solution_maximises_the_elbo": shifted_mean,
    "moment_bounds.bayes_estimator_is_near_the_mean_field": shifted_mean,
    "moment_bounds.explicit_centring_is_near_the_mean_field": shifted_mean,
    "invariances.signs_do_not_matter": shifted_mean,
    "invariances.tempering_is_a_change_of_variance": without_gamma,
    "invariances.fractional_posterior_is_a_quadratic_interaction": without_gamma,
}


def run(name, patch):
    stem, function = name.split(".")
    check = getattr(importlib.import_module(f"lowsnr.properties.test_{stem}"), f"test_{function}")
    configure(hypothesis.seed(0)(check), "quick", patch)
    with running(Run(name, 0, "quick")):
        check()


@pytest.mark.parametrize("name", FAULTS)
def test_a_property_is_refuted_by_its_fault(name, monkeypatch):
    FAULTS[name](monkeypatch)
    with pytest.raises(Refuted):
        run(name, monkeypatch)


def test_a_ratio_is_refuted_by_a_fault_that_does_not_shrink(monkeypatch):
    lemmas = importlib.import_module("lowsnr.asymptotics.test_lemmas_coefficients")
    wrapped(constants, "_averages", lambda values: [values[0] * 1.01, *values[1:]])(monkeypatch)
    with running(Run("example-3.1", 0, "quick")), pytest.raises(Refuted):
        lemmas.test_limits_exist_for_iid_coefficients("upsilon")
