"""From the characteristic function phi of q'(beta - m) to its law.

Atoms on a lattice are recovered by a discrete Fourier transform, and the rest by the Gil-Pelaez formula
with the midpoint rule. Atoms on no lattice are smoothed over, at the cost that Esseen's inequality gives.
The product law at the centre is cheap, so it decides which frequencies matter and what the others add
to the error.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lowsnr.reference.exact.centre import Centre
from lowsnr.reference.exact.law import ROUNDING, Law
from lowsnr.reference.mcmc.parts import widest_variance
from lowsnr.reference.numerics import tilt
from lowsnr.reference.numerics.errors import NotConverged
from lowsnr.reference.numerics.inputs import Array
from lowsnr.reference.numerics.krylov import respond
from lowsnr.reference.problem import Problem

CIRCLE = 16  # Complex t on a circle, which give the mean and variance by Cauchy's formula.
# These bound the work of an inversion to a few seconds. What they leave out goes into the error.
FIRST_TERMS, MAX_TERMS, MAX_ESSEEN_TERMS, MAX_LATTICE = 64, 1024, 2**13, 2**17
USUAL_PIECES, USUAL_COORDINATES = 4, 100
MAX_INTEGRATED = 4096  # Coordinates whose factor of |phi| is integrated and not just bounded.
ENOUGH_DAMPING = 192  # With so many near-normal factors, |phi| is below rounding wherever the bound on the rest fails.
# Far into its decay, the product law is a rough guide to |phi|. These allowances, and the narrowing by a second mode,
# were set so that the stated error covers the true one in the tests against enumeration.
GUIDE_POWER, GUIDE_DIVISOR, SECOND_MODE_NARROWING = 0.8, 16, 8
SUB_GAUSSIAN_REACH = 8.2  # In sd: 2 exp(-8.2^2 / 2) is under 1e-14.
BERNSTEIN_REACH, BERNSTEIN_JUMPS = 20, 12  # The same from Bernstein's inequality, in sd and in the largest single term.


class Transform(NamedTuple):
    values: Array
    errors: Array
    log_z: float


Engine = Callable[[Array, Array], Transform]
"""Takes frequencies, the first of them 0, and says for each whether only the all-atom states count."""


@dataclass(frozen=True, eq=False)
class GilPelaez:
    """The distribution function of a measure that lives within `reach` of `origin`."""

    mass: float
    origin: float
    reach: float
    t: Array
    values: Array

    def __call__(self, x: Array) -> Array:
        offsets = np.clip(x - self.origin, -self.reach, self.reach)
        terms = self.values / (self.reach * self.t)
        chunks = np.array_split(offsets, 1 + x.size * self.t.size // 2**20)
        inside = self.mass / 2 - np.concatenate([(np.exp(-1j * np.outer(c, self.t)) @ terms).imag for c in chunks])
        return np.where(np.abs(offsets) < self.reach, inside, self.mass * (offsets > 0))


class _Modulus:
    """|phi| of the product law, flattened to allow for couplings that narrow the posterior."""

    def __init__(self, centre: Centre, q: Array, variance: float) -> None:
        self.centre, self.q = centre, q
        second, fourth = q**2 * centre.kappa[2], q**4 * np.abs(centre.kappa[4])
        self.power = min(1.0, variance / max(second.sum(), 1e-300))
        # The largest terms are integrated. For the others, |phi_j|^2 <= 1 - t^2 k2 + t^4 (k4 + 6 k2^2) / 12.
        ranked = np.argsort(-second, kind="stable")[: min(np.count_nonzero(q), MAX_INTEGRATED)]
        damping = np.cumsum(second[ranked] ** 2 / (second[ranked] ** 2 + fourth[ranked] / 6 + 1e-300))
        self.largest = ranked[: np.searchsorted(damping, ENOUGH_DAMPING / self.power) + 1]
        rest = np.ones(len(q), bool)
        rest[self.largest] = False
        self.second, self.fourth = second[rest].sum(), (fourth + 6 * second**2)[rest].sum()

    def __call__(self, t: Array) -> Array:
        """The modulus for the states that are not all atoms, and for those that are."""
        both = np.ones((2, len(t)), complex) * np.exp(np.minimum(t**4 * self.fourth / 24 - t**2 * self.second / 2, 0))
        for which in np.array_split(self.largest, -(-len(self.largest) // 32)):
            live = np.flatnonzero(np.abs(both).max(axis=0) ** self.power > 1e-20)
            if live.size:
                parts = np.repeat([False, True], live.size)
                values = self.centre.product(which, np.zeros((1, len(which))), self.q, np.tile(t[live], 2), parts)[1]
                both[:, live] *= values.reshape(2, -1)
        sizes = np.abs([both[0] - both[1], both[1]]) ** self.power
        return np.maximum(sizes, sizes**GUIDE_POWER / GUIDE_DIVISOR)


def invert(problem: Problem, centre: Centre, q: Array, engine: Engine, tolerance: float, method: str) -> Law:
    variance, reach = _extent(problem, centre, q)
    if math.isinf(reach):
        raise NotConverged(f"the coupling is too strong for the {method} under an unbounded prior")
    one_mode = problem.temperature < 1  # If not, the centre says little about phi: another mode may be far narrower.
    origin, modulus = (
        float(q @ centre.m),
        _Modulus(centre, q, variance if one_mode else variance / SECOND_MODE_NARROWING),
    )
    atom_mass, span = _atoms(centre, q)
    lattice = atom_mass > tolerance / 10 and reach / span < MAX_LATTICE / 2
    smoothed = atom_mass > tolerance / 10 and not lattice
    points = 2 * math.ceil(reach / span + 1) if lattice else 0
    if lattice and math.isfinite(span):
        reach = points * span / 2
    step = math.pi / reach

    atom_terms = np.arange(points // 2 if math.isfinite(span) else 0)
    atom_terms, error = _needed(atom_terms, np.maximum(modulus((atom_terms + 0.5) * step)[1], not one_mode), tolerance)
    terms = np.arange(0)
    if not (lattice and centre.prior.discrete_only):
        terms, omitted = _continuous_terms(modulus, step, lattice, smoothed, tolerance, variance)
        error += omitted

    t, atom_t = (terms + 0.5) * step, (atom_terms + 0.5) * step
    circle = np.exp(2j * np.pi * np.arange(CIRCLE) / CIRCLE)
    # One call of the engine gives phi at 0, on the circle and at t, then the atoms' part at t, atom_t and 0.
    groups = [np.zeros(1), -1j * circle / reach, t, t[: len(t) * lattice], atom_t, np.zeros(int(lattice))]
    ends = np.cumsum(list(map(len, groups)))
    frequencies = np.concatenate(groups)
    values, errors, log_z = engine(frequencies, (np.arange(ends[-1]) >= ends[2]) & (not centre.prior.discrete_only))
    _, generating, whole, atomic, atom_values, mass = np.split(values, ends[:-1])
    error += float(np.sum(errors[ends[1] :] / np.maximum(frequencies[ends[1] :].real * reach, 1)))
    error += ROUNDING * (10 + math.sqrt(problem.p))

    first, second = (float((generating @ circle**-k).real) / CIRCLE * math.factorial(k) * reach**k for k in (1, 2))
    atoms, masses = np.empty((2, 0))
    if lattice:
        whole, anchor = whole - atomic, float(q.sum() * centre.prior.atoms[0])
        atoms, masses = _lattice(anchor, origin, span, points, atom_terms, atom_values, mass[0].real)
    if not one_mode:
        error += 2 * float((np.abs(whole) / (t * reach))[-(len(t) // 4) :].sum())
    continuous = GilPelaez(1 - masses.sum(), origin, reach, t, whole) if len(t) else None
    return Law(
        float(origin + first), float(max(second - first**2, 0.0)), error, method, log_z, continuous, atoms, masses
    )


def _extent(problem: Problem, centre: Centre, q: Array) -> tuple[float, float]:
    """Roughly the variance of q'x, and a bound on |q'x| that fails with probability under 1e-14."""
    variances = centre.kappa[2]
    response = respond(lambda v: centre.base * v - problem.gram.compact.times(v), variances, q, 1e-3).solution
    variance = abs(float(q * variances @ response)) + 1e-300
    low, high = problem.prior.support
    support = np.flatnonzero(q)
    reach = 1.001 * float(np.abs(q[support]) @ np.maximum(centre.m - low, high - centre.m)[support])
    if problem.temperature < 1:
        largest = np.argsort(-np.abs(q))[:64]
        points = problem.prior.rule(centre.base[largest], centre.theta[largest])[0]
        jump = np.abs(q[largest, None] * (points - centre.m[largest, None])).max()
        widest = math.sqrt(q**2 @ problem.prior.max_variance(problem.d) / (1 - problem.temperature))
        reach = min(reach, SUB_GAUSSIAN_REACH * widest + min(jump, widest))
        reach = min(reach, BERNSTEIN_REACH * math.sqrt(variance) + BERNSTEIN_JUMPS * jump)
    return variance, reach


def _atoms(centre: Centre, q: Array) -> tuple[float, float]:
    """Roughly the probability that every term of q'beta is on an atom, and the span of those states' lattice."""
    prior, support = centre.prior, np.flatnonzero(q)
    if not prior.atoms.size:
        return 0.0, math.inf
    span = _span(np.diff(np.sort(prior.atoms))) * _span(np.abs(q[support])) if prior.atoms.size > 1 else math.inf
    if prior.discrete_only:
        return 1.0, span
    d, theta = centre.base[support], centre.theta[support][None]
    atomic = prior.table[tilt.on_atom(prior.table, 1)]
    return float(np.exp((tilt.cumulants(atomic, d, theta) - tilt.cumulants(prior.table, d, theta))[0].sum())), span


def _span(gaps: Array) -> float:
    """The greatest common divisor of positive numbers, or next to nothing if there is none."""
    ratios = np.unique(gaps) / gaps.min()
    for parts in range(1, 101):
        if all(np.allclose(some * parts, np.rint(some * parts), 1e-13, 0) for some in (ratios[:4], ratios)):
            return float(gaps.min() / parts)
    return 1e-100 * float(gaps.min())


def _needed(terms: Array, modulus: Array, tolerance: float) -> tuple[Array, float]:
    """Drops the least terms while they add up to half the tolerance. Returns the others, and that sum."""
    sizes = 2 * modulus / (np.pi * (terms + 0.5))
    ranked = np.argsort(sizes)
    dropped = np.searchsorted(np.cumsum(sizes[ranked]), tolerance / 2)
    return terms[np.sort(ranked[dropped:])], float(sizes[ranked[:dropped]].sum())


def _continuous_terms(
    modulus: _Modulus, step: float, lattice: bool, smoothed: bool, tolerance: float, variance: float
) -> tuple[Array, float]:
    """The terms of the Gil-Pelaez sum that matter, and the error from leaving out the others."""
    count, prior = FIRST_TERMS, modulus.centre.prior
    if prior.parts > 1:  # With several modes in each term, phi can revive after it has decayed.
        spacing = math.sqrt(max(prior.variance, widest_variance(prior) / 4))  # A rare slab has a small variance.
        size = np.median(np.abs(modulus.q[modulus.largest])) * spacing
        count = int(np.clip(2 * np.pi / (size * step), count, MAX_ESSEEN_TERMS))
    count = MAX_ESSEEN_TERMS if smoothed else count
    # The cost of a term, over the usual one. Where atoms have mass, phi never decays far enough to skip a coordinate.
    cost = max((len(prior.table) - len(prior.atoms)) // USUAL_PIECES, 1)
    cost *= max(len(modulus.largest) // USUAL_COORDINATES, 1) if lattice else 1
    while True:
        terms = np.arange(count)
        rest, atomic = modulus((terms + 0.5) * step)
        sizes = rest if lattice else rest + atomic
        tail = 2 * float((sizes / (np.pi * (terms + 0.5)))[count // 2 :].sum())
        if smoothed:
            density = max(step * sizes.sum() / np.pi, 0.4 / math.sqrt(variance))
            # Esseen's inequality, whose constant is 24 / pi.
            tail = min(24 * density / (np.pi * count * step), tail + float(modulus(np.zeros(1))[1][0]))
        # Work grows as the square of the count, so a slowly decaying tail is settled for sooner.
        if tail <= max(tolerance / 2, 1e-10 * (count / FIRST_TERMS) ** 3) or count * cost >= MAX_TERMS:
            terms, omitted = _needed(terms, sizes, max(tolerance, tail))
            return terms, tail + omitted
        count *= 2


def _lattice(
    anchor: float, origin: float, span: float, points: int, terms: Array, values: Array, mass: float
) -> tuple[Array, Array]:
    """The atoms at anchor + k span that lie about the origin, and their masses."""
    if math.isinf(span):
        return np.array([anchor]), np.array([mass])
    k = np.arange(points)
    atoms = anchor + span * (round((origin - anchor) / span) - points // 2 + k)
    spectrum = np.zeros(points, complex)
    spectrum[terms] = values * np.exp(-2j * np.pi * (terms + 0.5) * (atoms[0] - origin) / (points * span))
    return atoms, 2 / points * (np.fft.fft(spectrum) * np.exp(-1j * np.pi * k / points)).real
