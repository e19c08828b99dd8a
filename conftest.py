"""Set-up for test runs in a clone."""

import os

import pytest

pytest_plugins = ["pytester"]

# Parallel workers each get one core; this must be set before NumPy loads.
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(name, "1")


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    config.option.benchmark_disable = True  # Each benchmark runs once, untimed, unless --benchmark-enable is given.
