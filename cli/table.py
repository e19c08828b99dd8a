"""The results of a verify run as text: a row for each statement, then whatever needs attention."""

import itertools
import textwrap
from collections import Counter
from typing import Any

from lowsnr.harness.results import Result, exit_status, unexpected

HEADLINES = ["PASSED", "FAILED", "NOTHING WAS CHECKED", "INCONCLUSIVE"]


def render(stored: dict[str, Any]) -> str:
    results = stored["results"]
    rows = [("statement", "verdict", "key number", "also")]
    rows += [_row(claim, list(group)) for claim, group in itertools.groupby(results, lambda result: result["claim"])]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    if stored["observations"]:
        lines += ["", "Observations, which gate nothing:"]
        lines += [
            f"  {seen['claim']}: {seen['evidence'].get('key', seen['message'])}" for seen in stored["observations"]
        ]
    for result in results:
        if result["verdict"] not in (result["expected"], "skipped"):
            lines += [
                "",
                f"{result['check']} ({result['claim']}): expected {result['expected']}, got {result['verdict']}",
            ]
            lines += [textwrap.indent(text, "    ") for text in (result["statement"], result["message"]) if text]
            lines += [f"    replay: {result['replay']}"]
    counts = Counter(
        "as expected" if r["verdict"] == r["expected"] else "failed" if unexpected(r) else r["verdict"] for r in results
    )
    tally = ", ".join(f"{counts[name]} {name}" for name in ("as expected", "failed", "inconclusive", "skipped"))
    headline = HEADLINES[exit_status(results + stored["observations"])]
    return "\n".join([*lines, "", f"{headline}: {tally} (seed {stored['seed']}, scale {stored['scale']})"])


def _row(claim: str, results: list[Result]) -> tuple[str, str, str, str]:
    surprises = sorted((r for r in results if r["verdict"] not in (r["expected"], "skipped")), key=unexpected)
    shown = surprises[-1] if surprises else next((r for r in results if r["verdict"] != "skipped"), results[0])
    verdict = shown["verdict"] if shown["role"] == "statement" else f"{shown['role']} {shown['verdict']}"
    refuted = [r for r in results if r["verdict"] == r["expected"] == "refuted"]
    errata = sorted({r["erratum"] for r in refuted if r["role"] == "erratum"})
    controls, skipped = sum(r["role"] == "control" for r in refuted), sum(r["verdict"] == "skipped" for r in results)
    notes = [f"printed form refuted ({', '.join(errata)})"] * bool(errata)
    notes += [f"{controls} control{'s' * (controls > 1)} refuted"] * bool(controls) + [f"{skipped} skipped"] * bool(
        skipped
    )
    verdict += " as corrected" * bool(errata and verdict == "holds")
    return claim, verdict.upper() if surprises else verdict, str(shown["evidence"].get("key", "")), "; ".join(notes)
