"""A sweep's results as files and as text."""

import csv
import io
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from lowsnr.harness.results import dumps

FILES = ("results.csv", "series.csv", "results.json")
MAX_LINES = 60  # Of series on the terminal. The files have them all.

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


def varied(series: list[Record]) -> list[str]:
    """The parameters that tell the series apart. One that only some designs use counts if it varies among those."""
    names = series[0]["parameters"]
    return [name for name in names if len({each["parameters"][name] for each in series} - {None}) > 1]


def label(parameters: Record, names: Iterable[str]) -> str:
    return ", ".join(f"{name} {parameters[name]}" for name in names if parameters[name] is not None)


def key_number(series: Record) -> str:
    means, keys = series["largest"].get("means", {}), []
    if series["evidence"]:
        keys.append(series["evidence"]["key"])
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


def text(document: Record, folder: Path) -> str:
    series = document["series"]
    names = varied(series) or ["experiment"]
    table = [[*names, "verdict", "key number", "outside the hypotheses"]]
    for each in series[:MAX_LINES]:
        values = ["" if each["parameters"][name] is None else str(each["parameters"][name]) for name in names]
        table.append([*values, each["verdict"], key_number(each), "; ".join(each["outside"])])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
    lines += [f"... and {len(series) - MAX_LINES:,} more"] * (len(series) > MAX_LINES) + [""]
    reasons = Counter(each["reason"] for each in series if each["verdict"] == "inconclusive")
    lines += [f"{number} inconclusive: {reason}" for reason, number in reasons.most_common(3)]
    lines += [f"{n} failed, the first at {cell}:\n    {message}" for message, n, cell in failure_groups(document)[:10]]
    lines += [f"the worker at {worker} died, and Dask moved its cells" for worker in document["lost_workers"]]
    lines += ["The same command tries the failed cells again."] * bool(document["failures"])
    return "\n".join([*lines, ": ".join(headline(document)), f"Wrote {', '.join(FILES)} in {folder}"])
