"""Check the paper and the reference, or test your own implementation."""

import argparse
import os
from pathlib import Path

from lowsnr.harness.results import UsageError, document, dumps, exit_status


def configure(parser: argparse.ArgumentParser) -> None:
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

    if args.workers is not None and args.workers < 1:
        raise UsageError(f"--workers must be at least 1, got {args.workers}")
    for path in filter(None, (args.json, args.html, args.junit)):
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
            raise UsageError(f"cannot write to {path}")
    options = [f"--lowsnr-seed={args.seed}", f"--lowsnr-scale={args.scale}"]
    options += [f"--lowsnr-claim={prefix}" for prefix in args.claim or ()]
    options += [f"--lowsnr-check={check}" for check in args.check or ()]
    options += [f"--junitxml={args.junit}"] if args.junit else []
    workers = args.workers or (1 if args.check else min(session.cores(), 8))
    results = session.run(session.SUITES, options, workers)
    if not results:
        asked = ", ".join([*(args.claim or ()), *(args.check or ())])
        raise UsageError(f"no check matches {asked}. Claims look like theorem-3.4a, lemma-A.9 or figure-2")
    stored = document(results, seed=args.seed, scale=args.scale)
    if args.json:
        args.json.write_text(dumps(stored), encoding="utf-8")
    print(table.render(stored))
    if args.html:
        from lowsnr.cli.reports.page import write_page

        write_page(stored, args.html)
    return exit_status(results)
