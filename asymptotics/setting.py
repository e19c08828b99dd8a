"""A point at which an experiment is run, given in plain values so that a grid file can name it."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from lowsnr.reference import Limits, Prior, designs, limits
from lowsnr.reference.numerics.inputs import Array, count, number
from lowsnr.reference.prior import nondegenerate

LAWS = {
    "uniform": "uniform(-1, 1)",
    "ising": "0.5*atom(-1) + 0.5*atom(1)",
    "three-point": "atom(-1) + atom(0) + atom(1)",
    "skewed": "normal(1, 1, -1, 1)",
    "skewed-ising": "0.2*atom(-1) + 0.8*atom(1)",
    "one-sided": "uniform(0, 1)",
    "normal": "normal(0, 1)",
    "spike-uniform": "0.5*atom(0) + 0.5*uniform(-1, 1)",
    "spike-normal": "0.5*atom(0) + 0.5*normal(0, 1)",
    "zero": "atom(0)",
}
WHITE_NOISE = {"white-noise": "gaussian", "white-noise-rademacher": "rademacher", "white-noise-uniform": "uniform"}
DESIGNS = ("sequence", "anova", "planted", *WHITE_NOISE)
DIRECTIONS: dict[str, Callable[[Array], Array]] = {
    "flat": lambda i: np.ones(len(i)),
    "contrast": lambda i: np.where(i < len(i) // 2, 1.0, -1.0),
    "alternating": lambda i: (-1.0) ** i,
    "uneven": lambda i: (-1.0) ** i * (1 + i // 2 % 2),
    "half": lambda i: 1.0 * (i < len(i) // 2),
    "single": lambda i: 1.0 * (i == 0),
}
MAX_P = {"low-rank": 10**6, "white noise": 4096}

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_PART = re.compile(
    rf"(?:({_NUMBER})\*)?(atom|uniform|normal)\(((?:{_NUMBER}|-?inf)(?:,(?:{_NUMBER}|-?inf))*)\)(?:\+|$)"
)
_ROWS = re.compile(rf"(?:({_NUMBER})\*?)?p(?:(?:\^|\*\*)({_NUMBER}))?")


@cache
def law(text: str) -> Prior:
    """A name in LAWS, or a sum such as "0.9*atom(0) + 0.1*normal(mean, sd, low, high)"."""
    written = "".join(LAWS.get(text, text).split())
    parts = list(_PART.finditer(written))
    makers: dict[str, Callable[..., Prior]] = {"uniform": Prior.uniform, "normal": Prior.normal}
    sizes = {"atom": (1,), "uniform": (2,), "normal": (2, 4)}
    whole = parts and "".join(part[0] for part in parts) == written and not written.endswith("+")
    if not whole or any(part[3].count(",") + 1 not in sizes[part[2]] for part in parts):
        raise ValueError(
            f"must be one of {', '.join(LAWS)}, or a weighted sum of atom(at), uniform(low, high) and "
            f'normal(mean, sd[, low, high]) such as "{LAWS["spike-normal"]}", got {text!r}'
        )
    return Prior.mixture(
        (float(part[1] or 1), makers.get(part[2], Prior.discrete)(*map(float, part[3].split(",")))) for part in parts
    )


@dataclass(frozen=True)
class Setting:
    p: int = 64
    prior: str = "uniform"
    truth: str = "uniform"
    design: str = "planted"
    eigenvalue: float | None = 0.5
    """Of the planted design, on the flat direction."""
    direction: str = "flat"
    sigma2: float = 1.0
    gamma: float = 1.0
    n: str | int | None = "4*p^2"
    """The rows of a white-noise design: a number, or a rule in p."""
    data_sets: int | None = 1024
    """How many data sets one replicate simulates, in an experiment over fresh data. Small p gets more."""

    def checked(self) -> "Setting":
        """The same setting, less what its design ignores. Raises ValueError, naming the key, if it is impossible."""
        for key, allowed in (("design", DESIGNS), ("direction", DIRECTIONS)):
            if not isinstance(getattr(self, key), str) or getattr(self, key) not in allowed:
                raise ValueError(f"{key} must be one of {', '.join(allowed)}, got {getattr(self, key)!r}")
        for key in ("prior", "truth"):
            try:
                law(str(getattr(self, key)))
            except ValueError as error:
                raise ValueError(f"{key}: {error}") from None
        nondegenerate(law(self.prior))
        p, limit = count("p", self.p, 2), MAX_P["white noise" if self.white else "low-rank"]
        if p > limit or (self.design == "anova" and p % 2):
            even = "even and " * (self.design == "anova")
            raise ValueError(f"p must be {even}at most {limit} for the {self.design} design, got {p}")
        self = replace(self, p=p, sigma2=number("sigma2", self.sigma2, 0), gamma=number("gamma", self.gamma, 0))
        eigenvalue = number("eigenvalue", self.eigenvalue) + 0.0 if self.design == "planted" else None
        if eigenvalue is not None and not -self.d0 * (p - 1) <= eigenvalue <= self.d0:
            raise ValueError(
                f"eigenvalue must be from -(p - 1) d0 to d0 = 1 / sigma2 = {self.d0:g}, as for every real design, "
                f"got {eigenvalue:g}"
            )
        if self.white and self.rows * p > 1e10 and (self.design != "white-noise" or self.rows < p):
            raise ValueError(f"n times p must be at most 1e10 for the {self.design} design, got {self.rows * p:.3g}")
        return replace(self, eigenvalue=eigenvalue, n=self.n if self.white else None)

    @property
    def white(self) -> bool:
        return self.design in WHITE_NOISE

    @property
    def d0(self) -> float:
        return (0.5 if self.design == "anova" else 1.0) / self.sigma2

    @property
    def growth(self) -> tuple[float, float]:
        """The factor and the exponent of n = factor p^exponent."""
        if not isinstance(self.n, str):
            return count("n", self.n), 0.0
        rule = _ROWS.fullmatch("".join(self.n.split()))
        if not rule or not (0 < float(rule[1] or 1) <= 1e9 and 0 <= float(rule[2] or 1) <= 8):
            raise ValueError(f'n must be a number or a rule such as "4*p^1.5", with a power up to 8, got {self.n!r}')
        return float(rule[1] or 1), float(rule[2] or 1)

    @property
    def rows(self) -> int:
        return max(round(self.growth[0] * self.p ** self.growth[1]), 1)

    @property
    def q(self) -> Array:
        q = DIRECTIONS[self.direction](np.arange(self.p))
        return q / np.linalg.norm(q)

    @property
    def spectrum(self) -> tuple[float, float]:
        """The limits of q'Aq and of |Aq - (q'Aq) q|, untempered."""
        half = math.sqrt(0.5)
        if self.design == "anova":
            pairs = {"flat": (-self.d0, 0.0), "contrast": (self.d0, 0.0), "half": (0.0, self.d0)}
        elif self.design == "planted" and self.eigenvalue:
            pairs = {"flat": (self.eigenvalue, 0.0), "half": (self.eigenvalue / 2, abs(self.eigenvalue) * half**2)}
        else:
            pairs = {}
        return pairs.get(self.direction, (0.0, 0.0))

    @property
    def limits(self) -> Limits:
        return _limits(self.prior, self.truth, self.d0, self.spectrum[0], self.gamma)

    @property
    def rate(self) -> float:
        """The order of the bounds in Lemmas A.1 to A.3, for a delocalised eigenvector.

        It is sqrt(alpha_p) + sqrt(p) alpha_p + p^-1/2. On white noise alpha_p is p / n, which gives
        Remark 3.1. On the low-rank designs all three terms are p^-1/2.
        """
        alpha = self.p / self.rows if self.white else 0.0
        return math.sqrt(alpha) + math.sqrt(self.p) * alpha + self.p**-0.5

    def build(self, rng: np.random.Generator) -> designs.Design:
        if self.white:
            return designs.white_noise(self.p, self.rows, self.sigma2, WHITE_NOISE[self.design], rng)
        if self.design == "planted":
            return designs.planted(self.p, self.eigenvalue or 0.0, self.d0)
        return (designs.anova if self.design == "anova" else designs.sequence)(self.p, self.sigma2)

    def outside(self, symmetry: bool = False) -> list[str]:
        """The hypotheses that fail. Theorem 3.1 is taken for white noise unless `symmetry` is asked for."""
        prior, truth = law(self.prior), law(self.truth)
        reach = max(map(abs, prior.support))
        norm = self.d0 if self.design == "anova" else abs(self.eigenvalue or 0) * (self.design == "planted")
        symmetry |= not self.white and norm > 0
        failures = {
            "the prior is unbounded": math.isinf(reach),
            "high temperature fails": math.isfinite(reach) and self.gamma * norm * reach**2 >= 1,
            "p is not well below n^(2/3)": self.white and self.growth[1] <= 1.5,
            "q is localised": self.direction == "single",
            "q is no eigenvector": self.spectrum[1] > 0,
            "the prior is not symmetric": symmetry and not prior.symmetric,
            "the true law is not symmetric": symmetry and not truth.symmetric,
        }
        return [reason for reason, fails in failures.items() if fails]


@cache
def _limits(prior: str, truth: str, d0: float, eigenvalue: float, gamma: float) -> Limits:
    return limits(law(prior), law(truth), d0, eigenvalue, gamma)
