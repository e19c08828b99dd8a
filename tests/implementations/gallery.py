"""Planted faults. Each is a sound implementation with one thing changed."""

import copy
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from implementations import chains
from implementations.sound import Chain, Exact
from lowsnr.harness.adapters.reference import Reference, native_prior
from lowsnr.harness.contract import Component, Prior
from lowsnr.reference import Problem, credible_interval, mean_field

REFERENCE = Reference()


class Fault(NamedTuple):
    implementation: object
    family: str
    """The only one that it is tried under, so no other family can do the catching."""
    says: str = ""
    """Part of what the report must say."""
    shown_by: str = ""
    """Part of the id of the checks that it is tried on."""


def statistics(problem):
    return Problem.from_statistics(problem.gram, problem.field, native_prior(problem.prior))


def altered(problem, **changes):
    new = copy.copy(problem)
    vars(new).update(changes)
    return new


def noise(factor):
    return lambda p: altered(p, gram=p.gram / factor, field=p.field / factor)


def off_diagonal(change):
    def alter(p):
        diagonal = np.diag(p.gram.diagonal())
        return altered(p, gram=diagonal + change(p.gram - diagonal))

    return alter


def couplings(factor):
    return off_diagonal(lambda part: factor * part)


def parts(change):
    """Changes each component of the prior by the fields that `change` returns for it."""

    def alter(prior):
        return Prior(tuple(Component(**vars(part) | change(part)) for part in prior.components))

    return alter


def prior(change):
    return lambda p: altered(p, prior=parts(change)(p.prior))


def when(condition, alter):
    return lambda p: alter(p) if condition(p) else p


def sampler(alter=lambda problem: problem, after=lambda draws, rng: draws, base=None):
    def sample(problem, draws, seed):
        return after((base or Chain()).sample(alter(problem), draws, seed), np.random.default_rng([seed, 7]))

    return SimpleNamespace(sample=sample)


def gaussian(noise):
    exact = Exact()
    exact.noise = noise
    return exact


def seeded(change):
    return SimpleNamespace(sample=lambda problem, draws, seed: Chain().sample(problem, draws, change(seed)))


def solver(alter=lambda problem: problem, **options):
    return SimpleNamespace(mean_field=lambda problem: mean_field(statistics(alter(problem)), **options).mean)


def cached(field, key):
    """Reuses one attribute of the first problem that had the same key."""
    seen = {}
    return lambda p: altered(p, **{field: seen.setdefault(key(p), getattr(p, field))})


def tilter(function):
    return SimpleNamespace(tilt=function)


def interval(change, regime="high temperature"):
    return SimpleNamespace(interval=lambda problem, q, level: change(statistics(problem), q, level), regime=regime)


def ends(problem, q, level, method="clt", width=1.0, shift=0.0):
    found = credible_interval(problem, q, level, method)
    half = (found.high - found.low) / 2
    return found.low + half + half * (shift + width * np.array([-1, 1]))


def plain_weights(prior, d, theta, floor=0.0, shifted=False):
    at, weight = np.array([(part.at, part.weight) for part in prior.components]).T[:, :, None]
    exponent = at * (theta - d * at / 2)
    with np.errstate(all="ignore"):
        mass = weight * np.exp(exponent - shifted * exponent.max(axis=0))
        mass /= mass.sum(axis=0) + floor
    mean = (mass * at).sum(axis=0)
    return mean, (mass * (at - mean) ** 2).sum(axis=0)


def own_term(problem):
    return altered(problem, gram=problem.gram + np.diag(problem.gram.diagonal()))


def scaled_twice(problem):
    lengths = np.sqrt(problem.gram.diagonal()) + 1e-9
    scale = lengths.mean() / lengths
    return altered(problem, gram=problem.gram * np.outer(scale, scale), field=problem.field * scale)


class RowSpace(Exact):
    """Drops the null space of X, as a solver on the thin SVD does."""

    def sample(self, problem, draws, seed):
        return super().sample(problem, draws, seed) @ np.linalg.pinv(problem.X) @ problem.X


class MeanFieldDraws:
    def sample(self, problem, draws, seed):
        return mean_field(statistics(problem)).sample(draws, seed)


class SharedStream(Exact):
    """Each seed only skips a few draws of one stream."""

    def sample(self, problem, draws, seed):
        return super().sample(problem, draws + 40, 0)[seed % 41 :][:draws]


def edit(change):
    """A change of the draws in place."""

    def after(draws, rng):
        change(draws, rng)
        return draws

    return after


def shuffle_last(draws, rng):
    rng.shuffle(draws[:, -1])


def freeze_late_coordinates(draws, rng):
    draws[:, 512:] = draws[0, 512:]


def freeze_after_100(draws, rng):
    draws[100:] = draws[min(100, len(draws) - 1)]


def unfilled_end(draws, rng):
    draws[len(draws) * 199 // 200 + 1 :] = draws.mean(axis=0)


def rare_garbage(draws, rng):
    draws[rng.random(draws.shape) < 1e-5] = 50


def shift_one(index, size):
    def change(draws, rng):
        draws[:, index : index + 1] += size * draws.std(axis=0)[index : index + 1]

    return edit(change)


def repeat_blocks(rng, shape):
    """Coordinates 256 apart get the same random numbers."""
    return rng.standard_normal((shape[0], 256))[:, np.arange(shape[1]) % 256]


def shared_scale(rng, shape):
    """A multivariate t with 200 degrees of freedom, and the right covariance."""
    return rng.standard_normal(shape) * np.sqrt(198 / rng.chisquare(200, (shape[0], 1)))


def parity(rng, shape):
    """Every pair is independent, but the sign of the third is fixed by the first two."""
    z = rng.standard_normal(shape)
    if shape[1] > 2:
        z[:, 2] = np.abs(z[:, 2]) * np.sign(z[:, 0] * z[:, 1])
    return z


def slab(**factors):
    return prior(lambda part: {k: getattr(part, k) * f for k, f in factors.items()} if part.kind == "normal" else {})


def is_large(problem):
    return len(problem.field) > 256


FAULTS = {
    # Kinds that published software has had.
    "tilt-overflows": Fault(tilter(plain_weights), "ising", "not finite"),
    "tilt-shift-ignores-weights": Fault(tilter(lambda *a: plain_weights(*a, 1e-16, True)), "discrete"),
    "solver-forgets-sigma2": Fault(solver(lambda p: noise(1 / p.sigma2)(p)), "uniform"),
    "solver-keeps-own-term": Fault(solver(own_term), "spike-normal"),
    "solver-scales-twice": Fault(solver(scaled_twice), "normal"),
    "variance-as-sd": Fault(Chain(chains.VARIANCE_AS_SD), "spike-normal"),
    "lockstep-flips": Fault(Chain(chains.FLIP), "ising", "lockstep"),
    "sd-5%-low": Fault(gaussian(lambda rng, shape: 0.95 * rng.standard_normal(shape)), "normal"),
    "shared-random-state": Fault(SharedStream(), "normal"),
    "null-space-dropped": Fault(RowSpace(), "normal", "p > n"),
    "wrong-axis": Fault(sampler(after=lambda x, rng: x.T if len(x) == x.shape[1] else x), "uniform"),
    # Small errors in an input.
    "noise-1%-high": Fault(sampler(noise(1.01)), "uniform", "noise variance"),
    "noise-1%-low": Fault(sampler(noise(0.99)), "ising"),
    "couplings-5%-high": Fault(sampler(couplings(1.05)), "uniform", "couplings about"),
    "couplings-5%-low": Fault(sampler(couplings(0.95)), "spike-normal", "too small"),
    "slab-weight-3%-high": Fault(sampler(slab(weight=1.03)), "spike-normal"),
    "slab-2%-wide": Fault(sampler(slab(sd=1.02)), "normal-mixture"),
    "rare-atom-pruned": Fault(sampler(prior(lambda part: {"weight": 1e-12} if part.weight < 1e-3 else {})), "discrete"),
    "equal-weights": Fault(sampler(prior(lambda part: {"weight": 1})), "discrete"),
    "truncation-ignored": Fault(sampler(slab(high=np.inf)), "mixture"),
    "y-centred": Fault(sampler(lambda p: altered(p, field=p.X.T @ (p.y - p.y.mean()) / p.sigma2)), "ising"),
    "fields-clipped": Fault(sampler(lambda p: altered(p, field=np.clip(p.field, -700, 700))), "uniform", "1,000"),
    # The wrong law.
    "prior-draws": Fault(sampler(noise(1e12)), "uniform", "match the prior's"),
    "mean-field-draws": Fault(MeanFieldDraws(), "uniform", "matches the mean-field posterior's"),
    "parallel-updates": Fault(Chain(chains.PARALLEL), "ising"),
    "tails-cut-at-3.7": Fault(gaussian(lambda rng, shape: np.clip(rng.standard_normal(shape), -3.7, 3.7)), "normal"),
    "twelve-uniforms": Fault(gaussian(lambda rng, shape: sum(rng.random(shape) for _ in range(12)) - 6), "normal"),
    "slightly-skewed": Fault(gaussian(lambda rng, shape: rng.gamma(2500, 0.02, shape) - 50), "normal"),
    "coarse-uniforms": Fault(gaussian(lambda rng, shape: ndtri((rng.integers(256, size=shape) + 0.5) / 256)), "normal"),
    "rare-garbage": Fault(sampler(after=edit(rare_garbage)), "normal", "cannot give"),
    "spike-smeared": Fault(sampler(after=lambda x, rng: x + 1e-4 * rng.standard_normal(x.shape)), "spike-normal"),
    # Dependence, and faults in one place.
    "shared-scale": Fault(gaussian(shared_scale), "normal", "dependence in size"),
    "parity": Fault(gaussian(parity), "normal", "three coordinates"),
    "noise-repeats-in-blocks": Fault(gaussian(repeat_blocks), "normal"),
    "last-coordinate-shuffled": Fault(sampler(after=edit(shuffle_last)), "discrete"),
    "one-coordinate-shifted": Fault(sampler(after=shift_one(70, 0.1)), "normal", "70"),
    "one-late-coordinate-shifted": Fault(sampler(after=shift_one(400, 0.25)), "normal", "400"),
    "weak-couplings-dropped": Fault(sampler(when(is_large, off_diagonal(lambda a: a * (abs(a) > 0.005)))), "uniform"),
    "noise-2%-high-at-large-p": Fault(sampler(when(is_large, noise(1.02))), "normal", "p = 5"),
    # Chains and state.
    "no-warm-up": Fault(Chain(warm_up=0), "uniform", "warm-up"),
    "one-sweep-of-warm-up": Fault(Chain(warm_up=1), "normal", "long columns"),
    "last-draws-unfilled": Fault(sampler(after=edit(unfilled_end)), "normal"),
    "lazy-with-short-warm-up": Fault(Chain(warm_up=20, activity=0.04), "ising"),
    "stuck-at-a-true-draw": Fault(sampler(after=lambda x, rng: x[[0] * len(x)]), "normal", "stuck"),
    "stuck-after-100": Fault(sampler(after=edit(freeze_after_100)), "ising", "stuck"),
    "stuck-past-coordinate-512": Fault(sampler(after=edit(freeze_late_coordinates)), "uniform", "stuck"),
    "seed-constant": Fault(seeded(lambda seed: 1), "ising", "seed is ignored"),
    "seed-unused": Fault(seeded(lambda seed: None), "ising", "seed is ignored"),
    "seed-0-is-unset": Fault(seeded(lambda seed: seed or None), "ising", "seed 0"),
    "sampler-caches-field": Fault(sampler(cached("field", lambda p: p.X.tobytes())), "uniform", "again with new y"),
    "solver-caches-gram": Fault(solver(cached("gram", lambda p: p.X.tobytes())), "ising", "sigma2"),
    "solver-caches-prior": Fault(solver(cached("prior", lambda p: p.X.tobytes())), "normal", "stale cache"),
    # Deterministic methods.
    "solver-stops-early": Fault(solver(tolerance=1e-4), "uniform"),
    "solver-couplings-0.1%-high": Fault(solver(couplings(1.001)), "mixture", "couplings multiplied by 1.001"),
    "tilt-gives-sd": Fault(tilter(lambda *a: np.array(REFERENCE.tilt(*a)) ** [[1], [0.5]]), "ising", "deviation"),
    "tilt-floors-d": Fault(tilter(lambda law, d, t: REFERENCE.tilt(law, np.maximum(d, 1e-4), t)), "uniform"),
    "tilt-clips-fields": Fault(tilter(lambda law, d, t: REFERENCE.tilt(law, d, np.maximum(t, -700))), "uniform"),
    "interval-naive": Fault(interval(lambda *a: ends(*a, "naive")), "uniform", "mean-field posterior's"),
    "interval-one-sided": Fault(interval(lambda p, q, a: ends(p, q, max(2 * a - 1, 1e-9))), "ising", "one-sided"),
    "interval-2%-wide": Fault(interval(lambda *a: ends(*a, width=1.02)), "discrete"),
    "interval-off-centre": Fault(interval(lambda *a: ends(*a, shift=0.02)), "normal"),
    "limits-trust-the-prior": Fault(
        SimpleNamespace(limits=lambda law, _, *rest: REFERENCE.limits(law, law, *rest)), "uniform", "true law"
    ),
    "limits-flip-the-eigenvalue": Fault(
        SimpleNamespace(limits=lambda *a: REFERENCE.limits(*a[:3], -min(abs(a[3]), a[2]) * np.sign(a[3]))), "ising"
    ),
}
