"""Single-site samplers for any prior of the contract. They share no code with lowsnr."""

import math

import numba
import numpy as np
from scipy.special import ndtr

GIBBS, RANDOM_SCAN, METROPOLIS, PARALLEL, VARIANCE_AS_SD, FLIP, WALK = range(7)
compiled = numba.njit(cache=True)


def table(prior):
    """A row (log height, centre, precision, low, high) for each part."""

    def row(part):
        if part.kind == "atom":
            return math.log(part.weight), 0, 0, part.at, part.at
        if part.kind == "uniform":
            return math.log(part.weight / (part.high - part.low)), 0, 0, part.low, part.high
        kept = ndtr((part.high - part.mean) / part.sd) - ndtr((part.low - part.mean) / part.sd)
        height = math.log(part.weight / (kept * part.sd * math.sqrt(2 * math.pi)))
        return height, part.mean, part.sd**-2, part.low, part.high

    return np.array([row(part) for part in prior.components], float)


@compiled
def log_tail(x):
    if x < 30:
        return math.log(math.erfc(x / math.sqrt(2)) / 2)
    return -x * x / 2 - math.log(x * math.sqrt(2 * math.pi)) + math.log1p(-(x**-2) + 3 * x**-4)


@compiled
def truncated(a, b, rng):
    """A standard normal on [a, b], where a + b >= 0, by rejection."""
    while True:
        if (b - a) * max(a, 1) < 2:
            z = a + (b - a) * rng.random()
            excess = (z * z - max(a, 0) ** 2) / 2
        elif a > 0.5:
            z = a + rng.standard_exponential() / a
            excess = (z - a) ** 2 / 2
        else:
            z, excess = rng.standard_normal(), 0.0
        if a <= z <= b and (excess == 0 or rng.standard_exponential() > excess):
            return z


@compiled
def draw(parts, d, theta, rng, variance_as_sd):
    chosen, best = 0, -np.inf
    for k in range(len(parts) if len(parts) > 1 else 0):
        height, centre, own, low, high = parts[k, 0], parts[k, 1], parts[k, 2], parts[k, 3], parts[k, 4]
        if low == high:
            height += low * (theta - d * low / 2)
        else:
            root = math.sqrt(max(d + own, 1e-10))
            middle = (theta + own * centre) / root
            height += (middle**2 - own * centre**2) / 2 + math.log(math.sqrt(2 * math.pi) / root)
            if high - low < np.inf or low > -np.inf or high < np.inf:
                a, b = low * root - middle, high * root - middle
                near, far = log_tail(max(a, -b)), log_tail(min(max(b, -a), 1e9))
                height += near + math.log1p(-math.exp(far - near))
        height -= math.log(rng.standard_exponential())  # The Gumbel trick.
        if height > best:
            chosen, best = k, height
    centre, own, low, high = parts[chosen, 1], parts[chosen, 2], parts[chosen, 3], parts[chosen, 4]
    if low == high:
        return low
    root = math.sqrt(max(d + own, 1e-10))
    middle = (theta + own * centre) / root
    a, b = low * root - middle, high * root - middle
    z = -truncated(-b, -a, rng) if a < -b else truncated(a, b, rng)
    return min(max((middle + (z / root if variance_as_sd else z)) / root, low), high)


@compiled
def run(parts, gram, field, draws, warm_up, kind, activity, rng, spread=1.0):
    """Starts from the prior, times `spread`. Each update is tried with chance `activity`."""
    p = len(field)
    out, beta = np.empty((draws, p)), spread * np.array([draw(parts, 0.0, 0.0, rng, False) for _ in range(p)])
    slope = field - gram @ beta
    for sweep in range(warm_up + draws):
        for step in range(p):
            if activity < 1 and rng.random() > activity:
                continue
            i = int(p * rng.random()) if kind == RANDOM_SCAN else step
            old, d = beta[i], gram[i, i]
            theta = slope[i] + d * old
            if kind == WALK:  # For a prior with one part. Short steps make it sticky.
                centre, own, low, high = parts[0, 1], parts[0, 2], parts[0, 3], parts[0, 4]
                new = old + 0.6 * rng.standard_normal() / math.sqrt(d + own + 12 / (high - low) ** 2)
                gain = (new - old) * (theta + own * centre - (d + own) * (new + old) / 2)
                if not low <= new <= high or gain < -rng.standard_exponential():
                    new = old
            elif kind in (METROPOLIS, FLIP):
                new = -old if kind == FLIP else draw(parts, 0.0, 0.0, rng, False)
                if (new - old) * (theta - d * (new + old) / 2) < -rng.standard_exponential():
                    new = old
            else:
                new = draw(parts, d, theta, rng, kind == VARIANCE_AS_SD)
            beta[i] = new
            if new != old and kind != PARALLEL:
                for j in range(p):
                    slope[j] -= gram[i, j] * (new - old)
        if kind == PARALLEL:
            slope = field - gram @ beta
        if sweep >= warm_up:
            out[sweep - warm_up] = beta
    return out


@compiled
def ascend(parts, gram, field, u, sweeps):
    """Coordinate ascent on the ELBO, for atoms and normals with mean 0."""
    logs, means = np.empty(len(parts)), np.empty(len(parts))
    for _ in range(sweeps):
        moved = 0.0
        for i in range(len(u)):
            d = gram[i, i]
            theta = field[i] - gram[i] @ u + d * u[i]
            for k in range(len(parts)):
                height, own, at = parts[k, 0], parts[k, 2], parts[k, 3]
                if own == 0:
                    logs[k], means[k] = height + at * (theta - d * at / 2), at
                else:
                    means[k] = theta / (d + own)
                    logs[k] = height + (theta * means[k] + math.log(2 * math.pi / (d + own))) / 2
            shares = np.exp(logs - logs.max())
            new = shares @ means / shares.sum()
            moved, u[i] = max(moved, abs(new - u[i])), new
        if moved < 1e-9:
            break
    return u
