"""Typical data, in place of an average over many replicates.

The theorems hold in probability, so every quantile of a distance must fall at the stated rate. Some distances are
mostly a random error of the centre, whose spread would take dozens of exact laws to average out. A first-order
formula predicts that error cheaply. So many candidates are drawn, and the one at the upper quartile is kept.
Its distance is then measured exactly: a poor prediction adds noise, but cannot hide a wrong limit.

On white noise each candidate also changes the signs of X's columns, which gives a new X with the same law.
"""

import math

import numpy as np

from lowsnr.asymptotics.setting import Setting
from lowsnr.reference import Problem
from lowsnr.reference.constants import smoothed
from lowsnr.reference.designs import Design
from lowsnr.reference.numerics.gram import Dense
from lowsnr.reference.numerics.inputs import Array

QUANTILE = 0.75
# Over all candidates, so that they cost less than one exact law. Those for a posterior each need their tilts.
COEFFICIENTS_WITH_TILTS, COEFFICIENTS = 2**16, 2**17
FEWEST, MOST = 16, 128  # Candidates.
KNOTS = 33  # Of the interpolation of Definition A.3, which only ranks the candidates.

# The KS distance between normal laws, for a shift of one sd and for a relative error of 1 in the variance.
PER_SHIFT = 1 / math.sqrt(2 * math.pi)
PER_VARIANCE = 1 / math.sqrt(8 * math.pi * math.e)


def problem(setting: Setting, rng: np.random.Generator) -> Problem:
    """A posterior with a typical gap between q'u and the explicit centring."""
    design, signs, beta = _candidates(setting, rng, COEFFICIENTS_WITH_TILTS)
    fields = signs * design.field(signs * beta, rng.standard_normal(beta.shape))
    tilt = setting.prior.integrals(setting.gamma * design.gram.d, setting.gamma * fields)
    q = setting.q
    moved = (tilt.variance * _coupled(design, signs, tilt.mean)) @ q
    expected = setting.spectrum.eigenvalue * (tilt.variance @ q**2) * (tilt.mean @ q)
    chosen = _at_the_quantile(np.abs(moved - expected))
    return _with_signs(design, signs[chosen]).problem(setting.prior, fields[chosen], setting.gamma)


def design_and_truth(setting: Setting, rng: np.random.Generator) -> tuple[Design, Array]:
    """An X and a beta* with typical errors in the centre and the variance of (3.8)."""
    design, signs, beta = _candidates(setting, rng, COEFFICIENTS)
    q, gamma, d0 = setting.q, setting.gamma, setting.d0
    knots = np.linspace(beta.min(), beta.max(), KNOTS)
    at_knots = smoothed(setting.prior, gamma * d0, gamma * d0 * knots, gamma**2 * d0)
    phi1, phi2, variance = (np.interp(beta, knots, values) for values in at_knots)
    moved = (phi2 * (_coupled(design, signs, phi1 - beta) + (design.gram.d - d0) * beta)) @ q
    expected = setting.spectrum.eigenvalue * np.mean(phi2 @ q**2) * ((phi1 - beta) @ q)
    variances = variance @ q**2
    shifts = gamma * np.abs(moved - expected) / math.sqrt(variances.mean())
    chosen = _at_the_quantile(PER_SHIFT * shifts + PER_VARIANCE * np.abs(variances / variances.mean() - 1))
    return _with_signs(design, signs[chosen]), beta[chosen]


def _candidates(setting: Setting, rng: np.random.Generator, coefficients: int) -> tuple[Design, Array, Array]:
    """A design, and a row of column signs and of beta* for each candidate."""
    shape = int(np.clip(coefficients // setting.p, FEWEST, MOST)), setting.p
    signs = rng.choice([-1.0, 1.0], shape) if setting.design.white_noise else np.ones(shape)
    return setting.build(rng), signs, setting.truth.draw(shape, rng)


def _coupled(design: Design, signs: Array, rows: Array) -> Array:
    """Each candidate's A times its row."""
    return design.gram.d * rows - signs * design.gram.times(signs * rows)


def _at_the_quantile(sizes: Array) -> int:
    return int(np.argsort(sizes)[int(QUANTILE * len(sizes))])


def _with_signs(design: Design, signs: Array) -> Design:
    if np.all(signs > 0):
        return design
    both = np.outer(signs, signs)
    return Design(Dense(both * np.asarray(design.gram), semidefinite=True), design.d0, both * np.asarray(design.root))
