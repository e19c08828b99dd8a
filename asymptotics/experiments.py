"""The experiments by name, for sweeps. The checks in this folder call the same functions."""

from dataclasses import dataclass, replace
from functools import partial

from lowsnr.asymptotics import estimator, posterior
from lowsnr.asymptotics.measurement import Measure
from lowsnr.asymptotics.setting import Setting
from lowsnr.reference.numerics.inputs import count

MAX_BATCH = 2**24  # Coefficients over all the data sets of a replicate, which are solved at once.


@dataclass(frozen=True)
class Experiment:
    measure: Measure
    summary: str
    general_claim: str
    white_noise_claim: str | None = None
    """None if no theorem about white noise covers it, so that the general one, with its symmetry, must."""
    fresh_data: bool = False
    version: int = 1
    """Raise it whenever a setting and a seed could give other numbers, so that stored cells are not reused."""

    def claim(self, setting: Setting) -> str:
        return self.white_noise_claim if setting.white and self.white_noise_claim else self.general_claim

    def checked(self, setting: Setting) -> Setting:
        """`Setting.checked`, with `data_sets` checked too, or dropped if this experiment ignores it."""
        setting = setting.checked()
        data_sets = count("data_sets", setting.data_sets, 64) if self.fresh_data else None
        if data_sets and setting.p * data_sets > MAX_BATCH:
            raise ValueError(f"p times data_sets must be at most {MAX_BATCH}, got {setting.p} times {data_sets}")
        return replace(setting, data_sets=data_sets)

    def outside(self, setting: Setting) -> list[str]:
        """The claim's hypotheses that the setting breaks."""
        failures = setting.outside(symmetry=self.white_noise_claim is None)
        if not self.general_claim.startswith(("theorem", "proposition-3")):
            return [failure for failure in failures if not failure.startswith("q ") and "symmetric" not in failure]
        return failures


EXPERIMENTS = {
    "posterior": Experiment(
        posterior.posterior, "KS distance of the posterior from its limit about q'u", "theorem-3.4a", "theorem-3.1a"
    ),
    "posterior-explicit": Experiment(
        posterior.explicit,
        "KS distance of the posterior from its limit about q'Psi'(c) / (1 - lambda upsilon_p)",
        "theorem-3.4a",
        "theorem-3.1a",
    ),
    "mean-field": Experiment(
        posterior.product,
        "KS distance of the mean-field posterior from N(q'u, upsilon_p)",
        "proposition-3.5a",
        "proposition-3.2a",
    ),
    "upsilon": Experiment(posterior.upsilon, "root mean square of upsilon_p - upsilon", "theorem-3.4a", "theorem-3.1a"),
    "regret": Experiment(posterior.regret, "|delta - q'u|", "proposition-2.4", "proposition-2.4"),
    "divergence": Experiment(posterior.divergence, "KL(mean field | posterior) / p", "lemma-2.2", "lemma-2.2"),
    "estimator": Experiment(
        estimator.estimator,
        "KS distance of delta, given X and beta*, from the law of (3.8)",
        "theorem-3.4b",
        "theorem-3.1b",
        fresh_data=True,
    ),
    "mean-field-estimator": Experiment(
        partial(estimator.estimator, bayes=False),
        "KS distance of q'u, given X and beta*, from the law of (3.8)",
        "proposition-3.5b",
        "proposition-3.2b",
        fresh_data=True,
    ),
    "error": Experiment(
        estimator.error, "KS distance of q'(u - beta*) from N(0, tau^2)", "theorem-4.1a", fresh_data=True
    ),
    "coverage": Experiment(
        estimator.coverage,
        "largest gap between the interval's coverage and (4.2), over all levels",
        "theorem-4.1b",
        fresh_data=True,
    ),
}
