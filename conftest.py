"""Set-up for test runs in a clone."""

import os
from pathlib import Path

import pytest

pytest_plugins = ["pytester"]

# Parallel workers each get one core; this must be set before NumPy loads.
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(name, "1")


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    config.option.benchmark_disable = True  # Each benchmark runs once, untimed, unless --benchmark-enable is given.
    # numba notices a change only in a kernel's own file, and kernels call one another across files.
    reference = Path(__file__).parent / "reference"
    changed = max((reference / name).stat().st_mtime for name in ("pieces.py", "products.py", "tilt.py", "gibbs.py"))
    for index in reference.rglob("*.nbi"):
        if index.stat().st_mtime < changed:
            index.unlink(missing_ok=True)
