"""A horseshoe regression with unknown noise under NumPyro's NUTS, compiled once for each shape."""

from functools import partial
from typing import Any

import jax
import numpyro
from numpyro import distributions
from numpyro.infer import MCMC, NUTS

from lowsnr.harness.contract import Data

numpyro.enable_x64()
ACCEPTANCE = 0.95  # The usual advice for a horseshoe. At the default of 0.8, many transitions diverge.


def horseshoe(X: Any, y: Any) -> None:
    """X and y are standardised."""
    sigma = numpyro.sample("sigma", distributions.HalfNormal(1.0))
    tau = numpyro.sample("tau", distributions.HalfCauchy(1.0))
    local = numpyro.sample("local", distributions.HalfCauchy(1.0).expand(X.shape[1:]))
    z: Any = numpyro.sample("z", distributions.Normal().expand(X.shape[1:]))
    beta = numpyro.deterministic("beta", z * local * tau * sigma)
    numpyro.sample("y", distributions.Normal(X @ beta, sigma), obs=y)


@partial(jax.jit, static_argnames="draws")
def _run(X: Any, y: Any, draws: int, key: Any) -> Any:
    chain = MCMC(NUTS(horseshoe, target_accept_prob=ACCEPTANCE), num_warmup=500, num_samples=draws, progress_bar=False)
    chain.run(key, X, y)
    return chain.get_samples()


class Horseshoe:
    name, version = "NumPyro NUTS, horseshoe", numpyro.__version__

    def fit(self, data: Data, draws: int, seed: int) -> dict[str, Any]:
        of_X, of_y = data.X.std(axis=0), data.y.std()
        found = _run(
            (data.X - data.X.mean(axis=0)) / of_X, (data.y - data.y.mean()) / of_y, draws, jax.random.key(seed)
        )
        model = {
            "prior": [{"kind": "horseshoe", "weight": 1.0, "scale": 1.0}],
            "sigma2": {"law": "halfnorm", "scale": of_y, "of": "sd"},
            "scale": {"law": "halfcauchy", "of": "sd"},
            "relative": True,
            "intercept": "centred",
            "column_scales": 1 / of_X,
        }
        kept = {"beta": found["beta"] * of_y / of_X, "sigma2": (found["sigma"] * of_y) ** 2, "scale": found["tau"]}
        return {"model": model, "draws": kept}
