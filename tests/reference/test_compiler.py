"""The cache of compiled kernels, on a copy of `compiler.py` with two small kernels in two files."""

import os
import shutil
import subprocess
import sys

import pytest

from lowsnr.reference.numerics import compiler

INNER = "from compiler import inlined\n\n@inlined\ndef inner():\n    return {}\n"
OUTER = "from compiler import compiled\nfrom inner import inner\n\n@compiled\ndef outer():\n    return inner()\n"


@pytest.fixture
def installed(tmp_path):
    shutil.copy(compiler.__file__, tmp_path)
    (tmp_path / "inner.py").write_text(INNER.format(1))
    (tmp_path / "outer.py").write_text(OUTER)
    return tmp_path


def run(folder, **environment):
    """The kernel's answer, and whether it came from the cache."""
    script = "from outer import outer; print(outer(), bool(outer.stats.cache_hits))"
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    done = subprocess.run(
        [sys.executable, "-B", "-c", script], cwd=folder, env=inherited | environment, capture_output=True
    )
    return done.stdout.decode().strip() or done.stderr.decode()


def test_a_change_to_a_called_kernel_reaches_its_callers(installed):
    assert [run(installed), run(installed)] == ["1 False", "1 True"]
    (installed / "inner.py").write_text(INNER.format(2))
    assert run(installed) == "2 False"


@pytest.mark.skipif(sys.platform == "win32", reason="the user's cache is elsewhere")
def test_kernels_run_where_nothing_can_be_written(installed):
    """A file stands where each folder would go, which stops even root."""
    (installed / "__pycache__").touch()
    nowhere = str(installed / "__pycache__" / "home")
    assert run(installed, HOME=nowhere, XDG_CACHE_HOME=nowhere) == "1 False"
