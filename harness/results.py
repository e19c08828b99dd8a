"""The stored form of a verify run, and the exit status that it implies."""

import json
import math
import platform
import re
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from typing import Any

FORMAT = 1
Result = dict[str, Any]

OK, FAILED, COULD_NOT_RUN, INCONCLUSIVE = range(4)


class UsageError(Exception):
    """A command cannot run as asked. The message names the cause."""


def plain(value: Any) -> Any:
    """Evidence as strict JSON values: arrays become lists, and NaN and infinity become text."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def versions() -> dict[str, str]:
    packages = ("lowsnr", "numpy", "scipy", "numba", "hypothesis")
    return {"python": platform.python_version()} | {name: version(name) for name in packages}


def matches(claim: str, prefix: str) -> bool:
    """Whether `--claim prefix` selects a claim. Numbers are whole: lemma-A.1 is not lemma-A.10."""
    boundary = r"(?!\d)" if prefix[-1:].isdigit() else ""
    return re.match(re.escape(prefix) + boundary, claim, re.IGNORECASE) is not None


def paper_order(result: Result) -> tuple[Any, ...]:
    """Sorts results by the paper's section and number, with other claims last."""
    numbered = re.fullmatch(r"([a-z]+)-([\dA-C])\.(\d+)(.*)", result["claim"])
    place = (numbered[2], int(numbered[3])) if numbered else ("4" if "figure" in result["claim"] else "Z", 99)
    return *place, result["claim"], result["role"] != "statement", result["check"]


def document(results: Iterable[Result], **run: Any) -> dict[str, Any]:
    """The JSON document of a run. Observations gate nothing, so they stand apart unless they broke."""
    ordered = sorted(results, key=paper_order)
    return {
        "format": FORMAT,
        **run,
        "versions": versions(),
        "results": [result for result in ordered if result["role"] != "observation"],
        "observations": [result for result in ordered if result["role"] == "observation"],
    }


def finding(check: str, verdict: str, statement: str, message: str) -> Result:
    """A result about a whole run, such as a gap in what was judged. Its claim is the first part of its id."""
    return {
        "check": check,
        "claim": check.partition(".")[0],
        "role": "statement",
        "expected": "holds",
        "verdict": verdict,
        "statement": statement,
        "erratum": None,
        "message": message,
        "replay": "",
        "evidence": {},
    }


def group_of(check: str) -> str:
    """The id of all the problems of a check under one family: a.b[normal] for a.b[normal/wide]."""
    return re.sub(r"/[^\]]*\]$", "]", check)


def dumps(stored: dict[str, Any]) -> str:
    return json.dumps(stored, indent=1, allow_nan=False) + "\n"


def unexpected(result: Result) -> bool:
    return surprising(result) and result["verdict"] != "inconclusive"


def surprising(result: Result) -> bool:
    """Whether a check ran, and ended as neither its role nor the caller's list of expected failures foresaw."""
    return result["verdict"] not in (result["expected"], "skipped") and "expected_failure" not in result


def exit_status(results: Sequence[Result]) -> int:
    if any(map(unexpected, results)):
        return FAILED
    if all(result["verdict"] == "skipped" for result in results):
        return COULD_NOT_RUN
    return INCONCLUSIVE if any(map(surprising, results)) else OK
