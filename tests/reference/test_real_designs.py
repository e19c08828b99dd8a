"""The default interval on scikit-learn's data, against long runs of a sampler that shares no code with ours."""

import numba
import numpy as np
import pytest
from sklearn import datasets
from support import PRIORS, effective_size

from lowsnr.reference import Problem, credible_interval


def load(name, scaled):
    X, y = getattr(datasets, f"load_{name.removesuffix('_wide')}")(
        return_X_y=True, **{"scaled": False} if name == "diabetes" else {}
    )
    if name.endswith("_wide"):
        X, y = X[:: len(X) // 19], y[:: len(X) // 19]
    if scaled:
        X = (X - X.mean(axis=0)) / np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
    return X, (y - y.mean()) / y.std()


@numba.njit
def bounce(mean, root, low, high, draws, rng):
    """Exact Hamiltonian Monte Carlo for a normal law in a box, after Pakman and Paninski."""
    covariance, out, x = root @ root.T, np.empty((draws, len(mean))), (low + high) / 2 - mean
    for draw in range(draws):
        v, left = root @ rng.standard_normal(len(x)), np.pi / 2 * (0.5 + rng.random())
        while left > 0:
            time, wall = left, -1
            for j in range(len(x)):
                for side, bound in ((1.0, high - mean[j]), (-1.0, mean[j] - low)):
                    radius = np.hypot(x[j], v[j])
                    if radius > abs(bound):
                        hit = (np.arctan2(side * v[j], side * x[j]) - np.arccos(bound / radius)) % (2 * np.pi)
                        if hit < time:
                            time, wall = hit, j
            x, v, left = x * np.cos(time) + v * np.sin(time), v * np.cos(time) - x * np.sin(time), left - time
            if wall >= 0:
                v -= 2 * v[wall] / covariance[wall, wall] * covariance[wall]
        out[draw] = x + mean
    return out


def truncated_normal_draws(gram, field, draws, rng):
    """Under PRIORS["truncated"], which is skewed."""
    covariance = np.linalg.inv(gram + np.eye(len(field)) / 0.36)
    mean, root = covariance @ (field + 0.7 / 0.36), np.linalg.cholesky(covariance)
    return bounce(mean, root, -1.0, 1.0, draws + 500, rng)[500:]


@numba.njit
def collapsed(gram, field, draws, rng):
    """Metropolis on the set of nonzero coefficients, which are integrated out and then drawn."""
    p = len(field)
    out, used, best = np.zeros((draws, p)), np.zeros(p, np.bool_), 0.0
    factor, half, chosen = np.empty((0, 0)), np.empty(0), np.flatnonzero(used)
    for draw in range(draws):
        for _ in range(p):
            trial = used.copy()
            for _ in range(1 + (rng.random() < 0.3)):
                trial[rng.integers(0, p)] ^= True
            index = np.flatnonzero(trial)
            lower, solved = np.linalg.cholesky(gram[index][:, index] + np.eye(len(index))), field[index]
            for i in range(len(index)):
                solved[i] = (solved[i] - np.sum(lower[i, :i] * solved[:i])) / lower[i, i]
            score = np.sum(solved * solved) / 2 - np.log(np.diag(lower)).sum()
            if score - best > -rng.standard_exponential():
                used, best, factor, half, chosen = trial, score, lower, solved, index
        if len(chosen):
            out[draw][chosen] = np.linalg.solve(factor.T, half + rng.standard_normal(len(chosen)))
    return out


def spike_normal_draws(gram, field, draws, rng):
    return collapsed(gram, field, draws + 500, rng)[500:]


QUICK = [("diabetes", False, "truncated"), ("breast_cancer", True, "truncated"), ("digits", True, "truncated")]
QUICK += [("breast_cancer_wide", True, "spike-normal")]
CASES = [
    pytest.param(name, scaled, family, marks=[pytest.mark.slow] * ((name, scaled, family) not in QUICK))
    for name in ("diabetes", "breast_cancer", "digits", "breast_cancer_wide", "digits_wide")
    for scaled in (True, False)
    for family in ("truncated", "spike-normal")
]


@pytest.mark.parametrize(("name", "scaled", "family"), CASES)
def test_default_interval_has_the_right_tails(name, scaled, family, request):
    (X, y), rng = load(name, scaled), np.random.default_rng(0)
    p, sigma2 = X.shape[1], 0.5
    directions = np.column_stack([np.ones(p), X[0], np.eye(p)[:, [2, 3]], rng.normal(size=p)])
    found = credible_interval(Problem.from_data(X, y, PRIORS[family], sigma2), directions)
    run = truncated_normal_draws if family == "truncated" else spike_normal_draws
    values = (
        run(X.T @ X / sigma2, X.T @ y / sigma2, 100_000 if request.node.get_closest_marker("slow") else 25_000, rng)
        @ directions
    )
    size = effective_size(values)
    allowed = found.error + 4 * np.sqrt(0.025 * 0.975 / size)
    outside = np.maximum((values < found.low).mean(axis=0), (values > found.high).mean(axis=0))
    reaching = np.minimum((values <= found.low).mean(axis=0), (values >= found.high).mean(axis=0))
    assert np.all(found.error <= 0.005)
    assert np.all(allowed < 0.02), "the independent run is too short to tell"
    assert np.all(np.maximum(outside - 0.025, 0.025 - reaching) <= allowed)
