import re
from pathlib import Path

import pytest

ALLOWED = {
    "reference": {"reference"},
    "harness": {"reference", "harness"},
    "properties": {"reference", "harness", "properties"},
    "asymptotics": {"reference", "harness", "asymptotics"},
}


@pytest.mark.parametrize("folder", ALLOWED)
def test_imports_go_one_way(folder):
    source = "".join(path.read_text(encoding="utf-8") for path in (Path(__file__).parents[1] / folder).rglob("*.py"))
    assert set(re.findall(r"(?:from|import) lowsnr\.(\w+)", source)) <= ALLOWED[folder]
    assert folder != "reference" or not re.search(r"(?:from|import) (?:pytest|hypothesis)", source)
