"""Priors and small tools that several test files share."""

import importlib.util
import os
import shutil
import subprocess

import numpy as np
import pytest
from scipy import stats

from lowsnr.reference import Prior


def spiked(slab, weight=0.5):
    return Prior.mixture([(1 - weight, Prior.discrete([0])), (weight, slab)])


PRIORS = {
    "uniform": Prior.uniform(),
    "ising": Prior.discrete([-1, 1]),
    "atoms": Prior.discrete([-1, 0.25, 1], [0.2, 0.5, 0.3]),
    "normal": Prior.normal(0.3, 0.8),
    "truncated": Prior.normal(0.7, 0.6, -1, 1),
    "half-normal": Prior.normal(0, 1, low=0),
    "spike-normal": spiked(Prior.normal()),
    "spike-uniform": spiked(Prior.uniform(-0.5, 1), 0.7),
    "beta": Prior.from_scipy(stats.beta(2, 5, loc=-1, scale=2)),
}


def need(name):
    """Skips a test whose peer, a module or a program, is absent. CI insists on the ones that it installs."""
    if not (shutil.which(name) or importlib.util.find_spec(name)):
        (pytest.fail if os.environ.get("LOWSNR_REQUIRE_PEERS") else pytest.skip)(f"{name} is not installed")


def need_r(*packages):
    """Like `need`, for R with jsonlite and these packages."""
    need("Rscript")
    names = ("jsonlite", *packages)
    if subprocess.run(
        ["Rscript", "-e", "".join(f"library({name});" for name in names)], capture_output=True
    ).returncode:
        (pytest.fail if os.environ.get("LOWSNR_REQUIRE_PEERS") else pytest.skip)(f"R lacks one of {', '.join(names)}")


def effective_size(series):
    """Geyer's initial positive sequence estimate, for each column."""
    n = len(series)
    spectrum = np.abs(np.fft.rfft(series - series.mean(axis=0), 2 * n, axis=0)) ** 2
    covariances = np.fft.irfft(spectrum, axis=0)[: n // 2 * 2]
    pairs = (covariances[::2] + covariances[1::2]) / covariances[0]
    return n / (2 * (pairs * np.cumprod(pairs > 0, axis=0)).sum(axis=0) - 1)
