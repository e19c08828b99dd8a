import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from lowsnr.cli.main import main


@pytest.mark.parametrize("workers", [1, 2])
def test_junit_and_the_page_agree_with_the_stored_results(tmp_path, workers):
    (tmp_path / "faulty.py").write_text(
        "class Faulty:\n"
        "    priors = ('uniform',)\n"
        "    def tilt(self, prior, d, theta):\n"
        "        raise ValueError('<bad> & \\x1b[31m \\x00')\n"
    )
    command = [
        sys.executable,
        "-m",
        "lowsnr.cli",
        "verify",
        "--implementation=faulty.py:Faulty",
        "--check=tilt.large_fields",
    ]
    files = ["--junit=out/junit.xml", "--json=run.json", "--html=run.html", f"--workers={workers}"]
    done = subprocess.run([*command, *files], cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 1, done.stderr

    verdicts = [result["verdict"] for result in json.loads((tmp_path / "run.json").read_text())["results"]]
    [suite] = ElementTree.parse(tmp_path / "out/junit.xml").getroot()
    assert (
        int(suite.get("tests")) == len({(case.get("classname"), case.get("name")) for case in suite}) == len(verdicts)
    )
    assert int(suite.get("failures")) == verdicts.count("error") > 0
    assert int(suite.get("skipped")) == verdicts.count("skipped") > 0
    assert "<bad> &" in suite.find("testcase/failure").get("message")

    assert main(["report", str(tmp_path / "run.json"), "--html", str(tmp_path / "again.html")]) == 0
    assert (tmp_path / "again.html").read_bytes() == (tmp_path / "run.html").read_bytes()
