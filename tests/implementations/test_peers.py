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
from lowsnr.harness.process import Misbehaved
from lowsnr.harness.subject import Program, Subject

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
    assert (status, len(results)) == (0, 4)


def test_the_fault_in_sparsevb_is_found_and_explained(tmp_path):
    need("sparsevb")
    status, results = verify(tmp_path, "sparsevb")
    small = next(result["evidence"] for result in results if "small" in result["check"])
    assert status == 1 and "p = 1," in small["problem"]
    assert "odds of atom(0) multiplied by 0.606531 = exp(-0.5)" in small["cause"]


@pytest.mark.filterwarnings("ignore:invalid value")
def test_the_fault_in_truncnorm_is_found(tmp_path):
    if truncnorm.var(-1e4 - 1, -1e4 + 1) == pytest.approx(1e-8, rel=0.01):
        pytest.skip("this scipy has a sound truncnorm")
    status, results = verify(tmp_path, "truncnorm")
    assert status == 1 and any("negative variances" in result["evidence"].get("cause", "") for result in results)


def test_bglr_passes_the_short_checks(tmp_path):
    need_r("BGLR")
    checks = ["sample.short_runs[spike-normal]", "sample.seeds[normal]", "sample.extreme_fields[spike-normal]"]
    status, results = verify(tmp_path, "bglr", *(f"--check={check}" for check in checks))
    assert (status, len(results)) == (0, 3)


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
    with contextlib.closing(Subject(Program.of_command("Rscript defaults.R", tmp_path), "R")) as subject:
        assert (subject.name, subject.tolerance, len(subject.families)) == ("defaults", 1e-6, 7)
        assert subject.ask("tilt", (2, 1), d=np.ones(1), theta=np.array([2.5])).tolist() == [[2.5], [1]]
        with pytest.raises(Misbehaved, match=r"\(NaN\), the first at \[1, 0\]"):
            subject.ask("tilt", (2, 2), d=np.array([0.0, 1.0]), theta=np.ones(2))


@pytest.mark.slow
@pytest.mark.parametrize(("name", "checks"), [("bglr", 13), ("numpyro", 14), ("pymc", 14)])
def test_sound_sampler_passes(tmp_path, name, checks):
    need_r("BGLR") if name == "bglr" else need(name)
    status, results = verify(tmp_path, name)
    assert (status, len(results)) == (0, checks)
