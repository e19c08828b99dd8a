"""`sample` against the posterior's full conditionals and its exact moments."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from lowsnr.conformance import cases
from lowsnr.conformance.cases import MEDIUM, Case
from lowsnr.conformance.common import checks, each, refute
from lowsnr.conformance.priors import PRIORS
from lowsnr.conformance.sampling import SLOWEST, Trial
from lowsnr.harness.claims import current, record
from lowsnr.harness.contract import FAMILIES
from lowsnr.harness.subject import Subject

DRAWS = 8000
DRAWS_AT_SMALL_P = 6400
DRAWS_AT_LARGE_P = 1024


@checks("sample")
def test_small_problems(subject, family):
    """Draws follow the posterior: with one coefficient, strong coupling, y = 0, unequal or zero columns, and p > n."""
    _judge(subject, cases.small(PRIORS[family], current().rng()), DRAWS_AT_SMALL_P * subject.effort)


@checks("sample")
def test_fine_errors(subject, family):
    """Draws follow the posterior on a problem built to show small errors in the noise variance or the couplings."""
    _judge(subject, [cases.sensitive(PRIORS[family].symmetric, current().rng())], DRAWS * subject.effort, patience=8)


@checks("sample")
def test_large_problems(subject, family):
    """Draws follow the posterior at p = 520, under weak dense coupling and under one strong eigenvalue."""
    priors, rng = PRIORS[family], current().rng()
    d0 = 1 / priors.symmetric.variance
    eigenvalue = rng.choice([-0.8, 0.8]) * min(d0, 1 / cases.largest_variance(priors.symmetric, np.array([d0])))
    builders = [partial(cases.large, priors.skewed), partial(cases.planted, priors.symmetric, d0, eigenvalue, 0.5)]
    if subject.effort < 1:  # Here warm-up costs more than the draws, so the families take turns.
        del builders[FAMILIES.index(family) % 2]
    _judge(subject, (build(rng) for build in builders), DRAWS_AT_LARGE_P * subject.effort)


@checks("sample")
def test_extreme_fields(subject, family):
    """Draws follow the posterior with fields up to 1,000 of both signs."""
    problem = cases.extreme(PRIORS[family].skewed, current().rng())
    _judge(subject, [problem], DRAWS_AT_SMALL_P * subject.effort, excuse=2 * SLOWEST, settle=True)


@checks("sample")
def test_short_runs(subject, family):
    """As few draws as coordinates follow the posterior, from the first on, and again when one input changes."""
    _judge(subject, cases.repeated(PRIORS[family].skewed, family, current().rng()), MEDIUM)


@checks("sample", ("normal", "uniform"))  # Under other priors, long columns cannot fairly be coupled.
def test_warm_up(subject, family):
    """A chain that mixes quickly has forgotten its start, even where the prior is 20 times as wide as the posterior."""
    _judge(subject, [cases.distant(PRIORS[family].skewed, current().rng())], MEDIUM, excuse=8)


@checks("sample")
def test_seeds(subject, family):
    """One seed gives the same draws again, and different seeds share none."""
    X = np.eye(MEDIUM + 5, MEDIUM) / 2
    case = Case("y = 0, orthogonal columns", X, np.zeros(len(X)), 1.0, PRIORS[family].symmetric)
    each(subject, [case], partial(_compare_seeds, subject))


def _judge(subject: Subject, problems: Iterable[Case], draws: float, **options) -> None:
    each(subject, problems, lambda case: Trial(subject, case, int(draws), current().rng(case.name), **options).judge())


def _compare_seeds(subject: Subject, case: Case) -> None:
    def sample(seed: int, draws: int = MEDIUM) -> np.ndarray:
        return subject.ask("sample", (draws, case.p), problem=case.sent, draws=draws, seed=seed)

    start = int(current().rng().integers(2**20, 2**30))
    runs = {seed: sample(seed) for seed in (0, start, start + 1, start + 2**30, 2**31 - 1)}
    # Two independent draws agree in all 96 coordinates with a chance below 2^-96.
    owners: dict[bytes, int] = {}
    for seed, draws in runs.items():
        for row in draws[MEDIUM // 2 :]:
            if (other := owners.setdefault(row.tobytes(), seed)) != seed:
                whole = np.array_equal(draws, runs[other])
                cause = "the seed is ignored, in whole or in part" if whole else "calls share random state"
                refute(f"the draws of seeds {other} and {seed}", "shared", "all different", case, cause)
    for seed in (start, 0):
        if not np.allclose(sample(seed), runs[seed], 1e-4, 1e-4):
            cause = "the seed is ignored, or state carries over from an earlier call"
            refute(f"the draws of two calls with seed {seed}", "different", "equal", case, cause)
    sample(start, draws=1)
    record(key="reproducible", detectable="one draw shared between seeds, or one that a seed does not repeat")
