"""The paper's designs (Examples 2.1 to 2.3), a planted one, and the data that Assumption 2.4 generates."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lowsnr.reference.numerics.errors import limit_size
from lowsnr.reference.numerics.gram import Dense, Gram, LowRank
from lowsnr.reference.numerics.inputs import Array, Seed, count, number
from lowsnr.reference.numerics.matrices import ar1, block, equicorrelated, from_gram, from_matrix  # noqa: F401
from lowsnr.reference.prior import Prior
from lowsnr.reference.problem import Problem


@dataclass(frozen=True, eq=False)
class Design:
    """A design through its gram Sigma = X'X / sigma^2, which is all that the posterior depends on."""

    gram: Gram
    d0: float
    root: Gram | Array
    """A matrix R with R R' = Sigma."""

    @property
    def p(self) -> int:
        return len(self.gram.d)

    def field(self, beta: Array, noise: Array) -> Array:
        """c ~ N(Sigma beta*, Sigma) of (A.8), from standard normal noise. Rows are data sets."""
        return self.gram.times(beta) + (
            noise @ self.root.T if isinstance(self.root, np.ndarray) else self.root.times(noise)
        )

    def problem(self, prior: Prior, field: Array, gamma: float = 1.0) -> Problem:
        """The fractional posterior for a field, or for each row of fields."""
        gram = self.gram if gamma == 1 else self.gram.scaled(number("gamma", gamma, 0))
        return Problem.from_statistics(gram, gamma * field.T, prior)

    def simulate(self, prior: Prior, beta: Array, rng: Seed = None, gamma: float = 1.0) -> Problem:
        """The posterior given fresh data from the true coefficients beta."""
        return self.problem(prior, self.field(beta, np.random.default_rng(rng).standard_normal(beta.shape)), gamma)


def _spiked(base: float, vectors: Array, eigenvalues: Array, d0: float) -> Design:
    """Sigma = base I - V diag(eigenvalues) V', with orthonormal V."""
    root = LowRank(math.sqrt(base), vectors, math.sqrt(base) - np.sqrt(np.maximum(base - eigenvalues, 0)))
    return Design(LowRank(base, vectors, eigenvalues), d0, root)


def flat(p: int) -> Array:
    return np.full(p, p**-0.5)


def contrast(p: int) -> Array:
    """The unit vector that is positive on the first half of the coordinates and negative on the rest."""
    return np.where(np.arange(p) < p // 2, 1, -1) * p**-0.5


def sequence(p: int, sigma2: float = 1.0) -> Design:
    """Example 2.1: X = I."""
    d0 = 1 / number("sigma2", sigma2, 0)
    return _spiked(d0, np.empty((count("p", p), 0)), np.empty(0), d0)


def anova(p: int, sigma2: float = 1.0) -> Design:
    """Example 2.2. A has the eigenvalue -d0 on `flat(p)` and d0 on `contrast(p)`, where d0 = 1 / (2 sigma2)."""
    if count("p", p, 2) % 2:
        raise ValueError(f"p must be even for the ANOVA design, got {p}")
    d0 = 0.5 / number("sigma2", sigma2, 0)
    return _spiked(d0, np.column_stack([flat(p), contrast(p)]), np.array([-d0, d0]), d0)


def planted(p: int, eigenvalue: float, d0: float = 1.0) -> Design:
    """Equicorrelated columns: every d_i is d0, and A has the given eigenvalue on `flat(p)`."""
    p, d0 = count("p", p, 2), number("d0", d0, 0)
    if not -d0 * (p - 1) <= number("eigenvalue", eigenvalue) <= d0:
        raise ValueError(f"eigenvalue must be from -(p - 1) d0 to d0 = {d0} for a real design, got {eigenvalue}")
    return _spiked(d0 + eigenvalue / (p - 1), flat(p)[:, None], np.array([eigenvalue * p / (p - 1)]), d0)


ENTRIES: dict[str, Callable[[np.random.Generator, tuple[int, int]], Array]] = {
    "gaussian": lambda rng, shape: rng.standard_normal(shape),
    "rademacher": lambda rng, shape: 2.0 * rng.integers(2, size=shape, dtype=np.int8) - 1,
    "uniform": lambda rng, shape: rng.uniform(-math.sqrt(3), math.sqrt(3), shape),
}


def white_noise(p: int, n: int, sigma2: float = 1.0, entries: str = "gaussian", rng: Seed = None) -> Design:
    """Example 2.3: iid entries of variance 1 / n. Gaussian ones cost O(p^3) for any n; others cost n p^2."""
    p, n, d0, rng = count("p", p), count("n", n), 1 / number("sigma2", sigma2, 0), np.random.default_rng(rng)
    if entries not in ENTRIES:
        raise ValueError(f"entries must be one of {', '.join(ENTRIES)}, got {entries!r}")
    limit_size(f"a dense gram for p = {p}", p * p)
    if entries == "gaussian" and n >= p:  # Bartlett's decomposition.
        root = np.tril(rng.standard_normal((p, p)), -1) + np.diag(np.sqrt(rng.chisquare(float(n) - np.arange(p))))
        gram = root @ root.T
    else:
        limit_size(f"a design of {n} by {p} {entries} entries", n * p, 1e10)
        gram, rows = np.zeros((p, p)), max(2**20 // p, 1)
        for start in range(0, n, rows):
            block = ENTRIES[entries](rng, (min(rows, n - start), p))
            gram += block.T @ block
        values, vectors = np.linalg.eigh(gram)
        root = vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T
    return Design(Dense(gram * (d0 / n), semidefinite=True), d0, root * math.sqrt(d0 / n))


def spike_and_slab(shape: int | tuple[int, ...], slab: Prior, u: float, rng: Seed = None) -> Array:
    """Example 3.2. Each row of p coefficients has its own rate r ~ Beta(1, p^u) of draws from the slab."""
    rng = np.random.default_rng(rng)
    beta = slab.draw(shape, rng)
    rate = rng.beta(1, beta.shape[-1] ** number("u", u, 0), (*beta.shape[:-1], 1))
    return beta * (rng.random(beta.shape) < rate)
