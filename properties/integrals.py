"""Integrals straight from the paper's definitions. They rest on the oracle for tilts, and not on the reference."""

import numpy as np
from scipy.special import softmax

from lowsnr.harness.tilts import interval, rule, tilt
from lowsnr.reference import Prior
from lowsnr.reference.numerics.inputs import Array

__all__ = ["interval", "posterior", "product", "rule", "tilted"]


def tilted(prior: Prior, d: float, theta: float) -> tuple[Array, Array, float]:
    """Definition 2.1: the tilt's probabilities at the nodes of the prior's rule, and psi(theta)."""
    z, w = rule(prior)
    log_mass, log_mass_at_zero = tilt(prior, d, [theta, 0]).log_mass
    return z, w * np.exp(theta * z - d * z**2 / 2 - log_mass), float(log_mass - log_mass_at_zero)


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
