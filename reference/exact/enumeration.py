"""Priors of atoms and untruncated normals: the posterior is a mixture of normals, one for each choice of parts.

A normal prior has one choice, which is the closed form. A discrete prior has only points.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from lowsnr.reference.exact.law import ROUNDING, Law, Moments, Normals, merged
from lowsnr.reference.numerics.errors import IMPROPER, NotConverged, limit_size
from lowsnr.reference.numerics.gram import LowRank
from lowsnr.reference.numerics.inputs import Array
from lowsnr.reference.numerics.pieces import CENTRE, HEIGHT, HIGH, LOW, PRECISION
from lowsnr.reference.problem import Problem

MAX_NUMBERS = 2**25


class Mixture(NamedTuple):
    weights: Array
    means: Array
    covariances: Array | None
    log_z: float
    error: float


def applies(problem: Problem, limit: float = MAX_NUMBERS) -> bool:
    """Whether the prior is of this kind, and the enumeration holds at most `limit` numbers."""
    prior, p, table = problem.prior, problem.p, problem.prior.table
    whole = (table[:, LOW] == -np.inf) & (table[:, HIGH] == np.inf)
    if not np.all(whole | (table[:, LOW] == table[:, HIGH])):
        return False
    return len(table) == 1 or p * math.log(len(table)) <= math.log(limit / (p if prior.discrete_only else 2 * p * p))


def mixture(problem: Problem) -> Mixture:
    prior, p, table = problem.prior, problem.p, problem.prior.table
    limit_size(f"the closed form for p = {p}", 4 * p * p)
    gram = np.asarray(problem.gram)
    choices = np.arange(len(table) ** p)[:, None] // len(table) ** np.arange(p) % len(table)
    means = table[choices, CENTRE]
    slopes = problem.field - means @ gram
    with np.errstate(divide="ignore"):
        log_widths = np.where(table[:, PRECISION] > 0, np.log(2 * np.pi / table[:, PRECISION]) / 2, 0)
    logs = (table[:, HEIGHT] + log_widths)[choices].sum(axis=1)
    logs += np.vecdot(means, problem.field + slopes) / 2
    covariances, condition = None, 1.0
    if not prior.discrete_only:
        sds = np.where(table[:, PRECISION] > 0, table[:, PRECISION], np.inf)[choices] ** -0.5
        outer = sds[:, :, None] * sds[:, None, :]
        precision = outer * gram + np.eye(p)
        try:
            logs -= np.log(np.linalg.cholesky(precision).diagonal(axis1=1, axis2=2)).sum(axis=1)
        except np.linalg.LinAlgError:
            raise NotConverged(IMPROPER) from None
        inverse = np.linalg.inv(precision)
        condition = float(np.einsum("sii,sii->si", precision, inverse).max())
        covariances = outer * inverse
        shifts = np.einsum("sij,sj->si", covariances, slopes)
        logs += np.vecdot(shifts, slopes) / 2
        means += shifts
    weights, top = softmax(logs), logs.argmax()
    log_z = logs[top] - np.log(weights[top]) - problem.log_z_offset
    return Mixture(weights, means, covariances, float(log_z), ROUNDING * (p * condition + abs(logs[top])))


def moments(problem: Problem) -> Moments:
    weights, means, covariances, log_z, _ = mixture(problem)
    centred = means - weights @ means
    within = 0 if covariances is None else np.tensordot(weights, covariances, 1)
    return Moments(weights @ means, centred.T * weights @ centred + within, log_z)


def laws(problem: Problem, rows: Array) -> Iterator[Law]:
    """The law of q'beta for each row q."""
    if len(problem.prior.table) == 1 and isinstance(problem.gram.compact, LowRank):
        yield from (_woodbury(problem, problem.gram.compact, q) for q in rows)
        return
    weights, means, covariances, log_z, error = mixture(problem)
    for q in rows:
        centres = means @ q
        variances = np.zeros(len(centres)) if covariances is None else covariances @ q @ q
        mean, spread = float(weights @ centres), variances > 0
        variance = float(weights @ (variances + (centres - mean) ** 2))
        kept = spread & (weights > 1e-16 / len(weights))
        normals = Normals(weights[kept], centres[kept], np.sqrt(variances[kept])) if kept.any() else None
        method = "closed form" if len(weights) == 1 else "enumeration"
        yield Law(mean, variance, error, method, log_z, normals, *merged(centres[~spread], weights[~spread]))


def _woodbury(problem: Problem, gram: LowRank, q: Array) -> Law:
    """The closed form for one normal part, without the p by p matrix."""
    centre, precision = problem.prior.table[0, [CENTRE, PRECISION]]
    base, field = gram.diagonal + precision, problem.field + precision * centre
    scaled = gram.vectors / base[:, None]
    core = np.eye(len(gram.eigenvalues)) - gram.eigenvalues[:, None] * (gram.vectors.T @ scaled)
    spectrum = np.linalg.eigvals(core).real
    if base.min() <= 0 or spectrum.min(initial=1) <= 0:
        raise NotConverged(IMPROPER)
    toward_q, mean = (v / base + scaled @ np.linalg.solve(core, gram.eigenvalues * (v @ scaled)) for v in (q, field))
    log_z = (
        field @ mean - np.log(base / precision).sum() - np.log(spectrum).sum() - problem.p * precision * centre**2
    ) / 2
    log_z -= problem.log_z_offset
    normal = Law.normal(float(q @ mean), float(q @ toward_q))
    error = ROUNDING * math.sqrt(problem.p) * spectrum.max(initial=1) / spectrum.min(initial=1)
    return Law(normal.mean, normal.variance, error, "closed form", float(log_z), normal.continuous)
