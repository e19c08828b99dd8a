"""The tilt of a uniform prior is a truncated normal, so `scipy.stats.truncnorm` can serve as `tilt`."""

import numpy as np
from scipy import __version__, stats

from lowsnr.harness.contract import Prior


class TruncNorm:
    name = "scipy.stats.truncnorm"
    version = __version__
    priors = ("uniform",)

    def tilt(self, prior: Prior, d: np.ndarray, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        (part,) = prior.components
        d = np.maximum(d, 1e-8)  # It has no form for d = 0. This moves the answer by less than 1e-7.
        centre, sd = theta / d, d**-0.5
        return stats.truncnorm.stats((part.low - centre) / sd, (part.high - centre) / sd, centre, sd, moments="mv")
