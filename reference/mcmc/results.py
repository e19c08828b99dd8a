"""What the sampler hands back: chains with their checks of mixing, and the table of coefficients."""

import html
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import fft

from lowsnr.reference.numerics.inputs import Array, labelled

SHOWN = 40  # Rows of a printed table. Past that, it shows the coefficients that stand out most.
CHUNK = 2**21  # Numbers that are transformed at once.
COLUMNS = ("mean", "sd", "inclusion", "low", "high", "mean_error", "sd_error", "inclusion_error", "tail_error")


@dataclass(frozen=True, eq=False, repr=False)
class Chains:
    """The diagnostics split each chain in two, as in Gelman et al., Bayesian Data Analysis, 3rd edition, 11.4 and 11.5.

    They are NaN for a coefficient that never moved.
    """

    beta: Array
    """Of shape (chain, draw, coefficient), as ArviZ takes it."""
    names: Any = None

    @cached_property
    def r_hat(self) -> Any:
        return labelled(self._mixing[0], self.names)

    @cached_property
    def ess(self) -> Any:
        """The effective sample size of each coefficient's mean, over all chains."""
        return labelled(self._mixing[1], self.names)

    @cached_property
    def _mixing(self) -> Array:
        half = self.beta.shape[1] // 2
        chunks = np.array_split(self.beta, min(1 + self.beta.size // CHUNK, self.beta.shape[2]), axis=2)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.hstack([_mixing(np.concatenate([chunk[:, :half], chunk[:, -half:]])) for chunk in chunks])

    def __repr__(self) -> str:
        chains, draws, p = self.beta.shape
        r_hat, ess = np.fmax.reduce(self._mixing[0]), np.fmin.reduce(self._mixing[1])
        return f"Chains({chains} of {draws} draws, p={p}, largest r_hat={r_hat:.3f}, least ess={ess:.0f})"


def _mixing(halves: Array) -> Array:
    """R-hat and the effective sample size of each coefficient."""
    chains, length, _ = halves.shape
    halves = halves - halves[:1, :1]  # So that a coefficient that never moved is exactly 0.
    means = halves.mean(axis=1, keepdims=True)
    padded = fft.next_fast_len(2 * length, real=True)
    power = np.mean(np.abs(fft.rfft(halves - means, padded, axis=1)) ** 2, axis=0)
    covariances = fft.irfft(power, padded, axis=0)[: length // 2 * 2] / length
    within = covariances[0] * length / (length - 1)
    total = covariances[0] + means[:, 0].var(axis=0, ddof=1)
    correlations = 1 - (within - covariances) / total
    correlations[0] = total / total
    # Geyer's rule: sums of neighbouring lags are positive and falling, so the series is cut and smoothed to be so.
    pairs = np.minimum.accumulate(np.maximum(correlations[::2] + correlations[1::2], 0))
    time = np.maximum(2 * pairs.sum(axis=0) - 1, 1 / np.log10(chains * length))
    return np.array([np.sqrt(total / within), chains * length / time])


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """A value for each coefficient: in a pandas Series if they have names, and otherwise in an array.

    Each error is 4.5 Monte Carlo standard errors, and never less than what a run of this length could have missed.
    """

    mean: Any
    sd: Any
    inclusion: Any
    """The probability that the coefficient is not 0."""
    low: Any
    high: Any
    mean_error: Any
    sd_error: Any
    inclusion_error: Any
    tail_error: Any
    """Of the probability beyond `low`, and of that beyond `high`."""
    level: float
    chains: Chains

    @property
    def names(self) -> list[Any]:
        """The coefficients' labels, or else their indexes."""
        return list(range(len(self.mean)) if self.chains.names is None else self.chains.names)

    def to_frame(self) -> Any:
        """The whole table, with R-hat and the effective sample sizes, as a pandas DataFrame."""
        import pandas

        table = {name: getattr(self, name) for name in COLUMNS} | {"r_hat": self.chains.r_hat, "ess": self.chains.ess}
        return pandas.DataFrame({name: np.asarray(values) for name, values in table.items()}, self.chains.names)

    def __repr__(self) -> str:
        table = np.column_stack([getattr(self, name) for name in COLUMNS])
        size = np.abs(table[:, 0]) / (table[:, 1] + 1e-300)
        shown, names = np.sort(np.argsort(-size, kind="stable")[:SHOWN]), self.names
        rows = [["", *COLUMNS]]
        for i in shown:
            rows.append([str(names[i]), *(f"{x:.4g}" for x in table[i, :5]), *(f"{x:.1g}" for x in table[i, 5:])])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.rjust, row, widths)) for row in rows]
        chains, draws, p = self.chains.beta.shape
        lines.append(f"{100 * self.level:g}% intervals, from {chains} chains of {draws} draws")
        if p > SHOWN:
            lines.append(f"These {SHOWN} of the {p} coefficients have the largest |mean| / sd; to_frame() has them all")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"
