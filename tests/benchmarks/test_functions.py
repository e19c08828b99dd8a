"""The other public functions, on tiny inputs, at the usual size and at ten times that."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from scipy import stats
from support import PRIORS

from lowsnr.reference import Law, credible_interval, designs, diagnose, limits, mean_field, projection, sample


def slow(*values):
    return [pytest.param(*np.atleast_1d(value).tolist(), marks=pytest.mark.slow) for value in values]


def white(p, name="uniform", rows=None):
    prior = PRIORS[name]
    return designs.white_noise(p, rows or 4 * p * p, rng=0).simulate(prior, prior.draw(p, 1), 2)


@pytest.mark.parametrize("who", ["lowsnr", "truncnorm.stats"])
@pytest.mark.parametrize("size", [10, *slow(10**6)])
def test_tilt(race, size, who):
    """scipy gets the first 10,000 values: its time is linear in their number."""
    theta = np.random.default_rng(0).normal(size=size)[: 10**6 if who == "lowsnr" else 10**4]
    ways = {
        "lowsnr": lambda: PRIORS["uniform"].tilt(1.0, theta).variance,
        "truncnorm.stats": lambda: stats.truncnorm.stats(-1 - theta, 1 - theta, moments="mv")[1],
    }
    found, entry = race(f"`Prior.tilt`, uniform, {size:,} values", who, ways[who], 3, 1000)
    entry["units"] = len(theta)
    assert found[0] == pytest.approx(stats.truncnorm.var(-1 - theta[0], 1 - theta[0]))


@pytest.mark.parametrize(
    ("design", "p"),
    [
        ("ANOVA", 64),
        ("white noise", 16),
        *(pytest.param(*case, marks=pytest.mark.slow) for case in [("ANOVA", 10**6), ("white noise", 1024)]),
    ],
)
def test_distance(race, design, p):
    prior, q = PRIORS["uniform"], designs.contrast(p)
    made = designs.anova(p) if design == "ANOVA" else designs.white_noise(p, 4 * p * p, rng=0)
    beta = prior.draw(p, 1)

    def run():
        problem = made.simulate(prior, beta, 2)
        upsilon = q**2 @ prior.tilt(problem.d, problem.field).variance
        law = projection(problem, q)
        return law.distance(
            Law.normal(q @ mean_field(problem).mean, upsilon / (1 - q @ problem.coupling(q) * upsilon))
        ), law.error

    (distance, error), entry = race(f"exact KS distance, {design}, p = {p:,}", "lowsnr", run, 3)
    tracemalloc.start()
    run()
    entry["note"] = f"{distance:.1e} with error {error:.0e}; peak {tracemalloc.get_traced_memory()[1] / 1e6:,.0f} MB"
    tracemalloc.stop()
    assert error < distance < 1 / p


CALLS = {
    "`mean_field`": lambda problem: mean_field(problem).mean,
    "`sample`, 1,000 draws": lambda problem: sample(problem, 1000, 0),
    "`credible_interval`, flat q": lambda problem: credible_interval(problem, np.ones(problem.p)).low,
    "`credible_interval`, one coordinate": lambda problem: credible_interval(problem, 0).low,
    "`diagnose`": lambda problem: diagnose(problem, np.ones(problem.p)).bound_a1,
}


@pytest.mark.parametrize("p", [4, *slow(2, 200, 2000)])
@pytest.mark.parametrize("call", CALLS)
def test_by_size(race, call, p):
    problem = white(p, rows=40 * p)
    fresh = type(problem).from_statistics
    found, _ = race(
        f"{call}, uniform",
        f"p = {p:,}",
        lambda: CALLS[call](fresh(problem.gram, problem.field, problem.prior)),
        1 + 4 * (p < 2000),
    )
    assert np.isfinite(found).all()


@pytest.mark.parametrize("name", PRIORS)
@pytest.mark.parametrize("p", [2, *slow(200)])
def test_by_prior(race, name, p):
    problem = white(p, name, 40 * p)
    assert np.isfinite(race(f"`sample`, 1,000 draws, p = {p}", name, lambda: sample(problem, 1000, 0), 3)[0]).all()


@pytest.mark.parametrize("name", PRIORS)
@pytest.mark.parametrize("size", [2, *slow(10**5)])
def test_tilt_by_prior(race, name, size):
    theta = np.linspace(-3, 3, size)
    found, entry = race(f"`Prior.tilt`, {size:,} values", name, lambda: PRIORS[name].tilt(1.0, theta).mean, 3)
    entry["units"] = size
    assert np.all(np.diff(found) > 0)


@pytest.mark.parametrize("d0", [1, *slow(10, 1000)])
def test_limits(race, d0):
    found, _ = race("`limits`", f"d0 = {d0:,}", lambda: limits(PRIORS["uniform"], PRIORS["spike-normal"], d0, 0.5))
    assert 0 < found.varsigma2 < found.tau2


@pytest.mark.parametrize(
    "arguments", ["--help", *slow("--help", "verify --workers 2", "verify --workers 2, first run")]
)
def test_command(race, arguments, tmp_path, monkeypatch):
    if arguments.endswith("first run"):
        monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    command = [sys.executable, "-m", "lowsnr.cli", *arguments.removesuffix(", first run").split()]
    done, _ = race(
        f"`lowsnr {arguments}`",
        "lowsnr",
        lambda: subprocess.run(command, capture_output=True),
        1 if "verify" in arguments else 5,
    )
    assert done.returncode == 0
