"""Quadratures for the limit constants. Each is refined until it stops changing."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from lowsnr.reference.numerics.errors import NotConverged, limit_size
from lowsnr.reference.numerics.inputs import Array, finite
from lowsnr.reference.numerics.tabulated import Tabulated

REACH = 9  # In sd. The normal density is 3e-18 of its peak there.
SETTLED = 1e-8  # Halving the trapezoid rule's step squares its error, so a change this small leaves only rounding.
MAX_NODES = 3e7  # About a second's work.
TOLERANCE = 1e-12
NODES = [20 * 2**level for level in range(10)]  # In each piece of a law.


def over_normal_fields(prior: Tabulated, d: float, means: ArrayLike, noise: float) -> Array:
    """E psi'(C), E psi''(C) and Var psi'(C) for C ~ N(mean, noise), by the trapezoid rule on one shared grid."""
    centres, sd = finite("means", means), math.sqrt(noise)
    step, previous = sd / 2, np.array(np.inf)
    while True:
        reach = math.ceil(REACH * sd / step)
        limit_size("the quadrature over the field", centres.size * reach + np.ptp(centres) / step, MAX_NODES)
        index = np.rint(centres / step).astype(int)[..., None] + np.arange(-reach, reach + 1)
        tilts = prior.integrals(d, step * np.arange(index.min(), index.max() + 1))
        weights = np.exp(-((step * index - centres[..., None]) ** 2) / (2 * noise))
        weights /= weights.sum(axis=-1, keepdims=True)
        index -= index.min()
        phi1 = np.vecdot(weights, tilts.mean[index])
        phi2 = np.vecdot(weights, tilts.variance[index])
        variance = np.vecdot(weights, (tilts.mean[index] - phi1[..., None]) ** 2)
        values = np.array([phi1, phi2, variance])
        if np.abs(values - previous).max() <= SETTLED * np.abs(values).max():
            return values
        step, previous = step / 2, values


def over_law(law: Tabulated, expectations: Callable[[Array, Array], Array]) -> Array:
    """`expectations` takes the nodes and probabilities of a rule for the law."""
    previous = np.array(np.inf)
    for nodes in NODES:
        values = expectations(*law.rule(nodes=nodes))
        if law.discrete_only or np.abs(values - previous).max() <= TOLERANCE * values.max():
            return values
        previous = values
    raise NotConverged("the quadrature over the true law did not converge: this d0 is far from low SNR")
