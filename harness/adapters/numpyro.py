"""NumPyro's NUTS, in double precision, compiled once for each shape."""

from functools import partial
from typing import Any

import jax
import numpy as np
import numpyro
from numpyro import distributions
from numpyro.infer import MCMC, NUTS

from lowsnr.harness.contract import Problem

numpyro.enable_x64()


class NumPyro:
    name = "NumPyro NUTS"
    version = numpyro.__version__
    priors = ("uniform", "normal")

    def sample(self, problem: Problem, draws: int, seed: int) -> np.ndarray:
        (part,) = problem.prior.components
        law = (
            distributions.Uniform(np.float64(part.low), np.float64(part.high))
            if part.kind == "uniform"
            else distributions.Normal(np.float64(0), np.float64(part.sd))
        )
        return np.asarray(_run(law, problem.gram, problem.field, draws, jax.random.key(seed)))


@partial(jax.jit, static_argnames="draws")
def _run(law: Any, gram: Any, field: Any, draws: int, key: Any) -> Any:
    def model() -> None:
        beta: Any = numpyro.sample("beta", law.expand(field.shape))
        numpyro.factor("likelihood", beta @ (field - gram @ beta / 2))

    chain = MCMC(NUTS(model), num_warmup=500, num_samples=draws, progress_bar=False)
    chain.run(key)
    return chain.get_samples()["beta"]
