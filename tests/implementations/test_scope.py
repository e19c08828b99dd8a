"""What a pass covers, the user's own design, baselines and expected failures, through the command."""

import json
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from implementations.driver import outcomes
from implementations.gallery import noise, sampler, when
from implementations.sound import SOUND
from lowsnr.cli import baseline
from lowsnr.cli.main import main
from lowsnr.harness import scope

SOLVERS = """
import os
import numpy as np

class Right:
    version = "1.0"
    priors = ("normal",)

    def mean_field(self, problem):
        precision = problem.gram + np.eye(len(problem.field)) / problem.prior.components[0].sd ** 2
        return np.linalg.solve(precision, problem.field)

class Uncoupled(Right):
    def supports(self, problem):
        return len(problem.field) == 1

class Worse(Right):
    version = "1.1 <b>"
    regime = "high temperature"

    def supports(self, problem):
        return len(problem.y) < 1000

    def mean_field(self, problem):
        if len(problem.field) == 1:
            os._exit(9)
        return super().mean_field(problem) * (1.01 if len(problem.y) < len(problem.field) else 1)

class WrongOnOurs(Right):
    def mean_field(self, problem):
        return super().mean_field(problem) * (1.01 if problem.X.shape == (30, 4) else 1)
"""
SMALL = ["--check=mean_field.small_problems[normal]", "--check=mean_field.real_designs[normal/totals]"]
DESIGN = np.random.default_rng(0).normal(size=(30, 1)) + np.random.default_rng(1).normal(size=(30, 4)) / 4


@pytest.fixture
def verify(tmp_path):
    (tmp_path / "solvers.py").write_text(SOLVERS)

    def run(name, *options, json_file="out.json"):
        command = [sys.executable, "-m", "lowsnr.cli", "verify", "--workers=1", f"--json={json_file}"]
        done = subprocess.run(
            [*command, f"--implementation=solvers:{name}", *options], cwd=tmp_path, capture_output=True, text=True
        )
        assert "Traceback" not in done.stderr
        done.stored = json.loads((tmp_path / json_file).read_text())
        done.verdicts = {result["check"]: result["verdict"] for result in done.stored["results"]}
        return done

    return run


def test_a_solver_that_declines_coupled_columns_is_inconclusive(verify, tmp_path):
    done = verify("Uncoupled", "--claim=mean_field", "--html=out.html", "--junit=out.xml")
    assert done.returncode == 3 and done.verdicts["coverage.mean_field"] == "inconclusive"
    last = "\n".join(done.stdout.splitlines()[-7:])
    page = (tmp_path / "out.html").read_text(encoding="utf-8")
    for text in (
        "Regime: correlated",
        "Tolerance: 1e-06",
        "judged: normal",
        "supports() returned",
        "--claim mean_field",
    ):
        assert text in last and text in page
    assert done.stored["scope"].items() >= {"regime": "correlated", "version": "1.0", "methods": ["mean_field"]}.items()
    assert "on coupled columns" in ElementTree.parse(tmp_path / "out.xml").find(".//failure").get("message")


def results_of(served, only):
    return [
        {"check": seen.check, "claim": seen.check.partition(".")[0], "verdict": seen.verdict, "evidence": seen.evidence}
        for seen in outcomes(served, ["normal"], only=only)
    ]


def test_a_sampler_that_answers_only_the_check_of_seeds_is_inconclusive():
    class Garbage:
        def supports(self, problem):
            return np.allclose(problem.gram, np.diag(problem.gram.diagonal())) and len(problem.field) > 50

        def sample(self, problem, draws, seed):
            return 1e6 + np.random.default_rng(seed).random((draws, len(problem.field)))

    (gap,) = scope.gaps(results_of(Garbage(), "sample"))
    assert "sample was not judged for accuracy on coupled columns" in gap["message"]


def test_a_regime_must_be_judged_to_be_claimed():
    class Weak(type(SOUND["coordinate-ascent"])):
        def supports(self, problem):
            return len(problem.field) == 2 and problem.sigma2 == 10

    (gap,) = scope.gaps(results_of(Weak(regime="correlated"), "_problems[*/p") + results_of(Weak(), "real_designs"))
    assert "in the correlated regime" in gap["message"]


def test_a_design_that_no_check_could_use_is_no_pass():
    results = [
        {"check": "tilt.large_fields[normal/a]", "claim": "tilt", "verdict": "holds", "evidence": {}},
        {"check": "sample.own_design[normal/a]", "claim": "sample", "verdict": "skipped", "evidence": {}},
    ]
    assert [gap["check"] for gap in scope.gaps(results)] == ["coverage.design"]


def test_each_problem_has_its_own_result_and_a_baseline_shows_what_changed(verify, tmp_path):
    assert verify("Right", *SMALL, "--seed=3", json_file="earlier.json").returncode == 0
    assert verify("Right", *SMALL, "--baseline=earlier.json").returncode == 0
    done = verify("Worse", *SMALL, "--baseline=earlier.json", "--inputs=inputs", "--html=out.html")
    assert (done.returncode, done.stored["seed"]) == (1, 3)
    changes = {entry["check"].partition("/")[2]: entry["now"] for entry in done.stored["baseline"]["regressions"]}
    assert {name: now.partition(":")[0] for name, now in changes.items()} == {
        "one-coefficient]": "fails",
        "wide]": "fails",
        "many-rows]": "is declined",
        "totals]": "is no longer judged",
    }
    assert done.verdicts["mean_field.small_problems[normal/positive-coupling]"] == "holds"
    assert all(text in done.stdout for text in ("version 1.0", "version 1.1", "regime was correlated"))
    assert "1.1 &lt;b&gt;" in (tmp_path / "out.html").read_text(encoding="utf-8")
    saved = json.loads((tmp_path / "inputs/mean_field.small_problems.normal.wide.json").read_text())
    assert len(saved["X"]) == len(saved["y"]) < len(saved["X"][0])


def test_results_of_the_first_release_serve_as_a_baseline():
    path = Path(__file__).parents[1] / "reports/format-1/implementation.json"
    earlier = baseline.read(path)
    held = [result for result in earlier["results"] if result["verdict"] == "holds"]
    now = [result | {"check": result["check"].replace("]", f"/{name}]")} for result in held for name in "ab"]
    run = {"seed": 0, "scale": "quick", "results": now}
    assert held and not baseline.compare(earlier, run, path)["regressions"]
    now[1] |= {"verdict": "skipped", "evidence": {"declined": 1, "reason": "no"}}
    assert baseline.compare(earlier, run, path)["regressions"] == [
        {"check": held[0]["check"], "now": "is declined: no"}
    ]


def test_expected_failures_name_problems_and_must_fail(verify, tmp_path):
    def run(*lines):
        (tmp_path / "known.txt").write_text("\r\n".join(["\ufeff# known", "", *lines]), encoding="utf-8")
        return verify("Worse", *SMALL, "--expected-failures=known.txt")

    crash = "mean_field.small_problems[normal/one-coefficient]: it crashes: see the tracker"
    assert run(crash).returncode == 1
    done = run("mean_field.small_problems: two of its problems fail")
    assert done.returncode == 0 and "2 expected failures" in done.stdout
    done = run(
        crash,
        "mean_field.small_problems[*/wide]: 1%",
        "mean_field.small_problems[normal/positive-coupling]: no",
        "a.b: c",
    )
    assert done.returncode == 1 and "unexpected pass" in done.stdout and "stale id a.b" in done.stdout
    assert "FAILED: 2 as expected, 2 failed" in done.stdout


def test_the_judges_run_on_the_users_own_design(verify, tmp_path):
    np.savetxt(tmp_path / "X.csv", DESIGN, delimiter=";", header="a;b;c;d", comments="")
    options = ["--design=X.csv", "--check=mean_field.own_design"]
    done = verify("Right", *options)
    assert done.returncode == 0 and "Your design: X.csv" in done.stdout
    failed = [result for result in verify("WrongOnOurs", *options).stored["results"] if result["verdict"] == "refuted"]
    assert len(failed) == 2 and np.allclose(failed[0]["evidence"]["input"]["X"], DESIGN)
    assert "--design=X.csv" in shlex.split(failed[0]["replay"])
    assert verify("Uncoupled", *options, "--check=mean_field.small_problems").returncode == 3


def test_samplers_and_intervals_are_judged_on_the_users_design(tmp_path):
    np.save(path := tmp_path / "X.npy", DESIGN)
    for name in ("gibbs", "normal-interval"):
        assert {seen.verdict for seen in outcomes(SOUND[name], only="own_design", design=path)} == {"holds"}
    wrong = sampler(when(lambda problem: np.array_equal(problem.X, DESIGN), noise(1.3)))
    assert {seen.verdict for seen in outcomes(wrong, ["normal"], only="own_design", design=path)} == {"refuted"}


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ("--design=holes.csv", "missing value in row 2"),
        ("--design=vector.npy", "must be a matrix"),
        ("--design=wide.npy", "limit is 2,048"),
        ("--design=zeros.npy", "largest entry"),
        ("--design=holes.csv --json=holes.csv", "would overwrite"),
        ("--baseline=none.json --json=none.json", "would overwrite"),
        ("--baseline=none.json", "no check held"),
        ("--baseline=holes.csv", "is not the results"),
        ("--expected-failures=holes.csv", "ID: REASON"),
        ("--expected-failures=absent.txt", "No such file"),
    ],
)
def test_bad_files_are_refused_before_anything_runs(tmp_path, monkeypatch, capsys, options, says):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "holes.csv").write_text("5,2\n3,\n")
    (tmp_path / "none.json").write_text('{"format": 1, "results": []}')
    for name, array in {"vector": np.ones(3), "wide": np.ones((2, 2049)), "zeros": np.zeros((3, 2))}.items():
        np.save(name, array)
    assert main(["verify", "--implementation=absent.py", *options.split()]) == 2
    assert says in capsys.readouterr().err
