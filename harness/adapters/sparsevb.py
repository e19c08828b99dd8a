"""sparsevb's coordinate ascent, with a Gaussian slab and fixed hyperparameters."""

import math
from importlib.metadata import version

import numpy as np
from sparsevb import svb_fit_linear

from lowsnr.harness.contract import Problem


class SparseVB:
    name = "sparsevb"
    version = version("sparsevb")
    priors = ("spike-normal",)
    odds = 1.0

    def mean_field(self, problem: Problem) -> np.ndarray:
        spike, slab = sorted(problem.prior.components, key=lambda part: part.kind)
        p = problem.X.shape[1]
        fit = svb_fit_linear(
            problem.X,
            problem.y,
            slab="gaussian",
            prior_scale=slab.sd,
            noise_sd=math.sqrt(problem.sigma2),
            alpha=slab.weight * self.odds,
            beta=spike.weight,
            mu=np.zeros(p),  # Without a start, it runs a lasso first.
            gamma=np.full(p, slab.weight),
            # Its own rule watches only the inclusion probabilities, so it can stop while the means still move.
            tol=-1.0,
            max_iter=200,
        )
        return np.ravel(fit["mu"]) * np.ravel(fit["gamma"])


class Corrected(SparseVB):
    """Version 0.1.3 adds 0.5 to the log odds of inclusion under a Gaussian slab. This takes it off again."""

    name = "sparsevb, with its log odds corrected"
    odds = math.exp(-0.5)
