"""The results of a verify run as text: a table, then whatever needs attention, then the verdict."""

import itertools
import textwrap
from collections import Counter
from typing import Any

from lowsnr.cli import baseline
from lowsnr.harness import scope
from lowsnr.harness.paper import is_statement
from lowsnr.harness.results import Result, exit_status, group_of, surprising, unexpected

HEADLINES = ["PASSED", "FAILED", "NOTHING WAS CHECKED", "INCONCLUSIVE"]


def render(stored: dict[str, Any]) -> str:
    results, outside = stored["results"], "implementation" in stored
    sections = [[f"Implementation: {title(stored)}"], _by_check(results)] if outside else [_by_claim(results)]
    if stored["observations"]:
        keys = (f"  {seen['claim']}: {seen['evidence'].get('key', seen['message'])}" for seen in stored["observations"])
        sections.append(["Observations, which gate nothing:", *keys])
    if outside:
        sections.append(notes(results))
    sections += _details([result for result in results if surprising(result)])
    headline = HEADLINES[exit_status(results + stored["observations"])]
    settings = f"seed {stored['seed']}, scale {stored['scale']}"
    if "scope" in stored:
        settings += f", regime {stored['scope']['regime']}"
    sections.append([*coverage(stored), f"{headline}: {tally(results)} ({settings})"])
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def title(stored: dict[str, Any]) -> str:
    version = stored.get("scope", {}).get("version")
    return f"{stored['implementation']}, version {version}" if version else stored["implementation"]


def coverage(stored: dict[str, Any]) -> list[str]:
    """What the verdict covers, and how it compares with a baseline."""
    lines = baseline.lines(stored["baseline"]) if "baseline" in stored else []
    listed = Counter(result["expected_failure"] for result in stored["results"] if "expected_failure" in result)
    paper = [result for result in stored["results"] if is_statement(result["claim"])]
    others = [result for result in stored["results"] if not is_statement(result["claim"])]
    if paper and others:
        subject = "implementation" if "implementation" in stored else "reference"
        lines += [f"Checks of the paper: {tally(paper)}.", f"Checks of the {subject}: {tally(others)}."]
    lines += [f"Failed as listed ({count}): {reason}" for reason, count in listed.items()]
    return lines + (scope.lines(stored["scope"]) if "scope" in stored else [])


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
    also = []
    if errata:
        also.append(f"printed form refuted ({', '.join(errata)})")
    if controls:
        also.append(f"{controls} control{'s' if controls > 1 else ''} refuted")
    powers = [r["evidence"].get("power", {}) for r in results if r["verdict"] == r["expected"] == "holds"]
    if caught := [power["variance"] for power in powers if isinstance(power, dict) and power.get("variance")]:
        also.append(f"catches {100 * min(caught):.2g}% in the variance")
    if listed := sum("expected_failure" in r for r in results):
        also.append(f"{listed} failed as listed")
    if skipped:
        also.append(f"{skipped} skipped")
    if errata and verdict == "holds":
        verdict += " as corrected"
    return claim, verdict.upper() if surprises else verdict, str(shown["evidence"].get("key", "")), "; ".join(also)


def _by_check(results: list[Result]) -> list[str]:
    """A row for each check and family, which counts the verdicts of its problems."""
    groups: dict[str, list[Result]] = {}
    for result in results:
        if result["verdict"] != "skipped":
            groups.setdefault(group_of(result["check"]), []).append(result)
    rows: list[tuple[str, ...]] = []
    for check, members in groups.items():
        counts = Counter(map(_verdict, members))
        verdicts = [f"{verdict} ({count})" if len(members) > 1 else verdict for verdict, count in counts.items()]
        caught = [r["evidence"].get("detectable", "") for r in members if r["verdict"] == "holds"]
        rows.append((check, ", ".join(verdicts), max(caught, key=len, default="")))
    return aligned(("check", "verdict", "it would have caught"), rows)


def _verdict(result: Result) -> str:
    if "expected_failure" in result:
        return "failed as listed"
    return result["verdict"].upper() if surprising(result) else result["verdict"]


def notes(results: list[Result]) -> list[str]:
    """What was left out, and what the implementation did that is odd but no fault."""
    skipped = (result for result in results if result["verdict"] == "skipped")
    reasons = Counter(result["message"] for result in skipped if "reason" not in result["evidence"])
    lines = [f"{count} skipped: {reason}" for reason, count in reasons.most_common()]
    if changed := sorted({name for result in results for name in result["evidence"].get("changed_inputs", ())}):
        lines.append(
            f"Note: it changed its inputs ({', '.join(changed)}). They were its own copies, so no harm is done."
        )
    if output := next(filter(None, (result["evidence"].get("output") for result in results)), None):
        lines.append(f"Note: it printed other output, which is no fault: {output.splitlines()[-1][:60]!r}")
    return lines


def _details(results: list[Result]) -> list[list[str]]:
    """An account of each surprise. A check of an implementation that fails on many problems gets one in full."""
    alike: dict[tuple[str, str], list[Result]] = {}
    for result in results:
        check = result["check"].partition("[")[0] if "implementation" in result["evidence"] else result["check"]
        alike.setdefault((check, result["verdict"]), []).append(result)
    sections = []
    for first, *others in alike.values():
        texts = [first["statement"], first["message"], first["replay"] and f"replay: {first['replay']}"]
        texts += [f"also {other['check']}: {other['message'].splitlines()[0]}" for other in others]
        heading = f"{first['check']} ({first['claim']}): expected {first['expected']}, got {first['verdict']}"
        sections.append([heading, *(textwrap.indent(text, "    ") for text in texts if text)])
    return sections


def tally(results: list[Result]) -> str:
    counts = Counter(map(_outcome, results))
    parts = [f"{counts[name]} {name}" for name in ("as expected", "failed", "inconclusive", "skipped")]
    if counts["expected failures"]:
        parts.append(f"{counts['expected failures']} expected failures")
    if declined := sum(result["evidence"].get("declined", 0) for result in results):
        parts.append(f"{declined} problems declined")
    return ", ".join(parts)


def _outcome(result: Result) -> str:
    if result["verdict"] == result["expected"]:
        return "as expected"
    if "expected_failure" in result:
        return "expected failures"
    return "failed" if unexpected(result) else result["verdict"]
