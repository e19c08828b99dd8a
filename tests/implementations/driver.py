"""Runs the conformance checks in this process, which is far quicker than a run of the command for each."""

import os
from typing import NamedTuple

import pytest

from lowsnr.conformance import test_interval, test_limits, test_mean_field, test_sample, test_tilt
from lowsnr.harness.claims import Inconclusive, Refuted, Run, running
from lowsnr.harness.process import Misbehaved
from lowsnr.harness.subject import Local, Subject

SEED = int(os.environ.get("LOWSNR_TEST_SEED", "0"))
CHECKS = {
    f"{module.__name__.rpartition('.test_')[2]}.{name.removeprefix('test_')}": function
    for module in (test_tilt, test_mean_field, test_sample, test_interval, test_limits)
    for name, function in vars(module).items()
    if name.startswith("test_")
}


class Outcome(NamedTuple):
    check: str
    verdict: str
    message: str
    evidence: dict


def outcomes(implementation, families=None, seed=SEED, only=""):
    """The checks that apply, one at a time. They have the seeds that `lowsnr verify` gives them."""
    subject = Subject(Local(implementation), "under test")
    for name, check in CHECKS.items():
        for family in [family for family in subject.families if family in check.families]:
            if name.startswith(only) and name.partition(".")[0] in subject.methods and family in (families or [family]):
                if families:
                    subject.families = list(families)
                yield _outcome(Run(f"{name}[{family}]", seed, "quick"), check.direct, subject, family)


def _outcome(run, check, subject, family):
    verdicts = {Refuted: "refuted", Misbehaved: "error", Inconclusive: "inconclusive", pytest.skip.Exception: "skipped"}
    with running(run):
        try:
            check(subject, family)
        except tuple(verdicts) as ending:
            return Outcome(run.check, verdicts[type(ending)], str(ending), run.evidence)
    return Outcome(run.check, "holds", "", run.evidence)


def alarms(implementation, families=None, seed=SEED, only=""):
    return (seen for seen in outcomes(implementation, families, seed, only) if seen.verdict not in ("holds", "skipped"))
