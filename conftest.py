"""Set-up for test runs in a clone."""

import os
from pathlib import Path

pytest_plugins = ["pytester"]

# Parallel workers each get one core; this must be set before NumPy loads.
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(name, "1")


def pytest_configure():
    """Drop compiled kernels older than the piece table's layout: numba only watches a kernel's own file."""
    reference = Path(__file__).parent / "reference"
    changed = (reference / "pieces.py").stat().st_mtime
    for index in reference.rglob("*.nbi"):
        if index.stat().st_mtime < changed:
            index.unlink(missing_ok=True)
