"""The measuring devices of asymptotics/, against plain simulation and closed forms."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from lowsnr.asymptotics import estimator, posterior
from lowsnr.asymptotics.batch import Batch
from lowsnr.asymptotics.coupling import Coupling, Expansion
from lowsnr.asymptotics.directions import Periodic
from lowsnr.asymptotics.experiments import EXPERIMENTS
from lowsnr.asymptotics.names import law
from lowsnr.asymptotics.pairs import paired
from lowsnr.asymptotics.patterned import Patterned
from lowsnr.asymptotics.setting import Setting
from lowsnr.asymptotics.truths import Leaning, Tied
from lowsnr.reference import Law, Problem, projection

PATTERN = (1.0, -2.0, 3.0, 1.0)
PATTERNED = Patterned((PATTERN, (1.0, 2.0, 3.0, -1.0)), (0.5, -0.4), excess=(0.5, 0.0, -0.25, 1.0))
SETTINGS = [
    Setting(12, prior="three-point", eigenvalue=0.8, gamma=0.7),
    Setting(12, design="anova", direction="contrast", sigma2=0.8, truth="ising"),
    Setting(12, design="white-noise", n="30*p", prior="skewed", truth="one-sided", direction="uneven"),
    Setting(12, design=PATTERNED, direction=Periodic(PATTERN, flips=1), prior="three-point", sigma2=0.7),
]


@pytest.mark.parametrize("fresh", [False, True])
@pytest.mark.parametrize("setting", SETTINGS)
def test_coupled_law_matches_plain_simulation(setting, fresh):
    rng, truth, n = np.random.default_rng(0), setting.truth, 200_000
    batch = Batch.draw(replace(setting, data_sets=2000), rng, lambda shape: truth.draw(shape if fresh else 12, rng))
    plain = replace(batch, noise=rng.standard_normal((n, 12)), beta=truth.draw((n, 12), rng) if fresh else batch.beta)
    small, large = (
        (b.estimates - fresh * b.beta @ setting.q) * (1 + b.upsilons - setting.limits.upsilon) for b in (batch, plain)
    )
    found = Coupling(batch, Expansion(setting, fresh)).law(small, 1.0)
    probes = np.quantile(large, levels := np.linspace(0.05, 0.95, 19))
    assert np.abs(found.cdf(probes) - levels).max() <= found.error + stats.kstwobign.isf(1e-4) / np.sqrt(n) < 0.02


def test_coupling_is_exact_for_a_normal_prior():
    """The estimate is then linear in the noise, so Theorem 3.4(b) holds at every p."""
    found = estimator.estimator(Setting(32, prior="normal", eigenvalue=-0.6, gamma=1.5), np.random.default_rng(0))
    assert found.distance <= found.error + 1e-5 < 2e-4


def test_corrected_estimate_is_nearer_to_the_posterior_mean_than_the_mean_field():
    setting, rng = Setting(128, prior="three-point", data_sets=8), np.random.default_rng(0)
    batch = Batch.draw(setting, rng, lambda shape: law("ising").draw(shape, rng))
    exact = [
        projection(Problem.from_statistics(batch.problem.gram, c, batch.problem.prior), setting.q).mean
        for c in batch.problem.field.T
    ]
    assert np.abs(batch.expanded_means() - exact).mean() < 0.15 * np.abs(batch.estimates - exact).mean()


def test_explicit_centring_is_unbiased_for_the_plain_distance():
    setting, rng = Setting(16, design="white-noise"), np.random.default_rng(0)
    plain = [posterior.posterior(setting, rng, "explicit").distance for _ in range(60)]
    quick = [posterior.explicit(setting, rng).distance for _ in range(15)]
    assert abs(np.mean(plain) - np.mean(quick)) < 4 * np.hypot(stats.sem(plain), stats.sem(quick))


def test_uncoupled_pairs_are_the_sequence_model():
    rng = np.random.default_rng(0)
    pairs = [paired(Setting(16, eigenvalue=0.0), rng).distance for _ in range(30)]
    plain = [posterior.posterior(Setting(16, design="sequence"), rng).distance for _ in range(30)]
    assert abs(np.mean(pairs) - np.mean(plain)) < 4 * np.hypot(stats.sem(pairs), stats.sem(plain))


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_experiment_depends_on_its_seed_alone(name):
    experiment = EXPERIMENTS[name]
    first, again, other = (
        experiment.measure(Setting(16, data_sets=64), np.random.default_rng(seed)) for seed in (0, 0, 1)
    )
    assert first == again != other
    assert 0 < first.distance < first.bound


def test_a_wrong_limit_is_seen():
    def wider(setting, beta):
        right = estimator.limit_given(setting, beta)
        return Law.normal(right.mean, 1.1 * right.variance)

    found = estimator.estimator(Setting(256, truth="ising", data_sets=256), np.random.default_rng(0), limit=wider)
    assert found.distance == pytest.approx(Law.normal(0, 1).distance(Law.normal(0, 1.1)), rel=0.1)


@pytest.mark.parametrize(
    ("setting", "route"),
    [
        (Setting(22, prior="skewed", eigenvalue=-0.8, sigma2=0.6, gamma=0.7, truth="normal"), "exact"),
        (Setting(37, design=PATTERNED, direction=Periodic(PATTERN), prior="spike-uniform", sigma2=0.7), "exact"),
        (Setting(7, design="white-noise", prior="three-point", direction="uneven"), "exact"),
        (Setting(30, design="sequence", prior="spike-normal"), "exact"),
        (Setting(24, design="white-noise"), "expansion"),
    ],
)
def test_posterior_means_are_exact_where_they_say_so(setting, route):
    rng = np.random.default_rng(0)
    batch = Batch.draw(replace(setting, data_sets=2), rng, lambda shape: setting.truth.draw(shape, rng))
    found = batch.posterior_means(rng)
    assert found.route == route
    if route == "exact":
        exact = [projection(problem, setting.q).mean for problem in batch.problem.responses()[:3]]
        assert found.values[:3] == pytest.approx(exact, abs=1e-6)


def test_the_coupling_has_an_error_of_order_one_over_p():
    def error(p):
        setting = Setting(p, "three-point", design=PATTERNED, direction=Periodic(PATTERN), sigma2=0.7, data_sets=128)
        equal_columns = replace(setting, design=replace(PATTERNED, excess=(0.0,)))
        return estimator.error(equal_columns, np.random.default_rng(0)).error

    assert error(2048) < error(128) / 8


def test_a_patterned_design_is_what_it_says():
    design, p = PATTERNED.build(18, 0.7, None), 18
    gram, root = np.asarray(design.gram), design.field(np.zeros((p, p)), np.eye(p))
    assert root.T @ root == pytest.approx(gram, abs=1e-12)
    assert gram.diagonal() == pytest.approx((1 + np.resize(PATTERNED.excess, p) / np.sqrt(p)) / 0.7)
    for flips in (0, 1):
        setting = Setting(40_000, design=PATTERNED, direction=Periodic(PATTERN, flips, 0.2), sigma2=0.7)
        image = setting.build(None).problem(setting.prior, setting.q).coupling(setting.q)
        assert setting.spectrum == pytest.approx((0.5, 0, 0.5))
        assert flips * setting.rate / 4 <= np.linalg.norm(image - 0.5 * setting.q) < setting.rate


@pytest.mark.parametrize("kind", [Tied, Leaning])
def test_a_tied_law_weights_each_coefficient_by_its_share_of_q(kind):
    truth, q = kind((0.5, 2.0, -1.0), PATTERN), Periodic(PATTERN).unit(24**4)
    beta, (points, weights) = truth.draw(len(q), None), truth.law.rule()
    assert [q**2 @ beta, q**2 @ beta**2] == pytest.approx([weights @ points, weights @ points**2], abs=5e-3)
