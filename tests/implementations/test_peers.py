"""The shipped adapters, run on the real packages through the command."""

import json
import os
import subprocess
import sys

import pytest
from scipy.stats import truncnorm
from support import need

from implementations.driver import SEED

pytestmark = pytest.mark.peer


def verify(tmp_path, name, *options):
    """The exit status, and the results that were not skipped."""
    command = ["verify", f"--implementation={name}", f"--seed={SEED}", "--workers=1", "--json=out.json", *options]
    done = subprocess.run([sys.executable, "-m", "lowsnr.cli", *command], cwd=tmp_path, capture_output=True, text=True)
    if "It needs" in done.stderr and not os.environ.get("LOWSNR_REQUIRE_PEERS"):
        pytest.skip(done.stderr)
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
    need("Rscript")
    checks = ["sample.short_runs[spike-normal]", "sample.seeds[normal]", "sample.extreme_fields[spike-normal]"]
    status, results = verify(tmp_path, "bglr", *(f"--check={check}" for check in checks))
    assert (status, len(results)) == (0, 3)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "package"), [("bglr", "Rscript"), ("numpyro", "numpyro"), ("pymc", "pymc")])
def test_sound_sampler_passes(tmp_path, name, package):
    need(package)
    status, results = verify(tmp_path, name)
    assert (status, len(results)) == (0, 13 if name == "bglr" else 14)
