"""Section 4: Theorem 4.1 and Figure 2."""

from dataclasses import replace
from functools import partial

import numpy as np

from lowsnr.asymptotics.estimator import LEVEL, coverage, error
from lowsnr.asymptotics.measurement import ROUNDING
from lowsnr.asymptotics.series import FRESH_DATA, check_rate
from lowsnr.asymptotics.setting import Setting
from lowsnr.harness.claims import assert_close, claim, current, record, require

MISSPECIFIED = Setting(design="planted", eigenvalue=0.4, prior="three-point", truth="ising", data_sets=1024)
TRUTHS = ("uniform", "spike-normal", "three-point")
GAP = "largest gap in coverage"


@claim("theorem-4.1a")
def test_error_is_normal():
    """Over beta* and the noise, q'(u - beta*) tends to N(0, tau^2)."""
    check_rate(error, MISSPECIFIED, FRESH_DATA, replicates=1)


@claim("theorem-4.1a", "control")
def test_error_has_the_posterior_variance():
    """Even under a wrong prior, q'(u - beta*) has the variance upsilon / (1 - lambda upsilon)."""
    check_rate(partial(error, variance="posterior_variance"), replace(MISSPECIFIED, data_sets=64), FRESH_DATA)


@claim("theorem-4.1b")
def test_coverage_tends_to_the_formula():
    """At every level, the paper's interval covers q'beta* with the probability (4.2), its sign corrected."""
    check_rate(coverage, MISSPECIFIED, FRESH_DATA, GAP, replicates=1)


@claim("theorem-4.1b", "control")
def test_naive_interval_covers_as_well():
    """The mean-field interval has the coverage (4.2) too."""
    check_rate(partial(coverage, naive=True), replace(MISSPECIFIED, data_sets=64), FRESH_DATA, GAP)


@claim("figure-2")
def test_simulated_coverage_lies_on_the_curves():
    """In all three panels both intervals cover as the curves say, and the naive one more just when lambda < 0.

    A coverage that converges at least as p^-1/2 is no further from its limit than from its value at p / 4.
    """
    run, panels = current(), []
    p, data_sets = (512, 4096) if run.full else (64, 1024)
    eigenvalues, marks = np.linspace(-0.95, 0.95, 39), [-0.8, -0.4, 0.4, 0.8]
    names = ("coverage", "naive_coverage")
    for truth in TRUTHS:
        base = Setting(p, truth=truth, data_sets=data_sets)
        limits = [replace(base, eigenvalue=value).limits for value in eigenvalues]
        curves = {name: np.array([getattr(limit, name)(LEVEL) for limit in limits]) for name in names}
        coarse = [coverage(replace(base, p=p // 4, eigenvalue=at), run.rng(truth, p // 4, at)) for at in marks]
        fine = [coverage(replace(base, eigenvalue=at), run.rng(truth, p, at)) for at in marks]
        simulated = {name: [point.extras[name] for point in fine] for name in names}
        simulated |= {"p": p, "eigenvalues": marks, "errors": [point.error for point in fine]}
        panels.append({"truth": truth, "eigenvalues": eigenvalues, **curves, "simulated": simulated})
        record(panels=panels)
        for name in names:
            for near, far in zip(fine, coarse, strict=True):
                allowed = abs(near.extras[name] - far.extras[name]) + 2 * near.error + far.error
                assert_close(near.extras[name], near.extras[f"limit_{name}"], allowed)
        for values, source in ((eigenvalues, curves), (marks, simulated)):
            higher = np.subtract(source["naive_coverage"], source["coverage"]) > ROUNDING
            require(np.array_equal(higher, np.less(values, -ROUNDING)), f"the naive interval covers more at {higher}")
