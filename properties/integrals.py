"""Integrals straight from the paper's definitions. They read a prior's parameters and call nothing of it."""

import numpy as np
from numpy.polynomial.legendre import leggauss
from scipy.special import logsumexp, softmax

from lowsnr.reference import Prior
from lowsnr.reference.kinds import Atom, Normal
from lowsnr.reference.numerics.inputs import Array

# On [-1, 1], 32 nodes integrate exp(theta z - d z^2 / 2) to rounding for |theta| and d up to 20.
_NODES, _WEIGHTS = leggauss(32)


def interval(low: float, high: float) -> tuple[Array, Array]:
    """Gauss-Legendre nodes and weights."""
    return low + (high - low) * (_NODES + 1) / 2, (high - low) * _WEIGHTS / 2


def rule(prior: Prior) -> tuple[Array, Array]:
    """Nodes and probabilities for a bounded prior."""
    points, masses = [], []
    for part in prior.components:
        z, w = (np.array([part.at]), np.ones(1)) if isinstance(part, Atom) else interval(part.low, part.high)
        if isinstance(part, Normal):
            w = w * np.exp(-(((z - part.mean) / part.sd) ** 2) / 2)
        points.append(z)
        masses.append(part.weight * w / w.sum())
    return np.concatenate(points), np.concatenate(masses)


def tilted(prior: Prior, d: float, theta: float) -> tuple[Array, Array, float]:
    """Definition 2.1: the nodes and probabilities of the tilt, and psi(theta)."""
    z, w = rule(prior)
    base = softmax(np.log(w) - d * z**2 / 2)
    return z, softmax(np.log(base) + theta * z), float(logsumexp(theta * z, b=base))


def product(prior: Prior, p: int) -> tuple[Array, Array]:
    """Nodes and probabilities for p independent draws. Under a discrete prior they are every outcome."""
    z, w = rule(prior)
    index = np.indices((len(z),) * p).reshape(p, -1).T
    return z[index], w[index].prod(axis=1)


def posterior(prior: Prior, X: Array, y: Array, sigma2: float, gamma: float = 1.0) -> tuple[Array, Array]:
    """Bayes' rule (1.3), with the likelihood raised to the power gamma."""
    beta, w = product(prior, X.shape[1])
    log_likelihood = -np.sum((y - beta @ X.T) ** 2, axis=1) / (2 * sigma2)
    return beta, softmax(np.log(w) + gamma * log_likelihood)
