"""Problems of the high-temperature regime, where the paper's parallel iteration converges.

The *strength* of a coupling is the spectral norm of A, times the largest variance of any coordinate's tilt. It is at
most 0.9 here. The *snr* of a column is d_i times the prior's variance. Noise variances differ from 1 and from each
other, so that a missing sigma2 shows.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from lowsnr.conformance.cases import Case, aimed, information, realised
from lowsnr.conformance.shapes import SPARE_ROWS
from lowsnr.harness.tilts import tilt
from lowsnr.reference import LowRank, Prior

STRONG = 0.85  # The strength of a strong coupling: near the regime's limit of 0.9.
MOST_SHARED = 0.95  # The top eigenvalue of A is at most this share of the least d_i, so that the gram is definite.


def largest_variance(prior: Prior, d: np.ndarray) -> float:
    return float(prior.max_variance([d.min(), d.max()]).max())


def _scaled(prior: Prior, d: np.ndarray, pattern: np.ndarray, strength: float) -> np.ndarray:
    """A multiple of the pattern's off-diagonal part: as strong as asked, or as a real design allows."""
    coupling = pattern - np.diag(pattern.diagonal())
    if not coupling.any():
        return coupling
    values = np.linalg.eigvalsh(coupling)
    as_asked = strength / (largest_variance(prior, d) * np.abs(values).max())
    return coupling * min(as_asked, MOST_SHARED * d.min() / values[-1])


def _fields(prior: Prior, d: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Fields that lie z standard deviations out, for data from the prior."""
    return d * prior.mean + z * np.sqrt(d * (1 + d * prior.variance))


def _two_sided(p: int, rng: Generator) -> np.ndarray:
    """A dense matrix whose eigenvalues are all 1 or -1, which gives the largest entries for a given strength."""
    half = np.linalg.qr(rng.standard_normal((p, p // 2)))[0]
    return 2 * half @ half.T - np.eye(p)


def ordinary(
    name: str,
    prior: Prior,
    snr: np.ndarray,
    pattern: np.ndarray,
    sigma2: float,
    rng: Generator,
    strength: float = STRONG,
    n: int | None = None,
) -> Case:
    d = snr / prior.variance
    reach = 1.5 if len(d) > 2 else 0.6  # One or two coordinates that sit on an atom would show nothing.
    theta = _fields(prior, d, rng.uniform(-reach, reach, len(d)))
    return aimed(name, prior, d, _scaled(prior, d, pattern, strength), theta, sigma2, n)


def single(prior: Prior, rng: Generator) -> Case:
    return ordinary("one coefficient", prior, rng.uniform(0.5, 2, 1), np.zeros((1, 1)), 0.1, rng)


def pair(prior: Prior, sign: int, sigma2: float, rng: Generator) -> Case:
    name = f"strong {'positive' if sign > 0 else 'negative'} coupling"
    return ordinary(name, prior, rng.uniform(2, 3, 2), np.full((2, 2), float(sign)), sigma2, rng)


def many_rows(prior: Prior, n: int, p: int, rng: Generator) -> Case:
    snr = rng.permutation(np.geomspace(0.6, 6.5, p))
    return ordinary("many rows, unequal column norms", prior, snr, -np.ones((p, p)), 2.5, rng, n=n)


def large(prior: Prior, p: int, rng: Generator) -> Case:
    return ordinary("weak dense coupling", prior, rng.uniform(1, 3, p), _two_sided(p, rng), 3.0, rng, strength=0.7)


def wide(prior: Prior, p: int, rng: Generator, repeated_column: bool = False, zero_column: bool = False) -> Case:
    name = "p > n, uncentred y"
    X = (rng.standard_normal((p // 2, p)) + 0.3) * rng.uniform(0.5, 1.5, p)
    one, other = rng.choice(p, 2, replace=False)
    if repeated_column:
        name, X[:, other] = "p > n, a repeated column", X[:, one]
    if zero_column:
        name, X[:, one] = "p > n, a zero column", 0
    sigma2 = 5.0
    strength = np.linalg.norm(Case(X, X[:, 0], sigma2, prior, "").coupling, 2) * largest_variance(prior, np.zeros(1))
    X = X * np.sqrt(STRONG / strength)
    y = X @ np.full(p, prior.mean) + np.sqrt(sigma2) * rng.uniform(0, 1.5, len(X))
    return Case(X, y, sigma2, prior, name)


def zero_field(prior: Prior, p: int, rng: Generator) -> Case:
    """X'y is exactly 0, but y is not: packages take their starting values from its variance."""
    snr = rng.permutation(np.geomspace(0.1, 6, p))
    X = np.eye(p + SPARE_ROWS, p) * np.sqrt(snr / prior.variance)
    y = np.r_[np.zeros(p), rng.standard_normal(SPARE_ROWS)]
    return Case(X, y, 1.0, prior, "X'y = 0, orthogonal columns")


def faint(prior: Prior, p: int, rng: Generator) -> Case:
    """Data that say so little that two independent draws almost surely differ in some coordinate."""
    d = np.full(p, 0.1 / prior.variance)
    return aimed("little information", prior, d, np.zeros((p, p)), _fields(prior, d, rng.uniform(-0.1, 0.1, p)), 1.5)


def sensitive(prior: Prior, p: int, rng: Generator) -> Case:
    """Each field is one at which a draw says much about the noise variance and the couplings, but is not far out."""
    d = rng.uniform(2, 2.5, p) / prior.variance
    candidates = _fields(prior, d, rng.uniform(-2, 2, (12, p)))
    cumulants, largest = prior.cumulants(d, candidates, 4), largest_variance(prior, d)
    about_noise, about_couplings = information(cumulants, candidates, d), cumulants[2] / largest / 2
    best = (about_noise + about_couplings).argmax(axis=0), np.arange(p)
    # Where typical variances are far below the largest, the coupling must be stronger to be felt.
    strength = np.clip(0.2 * largest / cumulants[2][best].mean(), 0.45, 0.88)
    coupling = _scaled(prior, d, _two_sided(p, rng), strength)
    return aimed("dense coupling of both signs", prior, d, coupling, candidates[best], 0.1)


def planted(prior: Prior, p: int, d0: float, eigenvalue: float, sigma2: float, rng: Generator) -> Case:
    """Every d_i is d0, and A has one large eigenvalue, near the given one, with a delocalised eigenvector."""
    vector = rng.uniform(0.7, 1.3, p) * rng.choice([-1, 1], p)
    vector /= np.linalg.norm(vector)
    gram, d = LowRank(d0 + eigenvalue * vector**2, vector, [eigenvalue]), np.full(p, d0)
    field = _fields(prior, d, rng.uniform(-1.7, 1.7, p))
    along = rng.choice([-1.5, 1.5]) * np.sqrt(d0)  # A field along the eigenvector makes the centre feel the coupling.
    field += vector * (along - vector @ (field - field.mean()))
    case = realised(f"one eigenvalue of {eigenvalue:.2g}", prior, np.asarray(gram), field, sigma2)
    return replace(case, low_rank=gram)


def extreme(prior: Prior, p: int, rng: Generator) -> Case:
    """Fields up to 1,000 of both signs. exp overflows at 710. Two come from long columns, and not from a large y."""
    sd = np.sqrt(prior.variance)
    theta = np.resize([1e3, -1e3, 750, -750, 100, -30, 0.7, -100, 30, -0.7], p)
    # Means stay within 100 prior sd. Further out, even a hyperparameter pinned by 1e10 observations would drift.
    d = np.maximum(rng.uniform(1, 2, p) / prior.variance, np.abs(theta) / (100 * sd))
    d[-2:] = 400
    theta[-2:] = d[-2:] * (prior.mean + np.array([1.1, -0.6]) * sd)
    order = rng.permutation(p)
    d, theta = d[order], theta[order]
    coupling = _scaled(prior, d, _two_sided(p, rng), 0.3)
    # Under an unbounded prior the means are in the hundreds, and would drag the ordinary coordinates with them.
    coupling *= min(1, 30 / np.abs(coupling @ tilt(prior, d, theta).mean).max())
    return aimed("fields up to 1,000", prior, d, coupling, theta, 0.5)


def long_columns(prior: Prior, p: int, rng: Generator) -> Case:
    """The prior is 20 times as wide as the posterior."""
    d = np.full(p, 400 / prior.variance)
    theta = _fields(prior, d, rng.uniform(-1.5, 1.5, p))
    return aimed("long columns", prior, d, _scaled(prior, d, _two_sided(p, rng), 0.7), theta, 0.2)


def far_from_prior(prior: Prior, p: int, rng: Generator) -> Case:
    """No coordinate's posterior is near where a chain would start."""
    d = np.full(p, 2 / prior.variance)
    theta = _fields(prior, d, rng.choice([-1, 1], p) * rng.uniform(0.5, 2.3, p))
    return aimed("far from the prior", prior, d, _scaled(prior, d, _two_sided(p, rng), 0.6), theta, 2.0)
