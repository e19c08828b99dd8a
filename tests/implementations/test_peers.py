"""The shipped adapters, run on the real packages through the command."""

import contextlib
import json
import subprocess
import sys

import numpy as np
import pytest
from scipy.stats import truncnorm
from support import need, need_r

from implementations.driver import SEED
from lowsnr.harness.connection import Connection, Program
from lowsnr.harness.process import Misbehaved

pytestmark = pytest.mark.peer


def verify(tmp_path, name, *options):
    """The exit status, and the results that were not skipped."""
    command = ["verify", f"--implementation={name}", f"--seed={SEED}", "--workers=1", "--json=out.json", *options]
    done = subprocess.run([sys.executable, "-m", "lowsnr.cli", *command], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode != 2, done.stderr
    results = json.loads((tmp_path / "out.json").read_text())["results"]
    return done.returncode, [result for result in results if result["verdict"] != "skipped"]


@pytest.mark.parametrize(("name", "package"), [("sklearn", "sklearn"), ("sparsevb-corrected", "sparsevb")])
def test_sound_solver_passes(tmp_path, name, package):
    need(package)
    status, results = verify(tmp_path, name)
    assert status == 0 and len(results) > 25


def test_the_fault_in_sparsevb_is_found_and_explained(tmp_path):
    need("sparsevb")
    status, results = verify(tmp_path, "sparsevb")
    small = next(result["evidence"] for result in results if "one-coefficient" in result["check"])
    assert status == 1 and "p = 1," in small["problem"]
    assert "odds of atom(0) multiplied by 0.606531 = exp(-0.5)" in small["cause"]


@pytest.mark.filterwarnings("ignore:invalid value")
def test_the_fault_in_truncnorm_is_found(tmp_path):
    if truncnorm.var(-1e4 - 1, -1e4 + 1) == pytest.approx(1e-8, rel=0.01):
        pytest.skip("this scipy has a sound truncnorm")
    status, results = verify(tmp_path, "truncnorm")
    assert status == 1 and any("negative variances" in result["evidence"].get("cause", "") for result in results)


def test_the_fault_in_ashr_is_found_and_its_normal_priors_pass(tmp_path):
    need_r("ashr")
    status, results = verify(tmp_path, "ashr", "--check=tilt.large_fields", "--check=tilt.ordinary_fields")
    failed = [result for result in results if result["verdict"] != "holds"]
    assert status == 1 and all("[uniform/" in result["check"] for result in failed)
    assert any("NaN" in result["message"] and len(result["evidence"]["input"]["d"]) == 1 for result in failed)


def test_the_fault_in_susier_is_found(tmp_path):
    need_r("susieR")
    status, results = verify(tmp_path, "susier", "--check=mean_field.small_problems[*/one-coefficient]")
    assert status == 1 and [result["verdict"] for result in results] == ["holds", "refuted"]


def test_bglr_passes_the_short_checks(tmp_path):
    need_r("BGLR")
    checks = ["short_runs[spike-normal/new-y]", "seeds[normal]", "real_designs[spike-normal/genotype-blocks]"]
    status, results = verify(tmp_path, "bglr", *(f"--check=sample.{check}" for check in checks))
    assert (status, len(results)) == (0, 3)


R_LOOP = """
source(Sys.getenv("LOWSNR_R"))
serve(version = "2.1", regime = "high temperature", priors = "normal", mean_field = function(problem) {
  cat("thinking")
  p <- ncol(problem$X)
  if (p > 20) decline("it is too wide")
  if (p == 2) stop("two is unlucky")
  stopifnot(problem$prior$low == -Inf)
  solve(problem$gram + diag(p) / problem$prior$sd^2, problem$field)
})
"""


def test_the_loop_for_r_answers_declines_and_reports_errors(tmp_path):
    need_r()
    (tmp_path / "ridge.R").write_text(R_LOOP)
    status, results = verify(tmp_path, "ridge.R", "--check=mean_field.small_problems", "--check=mean_field.new_data")
    assert status == 1 and sorted(result["verdict"] for result in results) == ["error"] * 2 + ["holds"] * 3
    assert any("two is unlucky" in result["message"] for result in results)
    scope = json.loads((tmp_path / "out.json").read_text())["scope"]
    assert (scope["version"], scope["regime"]) == ("2.1", "high temperature")
    assert {entry["reason"] for entry in scope["declined"]} == {"it is too wide"}


R_DEFAULTS = """
input <- file("stdin", "r")
while (length(line <- readLines(input, n = 1)) > 0) {
  request <- jsonlite::fromJSON(line)
  print("thinking")
  result <- switch(request$method,
    hello = list(name = "defaults", methods = "tilt", priors = NULL, tolerance = 1e-6),
    tilt = list(mean = request$theta, variance = request$d / request$d)
  )
  cat(jsonlite::toJSON(list(id = request$id, result = result, error = NULL)), "\\n")
}
"""


def test_what_jsonlite_sends_by_default(tmp_path):
    need_r()
    (tmp_path / "defaults.R").write_text(R_DEFAULTS)
    with contextlib.closing(Connection(Program.of_command("Rscript defaults.R", tmp_path), "R")) as connection:
        assert (connection.declared.name, len(connection.declared.families)) == ("defaults", 7)
        assert connection.ask("tilt", (2, 1), d=np.ones(1), theta=np.array([2.5])).tolist() == [[2.5], [1]]
        with pytest.raises(Misbehaved, match=r"\(NaN\), the first at \[1, 0\]"):
            connection.ask("tilt", (2, 2), d=np.array([0.0, 1.0]), theta=np.ones(2))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bglr", "jags", "ldpred2", "numpyro", "pymc", "blackjax"])
def test_sound_sampler_passes(tmp_path, name):
    in_r = {"bglr": "BGLR", "jags": "rjags", "ldpred2": "bigsnpr"}
    need_r(in_r[name]) if name in in_r else need(name)
    status, results = verify(tmp_path, name)
    assert status == 0 and len(results) > 40
