"""Writes docs/statements.md from the claims of the shipped checks. Run it with `make docs`."""

import importlib
import inspect
import pkgutil
from pathlib import Path

from lowsnr.harness.options import MARK
from lowsnr.harness.results import paper_order

PAGE = Path(__file__).parents[1] / "docs" / "statements.md"
INTRODUCTION = """# Statements and their checks

Each row is a check that `lowsnr verify` runs, with the verdict that it must reach. `make docs` writes this page from
the checks themselves, and a test fails if it is stale.

- *holds*: the check found no counterexample, or measured the stated rate. This is evidence, not proof.
- *printed form refuted*: the row states what the paper prints, and the check refutes it. See the [errata](errata.md).
- *control refuted*: the row drops a hypothesis or uses a wrong constant, to show that the check can fail.
- *observation*: a measurement that gates nothing.

Run one statement with `lowsnr verify --claim lemma-A.9`, or one check with `--check ID`. A check with several cases has
the case in brackets after its id.
"""
VERDICTS = {
    "statement": "holds",
    "erratum": "printed form refuted",
    "control": "control refuted",
    "observation": "observation",
}


def check_modules():
    for suite in ("properties", "asymptotics"):
        for found in pkgutil.iter_modules(importlib.import_module(f"lowsnr.{suite}").__path__):
            if found.name.startswith("test_"):
                yield suite, found.name


def checks():
    for suite, stem in check_modules():
        module = importlib.import_module(f"lowsnr.{suite}.{stem}")
        for name, function in inspect.getmembers(module, inspect.isfunction):
            for mark in getattr(function, "pytestmark", ()):
                if mark.name == MARK:
                    first_paragraph = inspect.getdoc(function).split("\n\n")[0]
                    yield mark.kwargs | {
                        "claim": mark.kwargs["name"],
                        "check": f"{stem.removeprefix('test_')}.{name.removeprefix('test_')}",
                        "text": " ".join(first_paragraph.split()),
                        "file": f"{suite}/{stem}.py",
                    }


def page():
    lines = [INTRODUCTION, "| statement | what the check asserts | verdict | check |", "|---|---|---|---|"]
    previous = None
    for row in sorted(checks(), key=paper_order):
        name = "" if row["claim"] == previous else f"**{row['claim']}**"
        previous = row["claim"]
        label = f" ([{row['erratum']}](errata.md#{row['erratum'].lower()}))" if row["erratum"] else ""
        text = row["text"].replace("|", "\\|").replace("*", "\\*").replace("<", "\\<")
        lines.append(f"| {name} | {text} | {VERDICTS[row['role']]}{label} | [{row['check']}](../{row['file']}) |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
