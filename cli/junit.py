"""Adds the findings about a whole run, which are no pytest tests, to the JUnit XML that pytest wrote."""

import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from lowsnr.harness.results import Result

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def add_failures(path: Path, findings: Sequence[Result]) -> None:
    tree = ElementTree.parse(path)
    suite = next(tree.iter("testsuite"))
    for result in findings:
        name, message = (_NOT_IN_XML.sub(" ", result[key]) for key in ("check", "message"))
        case = ElementTree.SubElement(suite, "testcase", classname=result["claim"], name=name, time="0")
        ElementTree.SubElement(case, "failure", message=message.partition("\n")[0]).text = message
    for count in ("tests", "failures"):
        suite.set(count, str(int(suite.get(count, 0)) + len(findings)))
    tree.write(path, encoding="utf-8", xml_declaration=True)
