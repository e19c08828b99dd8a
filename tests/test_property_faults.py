"""Puts wrong implementations behind the door, and faults in the reference, and sees the checks go red."""

import importlib
import inspect
from dataclasses import replace
from types import SimpleNamespace

import hypothesis
import pytest

from lowsnr.asymptotics import estimator, studies, terms
from lowsnr.asymptotics.sparse import Sparse
from lowsnr.harness.claims import Refuted, Run, running
from lowsnr.harness.implementation import REFERENCE, Reference, using
from lowsnr.harness.search import configure
from lowsnr.properties import bounds
from lowsnr.reference import Limits, Problem
from lowsnr.reference.constants import smoothed

FIELDS = {"tilt": ("mean", "variance", "log_normalizer"), "mean_field": ("mean", "theta", "variance", "elbo")}


def wrong(method, field, change):
    """The reference, but for one field of one method's result. The reference's own code is left as it is."""

    def answer(*args, **kwargs):
        right = getattr(REFERENCE, method)(*args, **kwargs)
        changed = {field: change(getattr(right, field))}
        if isinstance(right, Limits):
            return replace(right, **changed)
        return SimpleNamespace(**{name: getattr(right, name) for name in FIELDS[method]} | changed)

    implementation = Reference()
    setattr(implementation, method, answer)
    return implementation


class StopsEarly(Reference):
    def mean_field(self, problem, start=None, tolerance=None):
        return super().mean_field(problem, start, 1e-4)


class IgnoresTheCoupling(Reference):
    def mean_field(self, problem, start=None, tolerance=None):
        tilt = problem.prior.tilt(problem.d, problem.field.T)
        return SimpleNamespace(mean=tilt.mean.T, theta=problem.field, variance=tilt.variance.T)


class ShiftsTheInterval(Reference):
    def interval(self, problem, q, level=0.95, formula=False):
        right = super().interval(problem, q, level, formula)
        return right._replace(low=right.low + 0.01 * q[0])


wide_tilt = wrong("tilt", "variance", lambda variance: variance * (1 + 1e-6))
shrunk_tilt = wrong("tilt", "mean", lambda mean: mean * (1 - 1e-6))
large_upsilon = wrong("limits", "upsilon", lambda upsilon: upsilon * 1.0001)
small_noise = wrong("limits", "varsigma2", lambda varsigma2: varsigma2 * 0.99)
shifted_mean = wrong("mean_field", "mean", lambda mean: mean + 0.01)

PROPERTIES = {
    "tilts.tilt_matches_its_definition": wide_tilt,
    "tilts.cumulants_are_the_derivatives": wide_tilt,
    "tilts.steins_identity": shrunk_tilt,
    "variances.tilted_mean_is_the_conditional_mean": shrunk_tilt,
    "variances.correct_prior_makes_the_two_variances_equal": large_upsilon,
    "variances.unconditional_variance_splits": small_noise,
    "variances.conditional_variance_is_positive": small_noise,
    "assumptions.sequence_posterior_is_a_product": shifted_mean,
    "fixed_point.solution_is_a_fixed_point": StopsEarly(),
    "fixed_point.solution_is_unique": StopsEarly(),
    "fixed_point.solution_maximises_the_elbo": wrong("mean_field", "elbo", lambda elbo: elbo + 1e-6),
    "moment_bounds.bayes_estimator_is_near_the_mean_field": shifted_mean,
    "moment_bounds.variance_is_nearly_the_second_moment": wrong("mean_field", "mean", lambda mean: 0 * mean + 7),
    "growth.centring_at_large_p": wrong("mean_field", "mean", lambda mean: mean + 0.01),
    "moment_bounds.explicit_centring_is_near_the_mean_field": shifted_mean,
    "invariances.signs_do_not_matter": shifted_mean,
    "invariances.order_does_not_matter": ShiftsTheInterval(),
}
RATES = {
    "general_design.posterior_is_normal_about_the_mean_field": IgnoresTheCoupling(),
    "general_design.upsilon_converges": wrong("tilt", "variance", lambda variance: variance * 1.1),
    "general_design.mean_field_estimate_is_normal": wrong("limits", "varsigma2", lambda varsigma2: varsigma2 * 1.01),
    "white_noise.posterior_mean_is_normal": wrong("limits", "varsigma2", lambda varsigma2: varsigma2 * 0.99),
    "coverage.error_is_normal": wrong("limits", "tau2", lambda tau2: tau2 * 1.01),
    "approximation.divergence_is_small": wrong("mean_field", "elbo", lambda elbo: elbo * 0.99),
    "lemmas_coefficients.limits_exist_for_iid_coefficients[upsilon]": wrong("limits", "upsilon", lambda u: u * 1.01),
}


def run(suite, name, implementation, patch):
    stem, _, function = name.partition(".")
    function, _, case = function.removesuffix("]").partition("[")
    check = getattr(importlib.import_module(f"lowsnr.{suite}.test_{stem}"), f"test_{function}")
    arguments = [implementation] if "implementation" in inspect.signature(check).parameters else []
    if case:
        arguments.append(case)
    if hypothesis.is_hypothesis_test(check):
        configure(hypothesis.seed(0)(check), "quick", patch)
    with running(Run(name, 0, "quick")), using(implementation):
        check(*arguments)


@pytest.mark.parametrize("name", PROPERTIES)
def test_a_property_is_refuted_by_a_wrong_implementation(name, monkeypatch):
    with pytest.raises(Refuted):
        run("properties", name, PROPERTIES[name], monkeypatch)


@pytest.mark.parametrize("name", RATES)
def test_a_rate_is_refuted_by_a_wrong_implementation(name, monkeypatch):
    run("asymptotics", name, REFERENCE, monkeypatch)  # Nothing that this leaves in a cache may serve the wrong one.
    with pytest.raises(Refuted):
        run("asymptotics", name, RATES[name], monkeypatch)


def without_gamma(patch):
    original = Problem.from_data
    patch.setattr(Problem, "from_data", lambda X, y, prior, sigma2=1, gamma=1: original(X, y, prior, sigma2))


FAULTS = {
    "tilts.tilts_are_lipschitz_in_the_diagonal": lambda patch: patch.setitem(bounds.DIAGONAL_LIPSCHITZ, 1, 0.147),
    "variances.correct_prior_covers_at_its_level": lambda patch: patch.setattr(
        Limits, "coverage", Limits.naive_coverage
    ),
    "invariances.tempering_is_a_change_of_variance": without_gamma,
    "invariances.fractional_posterior_is_a_quadratic_interaction": without_gamma,
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_property_is_refuted_by_a_fault_elsewhere(name, monkeypatch):
    FAULTS[name](monkeypatch)
    with pytest.raises(Refuted):
        run("properties", name, REFERENCE, monkeypatch)


def phi1_of(change):
    """The centring of (3.8), with another function of d0 and d0 beta* in place of phi_1(d0 beta*)."""

    def fault(patch):
        def changed(prior, d0, means, noise):
            def phi1(at):
                return smoothed(prior, d0, at, noise).phi1

            return SimpleNamespace(phi1=change(phi1, d0, means / d0))

        patch.setattr(estimator, "smoothed", changed)

    return fault


def unweighted_in_the_checks(patch):
    patch.setattr(terms, "upsilon_of", lambda tilt, q: tilt.variance.mean(axis=-1))


def unweighted_in_the_reference(patch):
    patch.setattr(Problem, "upsilon", lambda self, q: self.prior.integrals(self.d, self.field.T).variance.mean(axis=-1))


def unweighted_in_both(patch):
    unweighted_in_the_checks(patch)
    unweighted_in_the_reference(patch)


def wider_null(patch):
    right = Sparse.constants
    patch.setattr(Sparse, "constants", lambda *given: right(*given)._replace(v=1.01 * right(*given).v))


def order(name, changed):
    return lambda patch: patch.setattr(bounds, name, changed)


without_d0 = phi1_of(lambda phi1, d0, beta: phi1(beta))
cubic = phi1_of(lambda phi1, d0, beta: beta**3 * phi1(d0))
without_p = order("local_fields_order", lambda case: case.alpha**2)
FALSE_THEOREMS = [
    ("asymptotics", "white_noise.posterior_mean_is_normal", without_d0),
    ("asymptotics", "white_noise.mean_field_estimate_is_normal", cubic),
    ("asymptotics", "general_design.posterior_mean_is_normal", cubic),
    ("asymptotics", "general_design.mean_field_estimate_is_normal", without_d0),
    ("asymptotics", "white_noise.posterior_is_normal_about_the_mean_field", unweighted_in_both),
    ("asymptotics", "white_noise.mean_field_posterior_is_normal", unweighted_in_the_reference),
    ("asymptotics", "general_design.mean_field_posterior_is_normal", unweighted_in_the_checks),
    ("asymptotics", "sparse.limit_is_accurate_with_many_rows", wider_null),
    ("properties", "growth.second_moment_has_its_order[slow-blocks]", order("second_moment_order", lambda case: 1)),
    ("properties", "growth.local_fields_have_their_order[slow-blocks]", without_p),
    ("properties", "growth.local_fields_at_large_p", without_p),
    ("properties", "growth.second_moment_at_large_p", without_p),
]


@pytest.mark.parametrize(("suite", "name", "edit"), FALSE_THEOREMS)
def test_an_edited_formula_is_refuted(suite, name, edit, monkeypatch):
    edit(monkeypatch)
    studies.forget()
    with pytest.raises(Refuted):
        run(suite, name, REFERENCE, monkeypatch)
    studies.forget()
