"""scikit-learn's ridge regression. Under a normal prior, the mean-field solution is the ridge estimate."""

import numpy as np
from sklearn import __version__, linear_model

from lowsnr.harness.contract import Problem


class Ridge:
    name = "scikit-learn Ridge"
    version = __version__
    priors = ("normal",)

    def mean_field(self, problem: Problem) -> np.ndarray:
        (normal,) = problem.prior.components
        model = linear_model.Ridge(alpha=problem.sigma2 / normal.sd**2, fit_intercept=False)
        return model.fit(problem.X, problem.y).coef_
