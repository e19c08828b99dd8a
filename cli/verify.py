"""Check the paper and the reference, or test your own implementation."""

import argparse
import math
import os
from pathlib import Path

from lowsnr.cli.reports.formats import require_page
from lowsnr.harness.adapters import BUILT_IN
from lowsnr.harness.results import Result, UsageError, document, dumps, exit_status


def configure(parser: argparse.ArgumentParser) -> None:
    subject = parser.add_mutually_exclusive_group()
    subject.add_argument(
        "--implementation", metavar="TARGET", help=f"MODULE:NAME, FILE.py:NAME or one of {', '.join(BUILT_IN)}"
    )
    subject.add_argument("--command", metavar='"PROGRAM ARGS"', help="a program that answers lines of JSON")
    parser.add_argument(
        "--timeout", type=float, metavar="SECONDS", help="for one call of it (default: 60, and 240 at full scale)"
    )
    parser.add_argument("--scale", choices=["quick", "full"], default="quick", help="default: quick")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")
    parser.add_argument("--workers", type=int, metavar="N", help="processes (default: one a core, up to 8)")
    parser.add_argument("--claim", action="append", metavar="PREFIX", help="only this statement, such as lemma-A.9")
    parser.add_argument("--check", action="append", metavar="ID", help="only the check with this id")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the results here")
    parser.add_argument("--html", type=Path, metavar="FILE", help="write a report here")
    parser.add_argument("--junit", type=Path, metavar="FILE", help="write JUnit XML here")


def run(args: argparse.Namespace) -> int:
    from lowsnr.cli import session, table

    _validate(args)
    outside = bool(args.implementation or args.command)
    # For a few checks, workers would cost more than they save.
    few = args.check or (args.claim and args.scale == "quick" and not outside)
    workers = args.workers or (1 if few else min(session.cores(), 8))
    results = session.run([session.CONFORMANCE] if outside else session.SUITES, _options(args), workers)
    about = {"implementation": _name(results)} if outside else {}
    stored = document(results, seed=args.seed, scale=args.scale, **about)
    if args.json:
        args.json.write_text(dumps(stored), encoding="utf-8")
    if args.html:
        from lowsnr.cli.reports.page import write_page

        write_page(stored, args.html)
    print(table.render(stored))
    return exit_status(results)


def _validate(args: argparse.Namespace) -> None:
    if args.workers is not None and args.workers < 1:
        raise UsageError(f"--workers must be at least 1, got {args.workers}")
    if args.timeout is not None and not 0 < args.timeout < math.inf:
        raise UsageError(f"--timeout must be a positive number of seconds, got {args.timeout}")
    for name in ("implementation", "command"):
        if getattr(args, name) == "":
            raise UsageError(f"--{name} is empty")
    if args.html:
        require_page(args.html)
    for path in filter(None, (args.json, args.html, args.junit)):
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
            raise UsageError(f"cannot write to {path}")


def _options(args: argparse.Namespace) -> list[str]:
    given = [(name, getattr(args, name)) for name in ("seed", "scale", "implementation", "command", "timeout")]
    given += [(name, value) for name in ("claim", "check") for value in getattr(args, name) or ()]
    options = [f"--lowsnr-{name}={value}" for name, value in given if value is not None]
    return options + ([f"--junitxml={args.junit}"] if args.junit else [])


def _name(results: list[Result]) -> str:
    """What the implementation calls itself."""
    for result in results:
        if "could_not_start" in result["evidence"]:
            raise UsageError(result["evidence"]["could_not_start"])
    return results[0]["evidence"]["implementation"]
