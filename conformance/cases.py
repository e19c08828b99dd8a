"""The problems that implementations are given. They come in few shapes, since some compile once for each.

All are fair: the spectral norm of A, times the largest variance of any coordinate's tilt, is at most 0.9.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.fft import dct

from lowsnr.conformance import oracle, priors
from lowsnr.conformance.priors import Family
from lowsnr.harness.contract import Message
from lowsnr.reference import LowRank, Prior, Problem

SMALL, MEDIUM, LARGE = 12, 96, 520


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    X: np.ndarray
    y: np.ndarray
    sigma2: float
    prior: Prior
    low_rank: LowRank | None = None
    """The gram, if it has this form. Exact posterior laws are then known at any p."""

    @property
    def p(self) -> int:
        return self.X.shape[1]

    @cached_property
    def gram(self) -> np.ndarray:
        return self.X.T @ self.X / self.sigma2

    @cached_property
    def field(self) -> np.ndarray:
        return self.X.T @ self.y / self.sigma2

    @cached_property
    def d(self) -> np.ndarray:
        return self.gram.diagonal().copy()

    @cached_property
    def coupling(self) -> np.ndarray:
        return np.diag(self.d) - self.gram

    @cached_property
    def solution(self) -> oracle.Tilted:
        return oracle.mean_field(self.prior, self.d, self.coupling, self.field, np.zeros(self.p))

    @cached_property
    def theta(self) -> np.ndarray:
        """The tilts of the mean-field posterior."""
        return self.field + self.coupling @ self.solution.mean

    @cached_property
    def cumulants(self) -> np.ndarray:
        return self.prior.cumulants(self.d, self.theta, 4)

    @cached_property
    def freedom(self) -> np.ndarray:
        """Each coordinate's chance, under the mean-field posterior, of being off its heaviest atom."""
        atoms = (Prior((part,)) for part in self.prior.components if part.kind == "atom")
        logs = np.reshape([oracle.tilt(atom, self.d, self.theta).log_mass for atom in atoms], (-1, self.p))
        return 1 - np.exp(logs - self.solution.log_mass).max(axis=0, initial=0)

    @cached_property
    def directions(self) -> np.ndarray:
        """Unit eigenvectors of A, as rows: the planted one, or those at the two ends of the spectrum."""
        if self.low_rank:
            vector = self.low_rank.vectors[:, 0]
            for _ in range(8):  # The other eigenvalues are smaller by a factor of order p.
                vector = self.coupling @ vector
                vector /= np.linalg.norm(vector)
            return vector[None]
        return np.linalg.eigh(self.coupling)[1].T[[-1, 0][: self.p]]

    @cached_property
    def exact(self) -> Problem:
        return Problem.from_statistics(self.low_rank or self.gram, self.field, self.prior)

    @cached_property
    def sent(self) -> Message:
        return {"X": self.X, "y": self.y, "sigma2": self.sigma2, "prior": priors.sent(self.prior)}

    def changed(self, what: str, **fields: Any) -> "Case":
        return replace(self, name=f"{self.name}, {what}", low_rank=None, **fields)

    def __str__(self) -> str:
        n, p = self.X.shape
        return f"{self.name}: n = {n}, p = {p}, sigma2 = {self.sigma2:g}, prior {priors.describe(self.prior)}"


def largest_variance(prior: Prior, d: np.ndarray) -> float:
    return float(prior.max_variance([d.min(), d.max()]).max())


def information(cumulants: np.ndarray, a: np.ndarray | float, b: np.ndarray | float) -> np.ndarray:
    """The variance of a z - b z^2 / 2, for a z with these cumulants."""
    _, mean, k2, k3, k4 = cumulants
    return (a - b * mean) ** 2 * k2 - (a - b * mean) * b * k3 + b**2 * (k4 + 2 * k2**2) / 4


def _fair(prior: Prior, d: np.ndarray, shape: np.ndarray, strength: float) -> np.ndarray:
    """A multiple of the shape's off-diagonal part: as strong as asked, or as a real design allows."""
    coupling = shape - np.diag(shape.diagonal())
    values = np.linalg.eigvalsh(coupling)
    return coupling * min(strength / (largest_variance(prior, d) * np.abs(values).max()), 0.95 * d.min() / values[-1])


def _realised(name: str, prior: Prior, gram: np.ndarray, field: np.ndarray, sigma2: float, spare: int = 5) -> Case:
    """Dense data with these statistics. X has `spare` more rows than columns, and y has a residual."""
    root = np.linalg.cholesky(gram)
    residual = np.c_[np.zeros((spare, len(field))), np.ones(spare)]
    rows = np.vstack([np.c_[root.T, np.linalg.solve(root, field)], residual])
    rows = np.sqrt(sigma2) * dct(rows, 4, axis=0, norm="ortho")  # A rotation.
    return Case(name, rows[:, :-1].copy(), rows[:, -1].copy(), sigma2, prior)


def _aimed(name: str, prior: Prior, d: np.ndarray, coupling: np.ndarray, theta: np.ndarray, sigma2: float) -> Case:
    """The problem whose mean-field posterior has the tilts theta."""
    return _realised(name, prior, np.diag(d) - coupling, theta - coupling @ oracle.tilt(prior, d, theta).mean, sigma2)


def _fields(prior: Prior, d: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Fields that lie z standard deviations out, for data from the prior."""
    return d * prior.mean + z * np.sqrt(d * (1 + d * prior.variance))


def _ordinary(
    name: str, prior: Prior, snr: np.ndarray, shape: np.ndarray, strength: float, sigma2: float, rng: Generator
) -> Case:
    d = snr / prior.variance
    coupling = _fair(prior, d, shape, strength) if strength else 0 * shape
    reach = 1.5 if len(d) > 2 else 0.6  # One or two coordinates that sit on an atom would show nothing.
    return _aimed(name, prior, d, coupling, _fields(prior, d, rng.uniform(-reach, reach, len(d))), sigma2)


def _two_sided(p: int, rng: Generator) -> np.ndarray:
    """A dense matrix whose eigenvalues are all 1 or -1, which makes coupling as visible as fairness allows."""
    half = np.linalg.qr(rng.standard_normal((p, p // 2)))[0]
    return 2 * half @ half.T - np.eye(p)


def small(family: Family, rng: Generator) -> Iterator[Case]:
    """From one coefficient up."""
    yield _ordinary("one coefficient", family.skewed, rng.uniform(0.5, 2, 1), np.zeros((1, 1)), 0, 0.1, rng)
    pair = np.ones((2, 2))
    yield _ordinary("strong positive coupling", family.symmetric, np.array([2.0, 2.5]), pair, 0.85, 10, rng)
    yield _ordinary("strong negative coupling", family.skewed, np.array([3.0, 2.0]), -pair, 0.85, 0.4, rng)
    unequal = rng.permutation(np.geomspace(0.1, 6, SMALL))
    X = np.eye(SMALL + 5, SMALL) * np.sqrt(unequal / family.symmetric.variance)
    yield Case("y = 0, orthogonal columns", X, np.zeros(len(X)), 1.0, family.symmetric)
    square = _ordinary("", family.lopsided, 0.5 + unequal, -np.ones((SMALL, SMALL)), 0.85, 1, rng)
    yield _realised("many rows, unequal column norms", square.prior, square.gram, square.field, 2.5, spare=1200)
    yield _deficient(family.skewed, rng)


def _deficient(prior: Prior, rng: Generator) -> Case:
    X = (rng.standard_normal((SMALL // 2, SMALL)) + 0.3) * rng.uniform(0.5, 1.5, SMALL)
    twin, copy, empty = rng.choice(SMALL, 3, replace=False)
    X[:, copy], X[:, empty], sigma2 = X[:, twin], 0, 5.0
    unit = Case("", X, X[:, 0], sigma2, prior)
    X = X * np.sqrt(0.85 / (np.linalg.norm(unit.coupling, 2) * largest_variance(prior, np.zeros(1))))
    y = X @ np.full(SMALL, prior.mean) + np.sqrt(sigma2) * rng.uniform(0, 1.5, len(X))
    return Case("p > n, a repeated column, a zero column, uncentred y", X, y, sigma2, prior)


def sensitive(prior: Prior, rng: Generator) -> Case:
    """Each field is one at which a draw says much about the noise variance and the couplings, but is not far out."""
    d = rng.uniform(2, 2.5, MEDIUM) / prior.variance
    candidates = _fields(prior, d, rng.uniform(-2, 2, (12, MEDIUM)))
    cumulants, largest = prior.cumulants(d, candidates, 4), largest_variance(prior, d)
    best = (information(cumulants, candidates, d) + cumulants[2] / largest / 2).argmax(axis=0), np.arange(MEDIUM)
    strength = np.clip(0.2 * largest / cumulants[2][best].mean(), 0.45, 0.88)
    coupling = _fair(prior, d, _two_sided(MEDIUM, rng), strength)
    return _aimed("dense coupling of both signs", prior, d, coupling, candidates[best], 0.1)


def large(prior: Prior, rng: Generator) -> Case:
    return _ordinary("weak dense coupling", prior, rng.uniform(1, 3, LARGE), _two_sided(LARGE, rng), 0.7, 3.0, rng)


def planted(prior: Prior, d0: float, eigenvalue: float, sigma2: float, rng: Generator) -> Case:
    """Every d_i is d0, and A has one large eigenvalue, near the given one, with a delocalised eigenvector."""
    vector = rng.uniform(0.7, 1.3, LARGE) * rng.choice([-1, 1], LARGE)
    vector /= np.linalg.norm(vector)
    gram, d = LowRank(d0 + eigenvalue * vector**2, vector, [eigenvalue]), np.full(LARGE, d0)
    field = _fields(prior, d, rng.uniform(-1.7, 1.7, LARGE))
    field += vector * (rng.choice([-1.5, 1.5]) * np.sqrt(d0) - vector @ (field - field.mean()))
    case = _realised(f"one eigenvalue of {eigenvalue:.2g}", prior, np.asarray(gram), field, sigma2)
    return replace(case, low_rank=gram)


def extreme(prior: Prior, rng: Generator) -> Case:
    """Fields up to 1,000 of both signs. Two of them come from long columns, and not from a large y."""
    theta = np.outer([1e3, 750, 100, 30, 0.7, 0], [1, -1]).ravel()
    # Means stay within 100 prior sd. Further out, even a hyperparameter pinned by 1e10 observations would drift.
    d = np.maximum(rng.uniform(1, 2, SMALL) / prior.variance, np.abs(theta) / (100 * np.sqrt(prior.variance)))
    d[-2:] = 400
    theta[-2:] = 400 * (prior.mean + np.array([1.1, -0.6]) * np.sqrt(prior.variance))
    order = rng.permutation(SMALL)
    coupling = _fair(prior, d[order], _two_sided(SMALL, rng), 0.3)
    # Under an unbounded prior the means are in the hundreds, and would drag the ordinary coordinates with them.
    coupling *= min(1, 30 / np.abs(coupling @ oracle.tilt(prior, d, theta).mean[order]).max())
    return _aimed("fields up to 1,000", prior, d[order], coupling, theta[order], 0.5)


def distant(prior: Prior, rng: Generator) -> Case:
    d = np.full(MEDIUM, 400 / prior.variance)
    theta = _fields(prior, d, rng.uniform(-1.5, 1.5, MEDIUM))
    return _aimed("long columns", prior, d, _fair(prior, d, _two_sided(MEDIUM, rng), 0.7), theta, 0.2)


def repeated(prior: Prior, family: str, rng: Generator) -> Iterator[Case]:
    """A posterior far from where chains start, and then problems of its shape that differ in one input each."""
    d = np.full(MEDIUM, 2 / prior.variance)
    theta = _fields(prior, d, rng.choice([-1, 1], MEDIUM) * rng.uniform(0.5, 2.3, MEDIUM))
    first = _aimed("far from the prior", prior, d, _fair(prior, d, _two_sided(MEDIUM, rng), 0.6), theta, 2.0)
    yield first
    yield first.changed("again with new y", y=2 * first.X @ np.full(MEDIUM, prior.mean) - first.y)
    yield first.changed("again with the columns of X in a new order", X=np.roll(first.X, 1, axis=1))
    yield first.changed("again with new sigma2", sigma2=2 * first.sigma2)
    if family != "ising":
        yield first.changed("again with a new scale of the prior", prior=priors.halved(prior))
    if family != "ising" and len(prior.components) > 1:
        yield first.changed("again with new prior weights", prior=priors.reweighted(prior, 0, 0.4))
