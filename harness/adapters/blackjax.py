"""BlackJAX's NUTS with window adaptation, in double precision, compiled once for each shape."""

from functools import partial
from importlib.metadata import version
from typing import Any

import blackjax
import jax
import numpy as np

from lowsnr.harness.contract import Problem

jax.config.update("jax_enable_x64", True)

WARM_UP = 500


class BlackJAX:
    name = "BlackJAX NUTS"
    version = version("blackjax")
    priors = ("uniform", "normal")

    def sample(self, problem: Problem, draws: int, seed: int) -> np.ndarray:
        (part,) = problem.prior.components
        bounded = part.kind == "uniform"
        origin, scale = (part.low, part.high - part.low) if bounded else (0.0, part.sd)
        return np.asarray(_run(problem.gram, problem.field, origin, scale, jax.random.key(seed), bounded, draws))


@partial(jax.jit, static_argnames=("bounded", "draws"))
def _run(gram: Any, field: Any, origin: float, scale: float, key: Any, bounded: bool, draws: int) -> Any:
    """The chain moves z, which is standard normal under a normal prior and logistic under a uniform one."""

    def coefficients(z: Any) -> Any:
        return origin + scale * (jax.nn.sigmoid(z) if bounded else z)

    def log_density(z: Any) -> Any:
        beta = coefficients(z)
        law = jax.scipy.stats.logistic if bounded else jax.scipy.stats.norm
        return law.logpdf(z).sum() + beta @ (field - gram @ beta / 2)

    warm_up_key, key = jax.random.split(key)
    adaptation = blackjax.window_adaptation(blackjax.nuts, log_density)
    (start, parameters), _ = adaptation.run(warm_up_key, 0 * field, WARM_UP)
    kernel = blackjax.nuts(log_density, **parameters)

    def step(state: Any, key: Any) -> tuple[Any, Any]:
        state, _ = kernel.step(key, state)
        return state, coefficients(state.position)

    return jax.lax.scan(step, start, jax.random.split(key, draws))[1]
