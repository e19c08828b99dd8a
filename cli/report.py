"""Turn the stored results of a verify run or a sweep into one self-contained page."""

import argparse
from pathlib import Path

from lowsnr.cli.reports.formats import plot_format
from lowsnr.harness.results import OK, UsageError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", type=Path, metavar="RESULTS", help="a file from verify --json, or a sweep's folder")
    parser.add_argument("--html", type=Path, metavar="FILE", help="write the page here")
    parser.add_argument("--svg", type=Path, metavar="FILE", help="write its first plot here: .svg, .pdf or .png")


def run(args: argparse.Namespace) -> int:
    from lowsnr.cli.reports import page, stored

    if not args.html and not args.svg:
        raise UsageError("say what to write, with --html FILE or --svg FILE")
    if args.svg:
        plot_format(args.svg)
    source = stored.locate(args.results)
    document = stored.read(source)
    for target, write in ((args.html, page.write_page), (args.svg, page.write_plot)):
        if target and target.exists() and target.samefile(source):
            raise UsageError(f"{target} holds the results; choose another name")
        if target:
            try:
                write(document, target)
            except page.UNRENDERABLE as error:
                raise UsageError(f"{source} is not as lowsnr stores results ({error!r})") from None
    return OK
