"""The truncated normal law, for proposals inside kernels, where scipy cannot be called."""

import math

from numpy.random import Generator

from lowsnr.reference.numerics.compiler import compiled, inlined

FAR = 30.0  # erfc underflows a little beyond this many sd. From here on, four terms of its series are right to 2e-10.
NARROW = 1e-4  # On an interval whose width times its distance is below this, the midpoint rule is right to 1e-9.
LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


@inlined
def _log_tail(x: float) -> float:
    if x < FAR:
        return math.log(0.5 * math.erfc(x / math.sqrt(2)))
    s = 1 / (x * x)
    return -0.5 * x * x - math.log(x) - LOG_ROOT_TWO_PI + math.log1p(s * (-1 + s * (3 - 15 * s)))


@compiled
def log_mass_between(low: float, high: float) -> float:
    """log P(low < N(0, 1) < high)."""
    if low + high < 0:
        low, high = -high, -low
    if (high - low) * (1 + high) < NARROW:
        return math.log(high - low) - 0.125 * (low + high) ** 2 - LOG_ROOT_TWO_PI
    nearer = _log_tail(low)
    return nearer + math.log(-math.expm1(_log_tail(high) - nearer))


@compiled
def draw_between(centre: float, sd: float, low: float, high: float, rng: Generator) -> float:
    """A draw of N(centre, sd^2) within [low, high], by rejection from whichever of three envelopes suits."""
    top = min(max(centre, low), high)
    distance, width = abs(centre - top) / sd, (high - low) / sd
    if not math.isfinite(distance):
        return math.nan
    while True:
        if width * (1 + distance) < 2:
            z = low + (high - low) * rng.random()
            deficit = 0.5 * (z - top) * (z + top - 2 * centre) / (sd * sd)
        elif distance > 0.5:
            step = rng.standard_exponential() / distance
            z, deficit = top + math.copysign(step * sd, top - centre), 0.5 * step * step
        else:
            z, deficit = centre + sd * rng.standard_normal(), 0.0
        if low <= z <= high and rng.standard_exponential() >= deficit:
            return z
