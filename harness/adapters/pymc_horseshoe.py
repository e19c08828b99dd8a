"""A horseshoe regression with unknown noise under PyMC's NUTS, compiled once for each number of columns."""

from functools import cache
from typing import Any

import numpy as np
import pymc

from lowsnr.harness.contract import Data

ACCEPTANCE = 0.95  # The usual advice for a horseshoe. At the default of 0.8, many transitions diverge.


@cache
def _compiled(p: int) -> tuple[Any, Any]:
    """y is in units of its sd, and so is each column of X."""
    with pymc.Model() as model:
        X, y = pymc.Data("X", np.eye(p)), pymc.Data("y", np.zeros(p))
        sigma, tau = pymc.HalfNormal("sigma", 1), pymc.HalfCauchy("tau", 1)
        beta = pymc.Deterministic("beta", tau * pymc.HalfCauchy("local", 1, shape=p) * pymc.Normal("z", shape=p))
        pymc.Normal("observed", X @ beta, sigma, observed=y, shape=y.shape)
        return model, pymc.NUTS(target_accept=ACCEPTANCE)


class Horseshoe:
    name, version = "PyMC NUTS, horseshoe", pymc.__version__

    def fit(self, data: Data, draws: int, seed: int) -> dict[str, Any]:
        of_X, of_y = data.X.std(axis=0), data.y.std()
        compiled, step = _compiled(len(of_X))
        with compiled:
            pymc.set_data({"X": (data.X - data.X.mean(axis=0)) / of_X, "y": (data.y - data.y.mean()) / of_y})
            found = pymc.sample(
                draws,
                tune=500,
                step=step,
                chains=1,
                random_seed=seed,
                progressbar=False,
                compute_convergence_checks=False,
            ).posterior
        model = {
            "prior": [{"kind": "horseshoe", "weight": 1.0, "scale": 1.0}],
            "sigma2": {"law": "halfnorm", "scale": of_y, "of": "sd"},
            "scale": {"law": "halfcauchy", "of": "sd"},
            "intercept": "centred",
            "column_scales": of_y / of_X,
        }
        kept = {"beta": found["beta"] * (of_y / of_X), "sigma2": (found["sigma"] * of_y) ** 2, "scale": found["tau"]}
        return {"model": model, "draws": kept}
