import json
from pathlib import Path

from lowsnr.cli.reports.page import write_page

STORED = Path(__file__).parents[1] / "reports" / "format-1" / "paper.json"


def test_page(benchmark, tmp_path):
    document = json.loads(STORED.read_text(encoding="utf-8"))
    benchmark.pedantic(write_page, (document, tmp_path / "page.html"), rounds=2)
    text = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert 0 < len(text) < 30_000 * text.count("<svg")
