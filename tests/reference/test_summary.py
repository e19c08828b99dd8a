"""The table of coefficients, the chains behind it, and how a long call behaves."""

import io
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats
from support import PRIORS, need

from lowsnr.reference import Chains, Prior, Problem, chains, designs, moments, projection, sample, summary
from lowsnr.reference.mcmc import progress


@pytest.fixture(scope="module")
def named():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(12, 3)) + rng.normal(size=(12, 1)), columns=["age", "<b>dose</b>", "sex"])
    problem = Problem.from_data(X, 0.8 * X["age"] + rng.normal(size=12), PRIORS["spike-normal"])
    return problem, summary(problem, level=0.9)


def test_every_column_is_within_its_error(named):
    problem, found = named
    exact, laws = moments(problem), [projection(problem, i) for i in range(3)]
    assert np.all(np.abs(found.mean - exact.mean) <= found.mean_error)
    assert np.all(np.abs(found.sd - np.sqrt(exact.covariance.diagonal())) <= found.sd_error)
    assert np.all(np.abs(found.inclusion - [1 - law.masses[0] for law in laws]) <= found.inclusion_error)
    for law, low, high, error in zip(laws, found.low, found.high, found.tail_error, strict=True):
        assert law.cdf(low, strict=True) - error <= 0.05 <= law.cdf(low) + error
        assert law.cdf(high, strict=True) - error <= 0.95 <= law.cdf(high) + error


def test_errors_are_four_and_a_half_times_the_spread_between_runs():
    problem = Problem.from_statistics([[9, 8], [8, 9]], [3, 1], Prior.normal(0, 1))
    runs = [summary(problem, 0.5, rng=seed) for seed in range(16)]
    for name, exact in ("mean", 22 / 36), ("sd", (10 / 36) ** 0.5):
        scores = [4.5 * (getattr(run, name)[0] - exact) / getattr(run, f"{name}_error")[0] for run in runs]
        assert 1e-4 < stats.chi2.cdf(np.sum(np.square(scores)), 16) < 1 - 1e-4


def test_the_table_keeps_names(named):
    found = pickle.loads(pickle.dumps(named[1]))
    frame = found.to_frame()
    assert found.names == list(frame.index) == list(found.inclusion.index) == ["age", "<b>dose</b>", "sex"]
    assert frame.loc["sex", "high"] == found.high["sex"]
    assert frame["r_hat"].max() < 1.01 and frame["ess"].min() > 1_000
    assert repr(found).splitlines()[1].split()[:2] == ["age", f"{found.mean['age']:.4g}"]
    assert "<b>" not in found._repr_html_()


def test_a_long_table_shows_the_clearest_effects():
    field = np.zeros(120)
    field[77] = 90
    found = summary(
        Problem.from_statistics(
            100 * np.eye(120), field, Prior.mixture([(99, Prior.discrete([0])), (1, Prior.normal())])
        )
    )
    assert found.names == list(range(120))
    assert len(lines := repr(found).splitlines()) < 50
    assert any(line.split()[:2] == ["77", "0.8911"] for line in lines)


def test_inclusion_is_1_without_an_atom_at_0():
    assert list(summary(Problem.from_statistics(np.eye(2), [0, 1], PRIORS["atoms"])).inclusion) == [1, 1]


def test_chains_are_the_draws_of_sample(named):
    found = chains(named[0], 20, rng=3)
    np.testing.assert_array_equal(found.beta, sample(named[0], 640, 3).reshape(32, 20, 3))
    assert list(found.r_hat.index) == list(found.ess.index) == named[1].names


@pytest.fixture(scope="module")
def autoregressive():
    """Coefficients with known autocorrelations, one on which the chains disagree, and one that never moves."""
    noise = np.random.default_rng(0).normal(size=(8, 3001))
    series = [signal.lfilter([1], [1, -rho], noise) for rho in (0, 0.8, -0.3)]
    return Chains(np.stack([*series, noise + np.arange(8)[:, None] % 2, 0.1 + 0 * noise], axis=-1))


def test_diagnostics_find_a_known_autocorrelation(autoregressive):
    # Geyer's estimate of an integrated time t from N draws has a relative sd of about sqrt(12 t / N), or 7% here.
    assert autoregressive.ess[:3] == pytest.approx(24_000 * np.array([1, 0.2 / 1.8, 1.3 / 0.7]), rel=0.2)
    assert autoregressive.r_hat[:3].max() < 1.01
    assert autoregressive.r_hat[3] == pytest.approx(np.sqrt(1 + 0.25 * 16 / 15), rel=0.01)
    assert np.isnan([autoregressive.r_hat[4], autoregressive.ess[4]]).all()


@pytest.mark.peer
@pytest.mark.filterwarnings("ignore")
def test_arviz_takes_the_chains_and_agrees(autoregressive):
    need("arviz")
    import arviz

    posterior = arviz.convert_to_dataset({"beta": autoregressive.beta[:, :, :3]})
    assert arviz.rhat(posterior, method="split")["beta"].values == pytest.approx(autoregressive.r_hat[:3])
    assert arviz.ess(posterior, method="mean")["beta"].values == pytest.approx(autoregressive.ess[:3], rel=0.02)


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_is_shown_only_on_a_terminal(terminal, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "DELAY", 0)
    sample(designs.sequence(3).problem(PRIORS["uniform"], np.zeros(3)), 9, 0)
    assert ("warming up" in stream.getvalue()) == terminal


# The signal comes from another process. A thread could send it only while a kernel runs, which is the safe moment.
INTERRUPTED = """
import os, signal, subprocess, sys
from lowsnr.reference import Prior, Problem, sample

problem = Problem.from_statistics([[2, 1], [1, 2]], [0, 1], Prior.uniform())
calls = [lambda: sample(problem, 10**6), lambda: problem.prior.draw(3)]
sample(problem, 1), calls[1]()
signal.signal(getattr(signal, f"SIG{sys.argv[1]}"), signal.default_int_handler)
script = f"while read line; do sleep 0.005; kill -s {sys.argv[1]} {os.getpid()}; done"
with subprocess.Popen(["sh", "-c", script], stdin=subprocess.PIPE, bufsize=0) as sender:
    for attempt in range(80):
        try:
            sender.stdin.write(b"now\\n")
            while True:
                calls[attempt % 2]()
        except KeyboardInterrupt:
            print("interrupted")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal")
@pytest.mark.parametrize("name", ["INT", "ALRM"])
def test_ctrl_c_or_a_timeout_raises_and_never_crashes(name):
    done = subprocess.run([sys.executable, "-c", INTERRUPTED, name], capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stdout.count("interrupted")) == (0, 80), done.stderr
