"""The `lowsnr` command. Command modules import heavy libraries only when run, which keeps --help quick."""

import argparse
import sys
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout
from importlib.metadata import version
from typing import Any

from lowsnr.cli import check, report, sweep, verify
from lowsnr.cli.streams import Unbreakable
from lowsnr.harness import environment
from lowsnr.harness.results import COULD_NOT_RUN, UsageError

INTERRUPTED = 130  # As a shell reports SIGINT.


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="lowsnr",
        description="Check the theorems of arXiv:2507.23285, or test a solver or sampler against them.",
        epilog="Exit status: 0 as expected, 1 a check failed, 2 could not run, 3 inconclusive.",
    )
    parser.add_argument("--version", action="version", version=f"lowsnr {version('lowsnr')}")
    commands = parser.add_subparsers(dest="command_name", metavar="COMMAND", required=True)
    for name, module in (("verify", verify), ("check", check), ("sweep", sweep), ("report", report)):
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.configure(command)
        command.set_defaults(run=module.run)
    args = parser.parse_args(argv)
    out: Any = Unbreakable(sys.stdout)
    errors: Any = Unbreakable(sys.stderr)
    with environment.changed(environment.ONE_THREAD), redirect_stdout(out), redirect_stderr(errors):
        status = _run(args)
        out.flush()
    return status


def _run(args: argparse.Namespace) -> int:
    try:
        return args.run(args)
    except (UsageError, OSError) as error:
        print(f"lowsnr {args.command_name}: {error}", file=sys.stderr)
        return COULD_NOT_RUN
    except KeyboardInterrupt:
        print(f"lowsnr {args.command_name}: interrupted", file=sys.stderr)
        return INTERRUPTED
