"""What a solver should report under a model: the mean field at a given mean, or the exact posterior."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, roots_legendre, softmax

from lowsnr.conformance.conditional import Conditionals
from lowsnr.conformance.fits.lattice import DEPTH, MOST_ROUNDS, SETTLED
from lowsnr.conformance.fits.model import Data, Model
from lowsnr.conformance.fits.state import LOG_REACH, typical_sd
from lowsnr.harness.claims import Inconclusive

MOST_CHOICES = 2**13  # Of a component for each column. Each costs one small SVD.
MOST_WORK = 2e8  # Choices, times nodes, times rows: a few seconds.
CHUNK = 2**21  # Numbers in one array.
SEARCH_NODES, NODES = 16, (64, 96)  # For each unknown with a law. The two rules must agree.
AGREE = 2e-4  # In posterior sd, and in the log evidence: a fifth of the finest tolerance.
INTERCEPT_REACH = 1e4  # Times the spread of y, about its mean.


class Answer(NamedTuple):
    log_value: float
    """The ELBO or the log evidence."""
    mean: np.ndarray
    variance: np.ndarray
    shares: np.ndarray
    """The chance of each component, in a row for each."""
    noise_slope: float
    """The derivative of the value in the log of the noise sd, with the prior of beta held."""
    column_slopes: np.ndarray
    """Its derivative in the log of each column's scale."""

    def inclusion(self, model: Model) -> np.ndarray:
        zero = [part.kind == "atom" and part.at == 0 for part in model.prior.components]
        return (1 - self.shares[zero].sum(axis=0)) * (model.column_scales > 0) * (model.scale != 0)


def multipliers(model: Model) -> np.ndarray:
    assert isinstance(model.scale, float) and isinstance(model.sigma2, float)
    return model.scale * model.column_scales * (math.sqrt(model.sigma2) if model.relative else 1)


def mean_field(model: Model, data: Data, mean: np.ndarray) -> Answer:
    """One step of (2.7) from `mean`, and the ELBO of the tilts that it gives."""
    if model.laws or model.alpha is not None:
        name = next(iter(model.laws), "weights")
        raise Inconclusive(f"model.{name} has a law, and a mean field is judged only at numbers: give its estimate")
    assert isinstance(model.sigma2, float)
    rows, multiplier = data.rows(model.intercept), multipliers(model)
    target = rows.y - rows.ones * (0 if isinstance(model.intercept, str) else model.intercept)
    lengths = np.vecdot(rows.X.T, rows.X.T) / model.sigma2
    d = lengths * multiplier**2
    theta = ((target - rows.X @ mean) @ rows.X / model.sigma2 + lengths * mean) * multiplier
    unused = np.zeros(data.p)
    conditionals = Conditionals(model.prior.components, list(model.prior.weights), d, theta, unused, unused)
    log_mass, z, spread = conditionals.tilted()
    residual = target - rows.X @ (z * multiplier)
    misfit = residual @ residual / model.sigma2
    normalising = rows.log_constant - rows.n * math.log(2 * math.pi * model.sigma2) / 2
    return Answer(
        log_value=normalising - misfit / 2 + np.sum(log_mass - theta * z + d * z**2 / 2),
        mean=z * multiplier,
        variance=spread * multiplier**2,
        shares=conditionals.responsibilities(),
        noise_slope=misfit + np.sum(d * spread) - rows.n,
        column_slopes=z * (theta - d * z) - d * spread,
    )


def exact(model: Model, data: Data, most_work: float = MOST_WORK) -> Answer:
    """Raises Inconclusive where it is out of reach."""
    if not model.laws and model.alpha is None and _orthogonal(data.rows(model.intercept).X):
        return mean_field(model, data, np.zeros(data.p))
    choices = len(model.prior.components) ** min(data.p, MOST_CHOICES.bit_length())
    if not model.prior.gaussian or choices > MOST_CHOICES or len(model.laws) > 2:
        raise Inconclusive(
            "the exact posterior is out of reach. It needs orthogonal columns, or a prior of atoms and normals with at "
            f"most {MOST_CHOICES:,} choices of components and at most two laws. Give draws instead"
        )
    if choices > 1 and choices * NODES[1] ** len(model.laws) * max(data.rows(model.intercept).X.shape) > most_work:
        raise Inconclusive("the exact posterior is out of reach: it would take too long. Give draws instead")
    enumeration = _Enumeration(model, data)
    if not model.laws:
        return enumeration.answer({}, np.zeros(1))
    box = enumeration.box()
    coarse, fine = (enumeration.answer(*_rule(box, nodes)) for nodes in NODES)
    sd = np.sqrt(fine.variance)
    gaps = np.abs(np.r_[fine.mean - coarse.mean, sd - np.sqrt(coarse.variance)])
    if abs(fine.log_value - coarse.log_value) > AGREE or np.any(gaps > AGREE * np.tile(sd, 2)):
        raise Inconclusive(f"the integral over {' and '.join(model.laws)} did not converge. Give draws instead")
    return fine


def _orthogonal(X: np.ndarray) -> bool:
    if X.shape[1] > len(X):
        return False
    gram = X.T @ X
    lengths = np.sqrt(gram.diagonal())
    return bool(np.all(np.abs(gram - np.diag(gram.diagonal())) <= 1e-12 * np.outer(lengths, lengths)))


def _rule(box: dict[str, tuple[float, float]], count: int) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """A product of Gauss-Legendre rules: each unknown's nodes, and the log weights."""
    nodes, weights = roots_legendre(count)
    axes = [low + (high - low) * (nodes + 1) / 2 for low, high in box.values()]
    logs = np.meshgrid(*(np.log(weights * (high - low) / 2) for low, high in box.values()), indexing="ij")
    points = (each.ravel() for each in np.meshgrid(*axes, indexing="ij"))
    return dict(zip(box, points, strict=True)), np.sum(logs, axis=0).ravel()


class _Enumeration:
    """Given the component of each column and the hyperparameters, the posterior is normal. Axes are in that order."""

    def __init__(self, model: Model, data: Data) -> None:
        self.model, self.data, self.rows = model, data, data.rows(model.intercept)
        parts = model.prior.components
        self.labels = np.array(list(itertools.product(range(len(parts)), repeat=data.p)))
        self.centres = (
            np.array([getattr(part, "at", getattr(part, "mean", 0)) for part in parts])[self.labels]
            * model.column_scales
        )
        self.sds = np.array([getattr(part, "sd", 0.0) for part in parts])[self.labels] * model.column_scales
        self.left, self.values, self.right = np.linalg.svd(self.rows.X * self.sds[:, None], full_matrices=False)
        self.members = self.labels[:, None] == np.arange(len(parts))[:, None]
        if model.alpha is None:
            self.log_prior = np.log(model.prior.weights)[self.labels].sum(axis=1)
        else:
            counts = gammaln(model.alpha + self.members.sum(axis=2)) - gammaln(model.alpha)
            self.log_prior = counts.sum(axis=1) + gammaln(model.alpha.sum()) - gammaln(model.alpha.sum() + data.p)

    def box(self) -> dict[str, tuple[float, float]]:
        """Ranges of the laws' arguments that hold all but a trace of the posterior."""
        box = {}
        for name, law in self.model.laws.items():
            if name == "intercept":
                centre, reach = self.data.means[-1], INTERCEPT_REACH * np.abs(self.data.y).max()
            else:
                centre, reach = math.log(typical_sd(name, self.model, self.data)), LOG_REACH
            centre = float(np.clip(centre, *law.support))
            box[name] = max(centre - reach, law.support[0]), min(centre + reach, law.support[1])
        for _ in range(MOST_ROUNDS):
            nodes = _rule(box, SEARCH_NODES)[0]
            logs = np.max([found[0].max(axis=0) for found in self._terms(nodes, False)], axis=0)
            good, before = logs >= logs.max() - 1.5 * DEPTH, dict(box)
            for name, (low, high) in before.items():
                lower, higher = nodes[name] < nodes[name][good].min(), nodes[name] > nodes[name][good].max()
                box[name] = nodes[name][lower].max(initial=low), nodes[name][higher].min(initial=high)
            if all(np.ptp(box[name]) >= (1 + SETTLED) / 2 * np.ptp(before[name]) for name in box):
                break
        return box

    def answer(self, nodes: dict[str, np.ndarray], log_weights: np.ndarray) -> Answer:
        totals, parts, origin = [], [], None
        for logs, chunk, mean, variance, noise, slopes in self._terms(nodes, True):
            logs = logs + log_weights
            if logs.max() == -np.inf:
                continue
            weights = softmax(logs)
            origin = np.tensordot(weights, mean) if origin is None else origin  # Moments about it do not cancel.
            averaged = [np.tensordot(weights, each) for each in (mean, variance + (mean - origin) ** 2, noise, slopes)]
            parts.append([*averaged, np.tensordot(weights.sum(axis=1), self.members[chunk], 1)])
            totals.append(logs.max() - math.log(weights.max()))
        mean, second, noise, slopes, shares = (
            np.tensordot(softmax(totals), each, 1) for each in zip(*parts, strict=True)
        )
        variance = np.maximum(second - (mean - origin) ** 2, 0)
        return Answer(float(np.logaddexp.reduce(totals)), mean, variance, shares, float(noise), slopes)

    def _terms(self, nodes: dict[str, np.ndarray], moments: bool) -> Iterator[tuple]:
        model, rows = self.model, self.rows
        count = max(map(len, nodes.values()), default=1)
        width = count * max(rows.X.shape)
        sigma2 = np.exp(2 * nodes["sigma2"][:, None]) if "sigma2" in nodes else np.full((count, 1), model.sigma2)
        scale = np.exp(nodes["scale"][:, None]) if "scale" in nodes else np.full((count, 1), model.scale)
        scale = scale * np.sqrt(sigma2) if model.relative else scale
        fixed = model.intercept if isinstance(model.intercept, float) else 0.0
        target = rows.y - rows.ones * nodes.get("intercept", np.array([fixed]))[:, None]
        log_laws = sum(model.laws[name].log_density(u) for name, u in nodes.items())
        normalising = rows.log_constant - rows.n * np.log(2 * math.pi * sigma2[:, 0]) / 2 + log_laws
        size = max(1, CHUNK // width)
        for chunk in (slice(start, start + size) for start in range(0, len(self.labels), size)):
            left, values, right = self.left[chunk], self.values[chunk, None], self.right[chunk]
            centre, sd = self.centres[chunk, None] * scale, self.sds[chunk, None] * scale
            error = target - centre @ rows.X.T
            along = error @ left
            kept = 1 / (
                1 + (scale * values) ** 2 / sigma2
            )  # Along each singular vector, the share left in the residual.
            outside = error - along @ left.mT
            form = np.vecdot(outside, outside) + np.vecdot(along, along * kept)
            logs = self.log_prior[chunk, None] + normalising + np.log(kept).sum(axis=2) / 2 - form / sigma2[:, 0] / 2
            if not moments:
                yield (np.nan_to_num(logs, nan=-np.inf, neginf=-np.inf),)
                continue
            mean = centre + sd * ((scale * values * along * kept / sigma2) @ right)
            unseen = 1 - (right**2).sum(axis=1, keepdims=True) if right.shape[1] < self.data.p else 0
            residual = outside + (along * kept) @ left.mT
            noise = np.vecdot(residual, residual) / sigma2[:, 0] + (1 - kept).sum(axis=2) - rows.n
            slopes = mean * (residual @ rows.X) / sigma2 - (1 - kept) @ right**2
            yield logs, chunk, mean, sd**2 * (kept @ right**2 + np.maximum(unseen, 0)), noise, slopes
