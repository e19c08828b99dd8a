"""Runs one claim-marked pytest item and turns the way it ended into a result."""

import inspect
import json
import shlex
import sys
from collections.abc import Generator

import pytest

from lowsnr.harness.claims import Inconclusive, Refuted, Run, running, stable_seed
from lowsnr.harness.plugin import RESULT, check_id, chosen
from lowsnr.harness.results import Result, plain


def judged(item: pytest.Function, mark: pytest.Mark) -> Generator[None, object, object]:
    """Wraps the call of a check, so that pytest passes it just when it ends as its role expects."""
    run = Run(check_id(item), item.config.option.lowsnr_seed, item.config.option.lowsnr_scale)
    hypothesis = sys.modules.get("hypothesis")  # It is slow to import, and a check that uses it has done so.
    if hypothesis and hypothesis.is_hypothesis_test(item.function):
        hypothesis.seed(stable_seed(run.seed, run.check))(item.function)
    ending = None
    with running(run):
        try:
            yield
        except (Exception, pytest.skip.Exception, pytest.fail.Exception) as raised:
            ending = raised
    result = _result(item, mark, run, ending)
    item.stash[RESULT] = json.dumps(result)
    if result["verdict"] == result["expected"]:
        return None
    if ending and result["verdict"] != "skipped":
        if "problem" in run.evidence or "could_not_start" in run.evidence:  # The harness's own frames would be noise.
            pytest.fail(f"{result['message']}\nreplay: {result['replay']}", pytrace=False)
        ending.add_note(f"replay: {result['replay']}")
    raise ending or pytest.fail.Exception(f"this {result['role']} should be refuted, but it holds")


def _result(item: pytest.Function, mark: pytest.Mark, run: Run, ending: BaseException | None) -> Result:
    role, verdict = mark.kwargs["role"], _verdict(ending)
    message = "\n".join([str(ending), *getattr(ending, "__notes__", [])]) if ending else ""
    if verdict == "error":
        message = f"{type(ending).__name__}: {message}"
        role = "statement" if role == "observation" else role  # A broken measurement does gate the run.
    return {
        "check": run.check,
        "claim": mark.kwargs["name"],
        "role": role,
        "expected": "refuted" if role in ("erratum", "control") else "holds",
        "verdict": verdict,
        "statement": " ".join((inspect.getdoc(item.function) or "").split("\n\n")[0].split()),
        "erratum": mark.kwargs["erratum"],
        "message": message,
        "replay": _replay(item.config, run),
        "evidence": plain(run.evidence),
    }


def _replay(config: pytest.Config, run: Run) -> str:
    words = ["lowsnr", "verify", f"--seed={run.seed}", f"--scale={run.scale}", f"--check={run.check}"]
    if choice := chosen(config):
        words += [f"--{choice.kind}={choice.text}"] + ([f"--timeout={choice.timeout:g}"] if choice.timeout else [])
    return shlex.join(words)


def _verdict(ending: BaseException | None) -> str:
    match ending:
        case None:
            return "holds"
        case Refuted():
            return "refuted"
        case Inconclusive():
            return "inconclusive"
        case pytest.skip.Exception():
            return "skipped"
    return "error"
