"""scikit-learn's BayesianRidge and ARDRegression at their default calls. Both centre X and y."""

from typing import Any

import numpy as np
import sklearn
from sklearn import linear_model

from lowsnr.harness.contract import Data

NORMAL = [{"kind": "normal", "weight": 1.0, "mean": 0.0, "sd": 1.0}]


class BayesianRidge:
    name, version = "scikit-learn BayesianRidge", sklearn.__version__
    invariances = ("order", "signs", "shifts")

    def fit(self, data: Data, draws: int, seed: int) -> dict[str, Any]:
        found = linear_model.BayesianRidge(compute_score=True).fit(data.X, data.y)
        # Its score includes the log of its faint gamma priors on the two precisions.
        of_noise = found.alpha_1 * np.log(found.alpha_) - found.alpha_2 * found.alpha_
        of_weights = found.lambda_1 * np.log(found.lambda_) - found.lambda_2 * found.lambda_
        model = {"prior": NORMAL, "intercept": "centred", "sigma2": 1 / found.alpha_, "scale": found.lambda_**-0.5}
        return {
            "model": model | {"fitted": ["sigma2", "scale"]},
            "claims": "exact",
            "mean": found.coef_,
            "sd": np.sqrt(found.sigma_.diagonal()),
            "log_evidence": found.scores_[-1] - of_noise - of_weights,
        }


class ARD:
    name, version = "scikit-learn ARDRegression", sklearn.__version__
    invariances = ("order", "signs", "shifts")

    def fit(self, data: Data, draws: int, seed: int) -> dict[str, Any]:
        found = linear_model.ARDRegression().fit(data.X, data.y)
        kept = found.lambda_ < found.threshold_lambda  # It fixes the other coefficients at 0.
        sd = np.zeros(len(kept))
        sd[kept] = np.sqrt(found.sigma_.diagonal())
        model = {"prior": NORMAL, "intercept": "centred", "sigma2": 1 / found.alpha_}
        model |= {"column_scales": kept * found.lambda_**-0.5, "fitted": ["sigma2", "column_scales"]}
        return {"model": model, "claims": "exact", "mean": found.coef_, "sd": sd}
