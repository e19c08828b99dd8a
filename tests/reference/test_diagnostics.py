import numpy as np
import pytest
from scipy import stats
from support import PRIORS, spiked

from lowsnr.reference import Prior, Problem, designs, diagnose


def test_error_terms_are_those_of_lemmas_a1_and_a2():
    rng = np.random.default_rng(0)
    X, c, q = rng.normal(size=(30, 6)) / 7, rng.normal(size=6), rng.normal(size=6)
    found = diagnose(Problem.from_statistics(X.T @ X, c, PRIORS["ising"]), 5 * q)
    q, d = q / np.linalg.norm(q), (X * X).sum(axis=0)
    A, mean, variance = np.diag(d) - X.T @ X, np.tanh(c), np.cosh(c) ** -2
    upsilon, alpha, epsilon = q**2 @ variance, (A**2).sum(axis=1).max(), A @ q - (q @ A @ q) * q
    r1, r2, r3 = np.sum((A @ (q * (variance - upsilon))) ** 2), np.sum((A @ mean) ** 2), np.sum((A @ mean) ** 4)
    r4, size = abs(q * (variance - upsilon) @ A @ mean), np.linalg.norm(epsilon)
    shared = r1**0.5 + (r3**0.5 + 6**0.5 * alpha + np.abs(q).max()) / upsilon
    assert found.bound_a1 == pytest.approx(shared + (alpha * r2) ** 0.5 + size)
    assert found.bound_a2 == pytest.approx(shared + r2**0.5 * (r1**0.5 + alpha**0.5 + size) + r4 + abs(epsilon @ mean))
    assert (found.norm2, found.norm_inf) == pytest.approx((np.linalg.norm(A, 2), np.linalg.norm(A, np.inf)))
    assert (found.d0, found.d_min, found.homogeneity) == pytest.approx((d.mean(), d.min(), np.sum((d - d.mean()) ** 2)))
    probes = rng.normal(size=(200_000, 6)) ** 3
    searched = (np.linalg.norm(probes @ A, 4, axis=1) / np.linalg.norm(probes, 4, axis=1)).max()
    assert 0.99 * searched <= found.norm4[0] <= 1.1 * searched <= 1.1 * found.norm4[1]
    assert found.norm4[1] == pytest.approx((found.norm2 * found.norm_inf) ** 0.5)


def test_a_bounded_prior_is_put_in_the_papers_units():
    gram, c, q = np.array([[1, 0.1], [0.1, 2]]), np.array([0.3, -1]), [1, 2]
    wide = diagnose(Problem.from_statistics(gram, c, Prior.uniform(-3, 1.5)), q)
    same = diagnose(Problem.from_statistics(9 * gram, 3 * c, Prior.uniform(-1, 0.5)), q)
    for name in vars(wide).keys() - {"intervals"}:
        assert getattr(wide, name) == pytest.approx(getattr(same, name))


def account(design, prior="uniform", q=None):
    return diagnose(design.problem(PRIORS[prior], np.zeros(design.p)), np.ones(design.p) if q is None else q)


@pytest.mark.parametrize(
    ("found", "temperature", "theorem"),
    [
        (lambda: account(designs.anova(10_000, 0.51)), "certified", "Theorem 3.4"),
        (lambda: account(designs.sequence(50)), "certified", "Theorem 3.4"),
        (lambda: account(designs.anova(100, 0.5)), "violated", "none: Assumption 2.1 is violated"),
        (
            lambda: account(designs.white_noise(100, 1500, rng=0)),
            "undecided",
            "none: Assumption 2.1 is undecided; sqrt(p) alpha_p is not",
        ),
        (lambda: account(designs.white_noise(100, 10**5, rng=0), "truncated"), "certified", "Theorem 3.1"),
        (lambda: account(designs.anova(100), "truncated"), "certified", "none: the prior is not symmetric"),
        (lambda: account(designs.anova(100), "spike-normal"), "certified", "none: the prior is unbounded"),
        (lambda: account(designs.anova(100), q=0), "certified", "none: q is localised"),
        (lambda: account(designs.anova(100), q=np.arange(100) < 50), "certified", "none: q is not near an eigenvector"),
        (
            lambda: diagnose(
                Problem.from_statistics(np.diag(np.arange(1.0, 31)), np.ones(30), PRIORS["ising"]), np.ones(30)
            ),
            "certified",
            "none: the columns' norms differ",
        ),
    ],
)
def test_names_the_theorem_that_applies(found, temperature, theorem):
    assert found().high_temperature == temperature
    assert found().theorem.startswith(theorem)


@pytest.mark.parametrize(("d0", "spread", "alike"), [(3, 8, True), (3, 10, False), (0.5, 0.9, True), (0.5, 1.1, False)])
def test_columns_are_alike_within_d0_or_1(d0, spread, alike):
    gram = np.diag(d0 + np.resize([-1, 1], 100) * np.sqrt(spread) / 10)
    assert (
        "norms differ"
        not in diagnose(Problem.from_statistics(gram, np.zeros(100), PRIORS["ising"]), np.ones(100)).theorem
    ) == alike


@pytest.mark.parametrize("length", [1e-149, 1e149])
def test_length_of_q_is_ignored(length):
    assert account(designs.anova(100), q=np.full(100, length)).delocalisation == pytest.approx(0.1)


def test_account_is_short_and_readable():
    assert str(account(designs.anova(100))).splitlines()[:7] == [
        "Assumption 2.1, high temperature   certified: 0.5 <= |A|_4 <= 0.5",
        "Assumption 2.2, strong mean field  sqrt(p) alpha_p = 0.05 at p = 100",
        "Assumption 2.3, homogeneity        sum (d_i - d0)^2 = 0, d0 = 0.5",
        "Eigenpair residual                 |Aq - lambda q| = 0, lambda = -0.5",
        "Delocalisation                     max |q_i| = 0.1",
        "Error terms of Lemmas A.1, A.2     0.481, 0.481 (constants unknown)",
        "Theorem that applies               Theorem 3.4, if the true coefficients are iid and symmetric",
    ]


def test_says_how_far_off_the_formula_is():
    """With X = I and one slab in a thousand, the exact law is a sum of 400 independent terms, which is simulated."""
    rng, p = np.random.default_rng(0), 400
    problem = Problem.from_data(np.eye(p), rng.normal(size=p), spiked(Prior.uniform(), 0.001))
    found = diagnose(problem, np.ones(p))
    sums = problem.prior.draw((40_000, p), rng, 1.0, problem.field).sum(axis=1)
    low, high = found.intervals.posterior
    assert [np.mean(sums < low), np.mean(sums > high)] == pytest.approx(
        [0.025] * 2, abs=0.005 + 4 * (0.025 / 40_000) ** 0.5
    )
    assert found.theorem.startswith("Theorem 3.4")
    assert found.intervals.width_error == pytest.approx(2 * 1.959964 * sums.std() / (high - low) - 1, abs=0.03)
    assert f"{-100 * found.intervals.width_error:.0f}% too narrow" in str(found).splitlines()[-1]


def test_says_that_the_formula_is_right_where_no_theorem_is_named():
    rng, p = np.random.default_rng(0), 200
    problem = designs.white_noise(p, 10_000, rng=rng).simulate(Prior.normal(0, 0.5), rng.normal(0, 0.5, p), rng)
    found, q = diagnose(problem, np.full(p, 0.1), level=0.9), np.full(p, 0.1)
    covariance = np.linalg.inv(np.asarray(problem.gram) + 4 * np.eye(p))
    exact = stats.norm.interval(0.9, q @ covariance @ problem.field, np.sqrt(q @ covariance @ q))
    assert found.theorem.startswith("none")
    assert found.intervals.end_error == pytest.approx(np.abs(np.subtract(exact, tuple(found.intervals.paper))).max())
    assert found.intervals.end_error < 0.002
    assert "The paper's 90% interval" in str(found)


def test_says_so_where_the_formula_gives_no_interval():
    text = str(account(designs.planted(8, 2, 2), "ising"))
    assert "none: method='clt' needs lambda_p upsilon_p < 1" in text
    assert "[-8, 8], by exact" in text
