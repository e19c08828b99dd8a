"""A sweep's results as files and as text."""

import csv
import io
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from lowsnr.cli import table
from lowsnr.harness.results import dumps

FILES = ("results.csv", "series.csv", "results.json")
MAX_LINES = 40  # Of each table on the terminal. The files have every series.

Record = dict[str, Any]


def write(folder: Path, rows: list[Record], document: Record) -> None:
    """Each file is replaced whole or not at all."""
    texts = _csv(rows), _csv(list(map(_series_row, document["series"]))), dumps(document)
    for name, content in zip(FILES, texts, strict=True):
        partial = folder / f".{name}.partial"
        try:
            partial.write_text(content, encoding="utf-8", newline="")
            partial.replace(folder / name)
        except OSError as error:
            partial.unlink(missing_ok=True)
            raise OSError(f"cannot write {folder / name}: {error}. Its cells are safe; run the same command") from None


def _series_row(series: Record) -> Record:
    evidence, largest = series["evidence"], series["largest"]
    low, high = (float(end) + evidence["stated_slope"] for end in evidence["excess_slope"]) if evidence else (None,) * 2
    return {
        **series["parameters"],
        "claim": series["claim"],
        "outside": "; ".join(series["outside"]),
        "verdict": series["verdict"],
        "slope": evidence.get("slope"),
        "slope_low": low,
        "slope_high": high,
        "stated_slope": evidence.get("stated_slope"),
        "reason": series["reason"],
        "largest_p": largest.get("p"),
        **largest.get("means", {}),
    }


def _csv(rows: list[Record]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list({name: None for row in rows for name in row}), lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _inert(value) for name, value in row.items()} for row in rows)
    return text.getvalue()


def _inert(value: Any) -> Any:
    """Keeps a spreadsheet from taking text for a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value


def grouped(items: Iterable[Any], key: Callable[[Any], Any]) -> dict[Any, list[Any]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def varied(series: list[Record]) -> list[str]:
    """The parameters that tell the series apart."""
    return [name for name in series[0]["parameters"] if len({each["parameters"][name] for each in series}) > 1]


class Table(NamedTuple):
    title: str
    fixed: str
    columns: list[str]
    series: list[Record]
    omitted: int


def tables(series: list[Record], limit: int) -> list[Table]:
    """One for each experiment and design, with at most `limit` series."""
    found = []
    for title, group in grouped(series, lambda each: "{experiment}, {design}".format(**each["parameters"])).items():
        columns, first = varied(group), group[0]["parameters"]
        fixed = label(first, [name for name in first if name not in (*columns, "experiment", "design")])
        found.append(Table(title, fixed, columns, group[:limit], len(group[limit:])))
    return found


def label(parameters: Record, names: Iterable[str]) -> str:
    return ", ".join(f"{name} {parameters[name]}" for name in names if parameters[name] is not None)


def key_number(series: Record) -> str:
    means, keys = series["largest"].get("means", {}), []
    if series["evidence"]:
        keys.append(
            series["evidence"]["key"] + " (the bound does not fall)" * (series["evidence"]["stated_slope"] >= 0)
        )
    elif means:
        keys.append(f"distance {means['distance']:.2g}")
    if "coverage" in means:
        keys.append(f"coverage {means['coverage']:.3f}, mean-field {means['naive_coverage']:.3f}")
    return "; ".join(keys)


def headline(document: Record) -> tuple[str, str]:
    """Whether the sweep finished cleanly, and its counts."""
    failures, lost = len(document["failures"]), len(document["lost_workers"])
    verdicts = Counter(series["verdict"] for series in document["series"])
    counts = [f"{document['cells'] - failures:,} of {document['cells']:,} cells finished"]
    counts += [f"{lost} worker{'s' * (lost > 1)} died"] * bool(lost)
    counts += ["series: " + ", ".join(f"{number:,} {verdict}" for verdict, number in verdicts.most_common())]
    return "CELLS FAILED" if failures else "A WORKER DIED" if lost else "FINISHED", "; ".join(counts)


def failure_groups(document: Record) -> list[tuple[str, int, str]]:
    """Each distinct failure, its count and its first cell, the commonest first."""
    first = {cell["failure"]: cell for cell in reversed(document["failures"])}
    return [
        (message, number, label(first[message], [name for name in first[message] if name != "failure"]))
        for message, number in Counter(cell["failure"] for cell in document["failures"]).most_common()
    ]


def _lines(shown: Table) -> list[str]:
    rows = [
        (*(str(s["parameters"][name]) for name in shown.columns), s["verdict"], key_number(s), "; ".join(s["outside"]))
        for s in shown.series
    ]
    return [
        f"{shown.title} ({shown.series[0]['claim']}): {shown.fixed}",
        *table.aligned((*shown.columns, "verdict", "key number", "outside the hypotheses"), rows),
        *[f"... and {shown.omitted:,} more"] * bool(shown.omitted),
        "",
    ]


def text(document: Record, folder: Path) -> str:
    series = document["series"]
    lines = [line for shown in tables(series, MAX_LINES) for line in _lines(shown)]
    reasons = Counter(each["reason"] for each in series if each["verdict"] == "inconclusive")
    lines += [f"{number} inconclusive: {reason}" for reason, number in reasons.most_common()]
    lines += [f"{n} failed, the first at {cell}:\n    {message}" for message, n, cell in failure_groups(document)[:10]]
    lines += [f"the worker at {worker} died, and Dask moved its cells" for worker in document["lost_workers"]]
    lines += ["The same command tries the failed cells again."] * bool(document["failures"])
    return "\n".join([*lines, ": ".join(headline(document)), f"Wrote {', '.join(FILES)} in {folder}"])
