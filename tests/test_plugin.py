"""The pytest plugin: how checks end, and the conformance checks inside another project's run."""

import numpy as np
import pytest

from lowsnr.harness import claims
from lowsnr.harness.claims import Refuted, Run, running
from lowsnr.harness.options import result_of
from lowsnr.harness.results import matches

ENDINGS = """
import pytest
from lowsnr.harness.claims import Inconclusive, Refuted, claim, record

ENDINGS = {"holds": None, "refuted": Refuted("no"), "inconclusive": Inconclusive("?"), "error": AssertionError("bug"),
           "skipped": pytest.skip.Exception("later")}

@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("role", [pytest.param(r, marks=claim("lemma-A.1", r)) for r in ("statement", "control")])
def test_it(role, ending):
    '''What it asserts.

    More.'''
    record(value=float("nan"))
    if ENDINGS[ending]:
        raise ENDINGS[ending]
"""
TILT = """
priors = ("normal",)

def tilt(prior, d, theta):
    variance = 1 / (d + prior.components[0].sd ** -2)
    return theta.clip(-100, 100) * variance, variance
"""


@pytest.fixture
def project(pytester, monkeypatch):
    """A project with one test, and a tilt that is wrong for large fields. project(settings, *options) runs it."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.delenv("PYTHONPATH", raising=False)
    pytester.makepyfile(**{"src/mine": TILT, "tests/test_own": "def check_own(): pass"})

    def run(settings, *options):
        pytester.makeini(f"[pytest]\npythonpath = src\npython_functions = check_*\n{settings}")
        return pytester.runpytest_subprocess("-p", "lowsnr.harness.plugin", "--strict-markers", *options)

    return run


def test_a_check_passes_just_when_it_ends_as_its_role_expects(pytester):
    pytester.makepyfile(test_endings=ENDINGS)
    reports = pytester.inline_run("--lowsnr-seed=4").getreports("pytest_runtest_logreport")
    results = {r.outcome + " " + r.nodeid: result_of(r) for r in reports if r.when == "call"}
    passed = {name.partition("[")[2] for name in results if name.startswith("passed")}
    assert (len(results), passed) == (10, {"statement-holds]", "control-refuted]"})
    for result in results.values():
        assert result["check"] == f"endings.it[{result['role']}-{result['verdict']}]"
        assert (result["statement"], result["evidence"]) == ("What it asserts.", {"value": "nan"})
        assert result["replay"] == f"lowsnr verify --seed=4 --scale=quick '--check={result['check']}'"


def test_an_unrelated_run_imports_nothing_heavy(project, pytester):
    pytester.makepyfile(test_light="import sys\ndef check_light(): assert not {'numpy', 'hypothesis'} & {*sys.modules}")
    project("").assert_outcomes(passed=2)


def test_one_line_adds_the_checks(project):
    done = project("lowsnr_implementation = mine")
    assert done.parseoutcomes().items() >= {"passed": 5, "failed": 8}.items()
    lines = ["*replay: lowsnr verify*--implementation=mine", "lowsnr: 12 checks ran*", "lowsnr: Regime: correlated*"]
    done.stdout.fnmatch_lines(lines)


def test_a_run_of_one_file_is_left_alone(project):
    project("lowsnr_implementation = mine", "tests/test_own.py").assert_outcomes(passed=1)


def test_a_package_named_with_pyargs_gets_the_checks(project, pytester):
    pytester.makepyfile(**{"src/mypkg/__init__": "", "src/mypkg/test_it": "def check_it(): pass"})
    assert project("lowsnr_implementation = mine", "--pyargs", "mypkg", "-k", "large_fields or check_it").ret == 1
    project("lowsnr_implementation = mine", "--pyargs", "mypkg.test_it").assert_outcomes(passed=1)


def test_a_check_of_the_paper_never_passes_in_the_name_of_code_that_it_did_not_call(project):
    options = ["--pyargs", "lowsnr.properties.test_random_sums", "-o", "python_functions=test_*", "-k", "fourth", "-rs"]
    done = project("lowsnr_implementation = mine", *options)
    assert done.ret == 1 and "passed" not in done.parseoutcomes()
    done.stdout.fnmatch_lines(["*does not call the implementation*"])


@pytest.mark.parametrize("option", ["--lowsnr-claim=sampel", "--lowsnr-check=tilt.ordinary_feilds"])
def test_one_misspelt_selection_fails_the_run(project, option):
    done = project("lowsnr_implementation = mine", "--lowsnr-claim=tilt", "--lowsnr-check=tilt.ordinary_fields", option)
    assert done.ret == 1 and "Did you mean" in done.stdout.str()


def test_expected_failures_unexpected_passes_and_stale_ids(project):
    settings = """lowsnr_implementation = mine
lowsnr_expected_failures =
    tilt.large_fields: we clip: for now
    tilt.short_columns[normal]: the same
    tilt.extreme_inputs[*/zero-d]: one problem
    tilt.extreme_inputs[normal/faint-prior]: another
    tilt.drawn_problems[normal]: fixed long ago
    tilt.ordinary_fields[normal]: none of its three problems fails
    tilt.renamed: who knows
"""
    done = project(settings, "tests", "-rxf", "-k", "tilt or own", "-p", "xdist.plugin", "-n1")
    assert done.parseoutcomes().items() >= {"passed": 1, "xfailed": 8, "xpassed": 3, "failed": 2}.items()
    done.stdout.fnmatch_lines_random(["*we clip: for now", "*XPASS*fixed long ago", "*stale id tilt.renamed*"])
    done.stdout.fnmatch_lines(["*unexpected pass: tilt.ordinary_fields?normal? holds*"])


def test_a_pass_without_coupled_columns_fails_the_run(project, pytester):
    solver = "priors = ['normal']\nsupports = lambda problem: len(problem.field) == 1\n"
    solver += "mean_field = lambda p: p.field / (p.gram[0] + p.prior.components[0].sd ** -2)"
    pytester.makepyfile(**{"src/shy": solver})
    done = project("lowsnr_implementation = shy", "-k", "mean_field and small", "-p", "xdist.plugin", "-n1")
    assert done.ret == 1 and "failed" not in done.parseoutcomes()
    done.stdout.fnmatch_lines(["*mean_field was not judged for accuracy on coupled columns*"])


def test_checking_nothing_fails_the_run(project):
    done = project("lowsnr_implementation = mine", "-k", "sample or own")
    assert done.ret == 1 and "Nothing was checked" in done.stdout.str()


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ("lowsnr_command = R", "not both"),
        ("lowsnr_expected_failure = a: b", "Did you mean lowsnr_expected_failures?"),
        ("lowsnr_timeout = soon", "positive number of seconds"),
        ("lowsnr_expected_failures = tilt.large_fields", "ID: REASON"),
    ],
)
def test_bad_settings_are_named(project, settings, says):
    done = project(f"lowsnr_implementation = mine\n{settings}")
    assert done.ret == pytest.ExitCode.USAGE_ERROR and says in done.stderr.str()


def test_random_numbers_depend_on_seed_check_and_label_alone():
    def first(check, seed, *labels):
        return Run(check, seed, "quick").rng(*labels).random()

    assert first("a", 0) == first("a", 0)
    assert len({first("a", 0), first("b", 0), first("a", 1), first("a", 0, "label")}) == 4


def test_comparisons_refute_and_never_pass_on_nan():
    with running(Run("a", 0, "quick")) as run:
        claims.assert_close([1, 2], [1, 2.25], 0.25)
        assert claims.assert_at_most([1, 3], [2, 4]) == 0.75
        assert run.evidence.items() >= {"largest_gap": 0.25, "worst_ratio": 0.75}.items()
        for compare, bad in ((claims.assert_close, (1, 2, 0.5)), (claims.assert_at_most, (2, 1, 0.5))):
            with pytest.raises(Refuted):
                compare(*bad)
            with pytest.raises(FloatingPointError):
                compare(np.nan, 1, 1)
    with pytest.raises(RuntimeError, match="no check is running"):
        claims.record(key="lost")


def test_a_misspelt_role_is_refused():
    with pytest.raises(ValueError, match="got 'controll'"):
        claims.claim("lemma-A.1", "controll")


def test_a_claim_prefix_selects_whole_numbers():
    assert matches("theorem-3.4a", "Theorem-3.4") and matches("lemma-A.10", "lemma-A")
    assert not matches("lemma-A.10", "lemma-A.1")
