import json
from pathlib import Path

import pytest

from lowsnr.cli.main import main

FORMAT_1 = Path(__file__).with_name("format-1")


@pytest.fixture
def stored():
    """Reads the results of a real run, as format 1 stored them: paper, implementation or sweep."""
    return lambda name: json.loads((FORMAT_1 / f"{name}.json").read_text(encoding="utf-8"))


@pytest.fixture
def report(tmp_path):
    """Runs `lowsnr report` on a document, and returns the path that it wrote."""

    def run(document, kind="html"):
        (tmp_path / "stored.json").write_text(json.dumps(document))
        assert main(["report", str(tmp_path / "stored.json"), f"--{kind}", str(tmp_path / f"report.{kind}")]) == 0
        return tmp_path / f"report.{kind}"

    return run
