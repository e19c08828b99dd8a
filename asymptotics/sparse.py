"""Corollary 3.3: the posterior mean under white noise, when the coefficients are spike and slab."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.stats import exponnorm

from lowsnr.asymptotics.batch import Batch
from lowsnr.asymptotics.coupling import Expansion, coupled
from lowsnr.asymptotics.measurement import Measurement
from lowsnr.asymptotics.setting import Setting, law
from lowsnr.reference import Law, designs
from lowsnr.reference.constants import smoothed
from lowsnr.reference.numerics.inputs import Array
from lowsnr.reference.numerics.tilt import legendre


@dataclass(frozen=True)
class Sparse:
    """Example 3.2 with the exponent u, along the flat direction. The setting's true law is the slab."""

    u: float

    def constants(self, setting: Setting) -> tuple[float, float, float, float]:
        """phi_1(0), m = E phi_1(d0 slab), v = Var psi_0'(W) and zeta = q_tot / p^u."""
        prior, d0, (points, weights) = law(setting.prior), setting.d0, law(setting.truth).rule()
        null, slab = smoothed(prior, d0, 0.0, d0), smoothed(prior, d0, d0 * points, d0)
        return float(null.phi1), float(weights @ slab.phi1), float(null.variance), setting.p ** (0.5 - self.u)

    def found(self, setting: Setting, rng: np.random.Generator) -> tuple[Law, float]:
        """The law of delta over beta* and the noise, and its error."""
        p, slab = setting.p, law(setting.truth)
        batch = Batch.draw(setting, rng, lambda shape: designs.spike_and_slab(shape, slab, self.u, rng))
        expansion, (points, weights) = Expansion(setting), slab.rule()
        # r = 1 - exp(-x / p^u) is Beta(1, p^u) when x is a standard exponential.
        x, cells = 25 * legendre(400)
        rates = -np.expm1(-x / p**self.u)

        def transform(t: Array) -> Array:
            each = expansion.given(np.append(0, points), np.full(len(points) + 1, p**-0.5), t)[0]
            return cells * np.exp(-x) @ (each[0] + np.outer(rates, weights @ each[1:] - each[0])) ** p

        means, gap = batch.bayes(rng)
        leading = expansion.term(expansion.features(batch.beta, batch.noise)) @ setting.q
        found = coupled(means, leading, transform, 0 * leading, 0.005 / p, tail=16)
        return found, found.error + gap

    def distance(self, setting: Setting, rng: np.random.Generator, printed: bool = False) -> Measurement:
        """The KS distance to N(zeta m, v) as printed, or to q_tot phi_1(0) + zeta (m - phi_1(0)) Exp(1) + N(0, v)."""
        (null, m, v, zeta), (found, error) = self.constants(setting), self.found(setting, rng)
        zeta *= self.u <= 0.5  # Its limit.
        centre, jump = math.sqrt(setting.p) * null, zeta * (m - null)
        corrected = Law.normal(centre, v)
        if jump > 1e-9:
            cdf = partial(exponnorm.cdf, K=jump / math.sqrt(v), loc=centre, scale=math.sqrt(v))
            corrected = Law(centre + jump, v + jump**2, 0.0, "exponential plus normal", continuous=cdf)
        both = {
            "distance_to_printed": found.distance(Law.normal(zeta * m, v)),
            "distance_to_corrected": found.distance(corrected),
        }
        return Measurement(both[f"distance_to_{'printed' if printed else 'corrected'}"], error, setting.rate, both)

    def escape(self, setting: Setting, rng: np.random.Generator, printed: bool = False) -> Measurement:
        """The probability that delta has not the sign of its limit: that of q_tot as printed, or of m q_tot.

        The bound is 1 / zeta, which is the order of P(zeta m Exp(1) is of the size of the noise).
        """
        (_, m, _, zeta), (found, error) = self.constants(setting), self.found(setting, rng)
        below = float(found.cdf(0.0))
        return Measurement(below if printed or m > 0 else 1 - below, error, 1 / zeta)

    def drift(self, setting: Setting, rng: np.random.Generator, mixed: bool) -> Measurement:
        """The root mean square, over beta*, of the centring of Theorem 3.1(b), less q_tot r m or less zeta m.

        Given beta*, delta is normal about that centring. The bound is the sd of a sum of r p terms q_i phi_1.
        """
        (_, m, _, zeta), d0, p = self.constants(setting), setting.d0, setting.p
        rates = rng.beta(1, p**self.u, 256)
        points, weights = law(setting.truth).rule()
        counts = rng.multinomial(rng.binomial(p, rates), weights)
        centring = counts @ smoothed(law(setting.prior), d0, d0 * points, d0).phi1 / math.sqrt(p)
        gaps = centring - m * (math.sqrt(p) * rates if mixed else zeta)
        return Measurement(math.sqrt(np.mean(gaps**2)), 1e-12, p ** (-self.u / 2))
