"""Checks that the caller expects to fail, each with a reason. The command and pytest treat them alike.

An id may name one problem, a check under one family of priors, or a check under all of them. Under each family that
it names, at least one problem must fail.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from lowsnr.harness.results import Result, UsageError, finding, group_of


class Listing(NamedTuple):
    """How one check comes to be expected to fail."""

    listed_as: str
    reason: str
    problems: int
    """How many problems that id names under this check's family."""


def parse(lines: Iterable[str], source: str) -> dict[str, str]:
    """The reason for each id. Blank lines and comments are left out."""
    reasons = {}
    for line in map(str.strip, lines):
        if line and not line.startswith("#"):
            check, _, reason = map(str.strip, line.partition(":"))
            if not check or not reason:
                raise UsageError(f"each line of {source} must read ID: REASON, got {line[:200]!r}")
            reasons[check] = reason
    return reasons


def read(path: Path) -> dict[str, str]:
    try:
        return parse(path.read_text(encoding="utf-8-sig").splitlines(), str(path))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise UsageError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def unexpected_passes(results: Sequence[Result]) -> list[Result]:
    """A failure for each family under which everything that an id names has run, and none of it failed."""
    groups = defaultdict(list)
    for result in results:
        for listing in result.get("listings", ()):
            groups[group_of(result["check"]), Listing(*listing)].append(result)
    found = []
    for (group, listing), members in groups.items():
        ran = [result for result in members if result["verdict"] != "skipped"]
        if len(members) == listing.problems and ran and not any("expected_failure" in result for result in ran):
            name = group if len(members) > 1 else members[0]["check"]
            message = f"unexpected pass: {name} holds, but {listing.listed_as} is expected to fail ({listing.reason})"
            found.append(finding(f"expected-failures.{name}", "refuted", "Each expected failure fails.", message))
    return found
