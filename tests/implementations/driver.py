"""Runs the conformance checks in this process, which is far quicker than a run of the command for each."""

import os
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import pytest

from lowsnr.conformance import (
    test_fit,
    test_fit_invariance,
    test_interval,
    test_limits,
    test_mean_field,
    test_sample,
    test_tilt,
)
from lowsnr.conformance.checks import OWN_MODEL
from lowsnr.harness.claims import Declined, Inconclusive, Refuted, Run, running
from lowsnr.harness.outside import Outside
from lowsnr.harness.process import Misbehaved
from lowsnr.harness.serve import answer

SEED = int(os.environ.get("LOWSNR_TEST_SEED", "0"))
TASKS = {
    f"{module.__name__.rpartition('.test_')[2]}.{name.removeprefix('test_')}[{task.label}]": task
    for module in (test_tilt, test_mean_field, test_sample, test_interval, test_limits, test_fit, test_fit_invariance)
    for name, function in vars(module).items()
    if name.startswith("test_")
    for task in function.tasks
}
VERDICTS = {
    Refuted: "refuted",
    Misbehaved: "error",
    Inconclusive: "inconclusive",
    Declined: "skipped",
    pytest.skip.Exception: "skipped",
}


@dataclass
class InProcess:
    """Stands in for a program and its process."""

    served: object
    python, hint, log = True, "", b""

    def start(self):
        return self

    def exchange(self, request, timeout, numbers):
        return answer(self.served, request)

    def close(self, grace=0.0):
        """There is nothing to end."""


class Local(Outside):
    """An object that follows the public contract, called in this process."""

    def __init__(self, served):
        super().__init__("under test", Path())
        self.served = served

    def program(self):
        return InProcess(self.served)


class Outcome(NamedTuple):
    check: str
    verdict: str
    message: str
    evidence: dict


def outcomes(served, families=None, seed=SEED, only="", design=None):
    """The checks that apply and whose ids contain `only`, one at a time, with the seeds of `lowsnr verify`."""
    implementation = Local(served)
    declared = implementation.declared
    for check, task in TASKS.items():
        taken = task.method in declared.methods and task.family in (*declared.families, OWN_MODEL)
        asked = task.family in (families or [task.family]) and fnmatchcase(check, f"*{only.replace('[', '[[]')}*")
        if taken and asked and declared.covers(task.recipe.regime) and (design or not task.recipe.needs_design):
            yield _outcome(Run(check, seed, "quick"), task, implementation, design)


def _outcome(run, task, implementation, design):
    with running(run):
        try:
            task.run(implementation, design)
        except tuple(VERDICTS) as ending:
            verdict = next(verdict for kind, verdict in VERDICTS.items() if isinstance(ending, kind))
            return Outcome(run.check, verdict, str(ending), run.evidence)
    return Outcome(run.check, "holds", "", run.evidence)


def alarms(*arguments, **options):
    return (seen for seen in outcomes(*arguments, **options) if seen.verdict not in ("holds", "skipped"))
