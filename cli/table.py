"""The results of a verify run as text: a table, then whatever needs attention, then the verdict."""

import itertools
import textwrap
from collections import Counter
from typing import Any

from lowsnr.harness.results import Result, exit_status, unexpected

HEADLINES = ["PASSED", "FAILED", "NOTHING WAS CHECKED", "INCONCLUSIVE"]


def render(stored: dict[str, Any]) -> str:
    results, outside = stored["results"], "implementation" in stored
    sections = (
        [[f"Implementation: {stored['implementation']}"], _by_check(results)] if outside else [_by_claim(results)]
    )
    if stored["observations"]:
        keys = (f"  {seen['claim']}: {seen['evidence'].get('key', seen['message'])}" for seen in stored["observations"])
        sections.append(["Observations, which gate nothing:", *keys])
    sections += [notes(results)] * outside + _details([result for result in results if surprising(result)])
    headline = HEADLINES[exit_status(results + stored["observations"])]
    sections.append([f"{headline}: {tally(results)} (seed {stored['seed']}, scale {stored['scale']})"])
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def surprising(result: Result) -> bool:
    return result["verdict"] not in (result["expected"], "skipped")


def aligned(heading: tuple[str, ...], rows: list[tuple[str, ...]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(heading, *rows, strict=True)]
    return ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in [heading, *rows]] if rows else []


def _by_claim(results: list[Result]) -> list[str]:
    groups = itertools.groupby(results, lambda result: result["claim"])
    return aligned(("statement", "verdict", "key number", "also"), [row(name, list(group)) for name, group in groups])


def row(claim: str, results: list[Result]) -> tuple[str, ...]:
    surprises = sorted(filter(surprising, results), key=unexpected)
    shown = surprises[-1] if surprises else next((r for r in results if r["verdict"] != "skipped"), results[0])
    verdict = shown["verdict"] if shown["role"] == "statement" else f"{shown['role']} {shown['verdict']}"
    refuted = [r for r in results if r["verdict"] == r["expected"] == "refuted"]
    errata = sorted({r["erratum"] for r in refuted if r["role"] == "erratum"})
    controls, skipped = sum(r["role"] == "control" for r in refuted), sum(r["verdict"] == "skipped" for r in results)
    also = [f"printed form refuted ({', '.join(errata)})"] * bool(errata)
    also += [f"{controls} control{'s' * (controls > 1)} refuted"] * bool(controls)
    also += [f"{skipped} skipped"] * bool(skipped)
    verdict += " as corrected" * bool(errata and verdict == "holds")
    return claim, verdict.upper() if surprises else verdict, str(shown["evidence"].get("key", "")), "; ".join(also)


def _by_check(results: list[Result]) -> list[str]:
    rows: list[tuple[str, ...]] = [
        (result["check"], result["verdict"].upper(), "")
        if surprising(result)
        else (result["check"], result["verdict"], result["evidence"].get("detectable", ""))
        for result in results
        if result["verdict"] != "skipped"
    ]
    return aligned(("check", "verdict", "it would have caught"), rows)


def notes(results: list[Result]) -> list[str]:
    """What was left out, and what the implementation did that is odd but no fault."""
    reasons = Counter(result["message"] for result in results if result["verdict"] == "skipped")
    lines = [f"{count} skipped: {reason}" for reason, count in reasons.most_common()]
    if changed := sorted({name for result in results for name in result["evidence"].get("changed_inputs", ())}):
        lines.append(
            f"Note: it changed its inputs ({', '.join(changed)}). They were its own copies, so no harm is done."
        )
    if output := next(filter(None, (result["evidence"].get("output") for result in results)), None):
        lines.append(f"Note: it printed other output, which is no fault: {output.splitlines()[-1][:60]!r}")
    return lines


def _details(results: list[Result]) -> list[list[str]]:
    """An account of each surprise. A check of an implementation that fails under many priors gets one in full."""
    alike: dict[tuple[str, str], list[Result]] = {}
    for result in results:
        check = result["check"].partition("[")[0] if "implementation" in result["evidence"] else result["check"]
        alike.setdefault((check, result["verdict"]), []).append(result)
    sections = []
    for first, *others in alike.values():
        texts = [first["statement"], first["message"], f"replay: {first['replay']}"]
        texts += [f"also {other['check']}: {other['message'].splitlines()[0]}" for other in others]
        heading = f"{first['check']} ({first['claim']}): expected {first['expected']}, got {first['verdict']}"
        sections.append([heading, *(textwrap.indent(text, "    ") for text in texts if text)])
    return sections


def tally(results: list[Result]) -> str:
    counts = Counter(
        "as expected" if r["verdict"] == r["expected"] else "failed" if unexpected(r) else r["verdict"] for r in results
    )
    parts = [f"{counts[name]} {name}" for name in ("as expected", "failed", "inconclusive", "skipped")]
    if declined := sum(result["evidence"].get("declined", 0) for result in results):
        parts.append(f"{declined} problems declined")
    return ", ".join(parts)
