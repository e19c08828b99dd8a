"""Draws each kind of plot, as SVG. Every label is plain text, whatever it holds."""

import io
import math
import re
import textwrap
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullLocator

DRAWS = 10_000
FLOOR = 0.87 / math.sqrt(DRAWS)  # The mean KS distance of that many exact draws from their own law.
COLOURS = ("#0b63a8", "#00876c", "#7a4fb3", "#3a9fd1", "#6b7d14", "#37474f")
CONTRAST_COLOURS = ("#d1490b", "#c2185b", "#b8860b", "#8d4b32", "#f0803c", "#8e2444")
GREY = "#667085"
MAX_CURVES = len(COLOURS)
WIDTH, AXES_HEIGHT, LINE_HEIGHT = 5.0, 2.75, 0.19  # Inches.
_STYLE = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "grid.color": "#e9ecf1",
    "lines.markersize": 4.5,
}
DPI = 200  # Of a PNG: sharp at this width on a printed page.
_METADATA = {"svg": ("Creator", "Date", "Format", "Type"), "pdf": ("CreationDate",), "png": ()}
_LEVEL: dict[str, Any] = {"ls": ":", "lw": 1.5, "color": "black", "zorder": 1.8}
_SUPERSCRIPT = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")

Legend = list[tuple[Any, str]]


@dataclass(frozen=True)
class Curve:
    label: str
    sizes: np.ndarray
    values: np.ndarray
    errors: np.ndarray
    stated: np.ndarray | None
    """The stated rate, up to a constant."""
    contrast: bool
    """A control, a printed form, or a series outside the hypotheses."""


@dataclass(frozen=True)
class Plot:
    title: str
    caption: str
    draw: Callable[[Axes], Legend]

    @cached_property
    def svg(self) -> str:
        text = self.rendered("svg").decode()
        # Group ids would repeat between the plots of a page, and two decimals of a point are plenty.
        svg = re.sub(r'<g id="[^"]*"', "<g", text[text.index("<svg") :])
        return re.sub(r"\s*\n\s*", " ", re.sub(r"<[^>]*>", lambda tag: re.sub(r"(\.\d\d)\d+", r"\1", tag[0]), svg))

    def rendered(self, kind: str) -> bytes:
        """As "svg", "pdf" or "png", with no date in it, so that the same results give the same bytes."""
        with matplotlib.style.context(["default", _STYLE | {"svg.hashsalt": self.title}]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # The viewer's fonts draw the text.
            figure, saved = Figure(), io.BytesIO()
            axes = figure.add_axes((0, 0, 1, 1))
            handles, texts = zip(*self.draw(axes), strict=True)
            labels, title = [_wrapped(label, 58) for label in texts], _wrapped(self.title, 52)
            below = 0.65 + LINE_HEIGHT * sum(label.count("\n") + 1 for label in labels)
            height = below + AXES_HEIGHT + 0.4 + LINE_HEIGHT * title.count("\n")
            figure.set_size_inches(WIDTH, height)
            axes.set_position((0.15, below / height, 0.81, AXES_HEIGHT / height))
            figure.text(0.02, 1 - 0.1 / height, title, weight="bold", va="top")
            figure.legend(handles, labels, loc="lower left", frameon=False, fontsize=9.5, labelspacing=0.35)
            figure.savefig(saved, format=kind, dpi=DPI, metadata=dict.fromkeys(_METADATA[kind]))
        return saved.getvalue()


def _wrapped(text: str, width: int) -> str:
    """A few lines, without the characters that XML forbids."""
    return textwrap.fill(re.sub(r"[\x00-\x1f\ud800-\udfff]", " ", text), width, max_lines=3)


def rates(axes: Axes, curves: Sequence[Curve], measure: str) -> Legend:
    """Log-log curves. A value within its error of zero is drawn as the upper bound that it is."""
    axes.set(xscale="log", yscale="log", xlabel="p", ylabel=_wrapped(measure, 40))
    palettes, legend = {False: iter(COLOURS), True: iter(CONTRAST_COLOURS)}, Legend()
    notes: dict[str, dict[str, Any]] = {}
    for curve in curves:
        colour, below = next(palettes[curve.contrast]), curve.values <= curve.errors
        heights = np.where(below, curve.values + curve.errors, curve.values)
        marker: dict[str, Any] = {"marker": "s", "mfc": "white"} if curve.contrast else {"marker": "o"}
        legend.append((axes.plot(curve.sizes, heights, color=colour, markevery=~below, **marker)[0], curve.label))
        low = np.maximum(curve.values - curve.errors, curve.values / 10)
        axes.vlines(curve.sizes[~below], low[~below], (curve.values + curve.errors)[~below], colour, linewidth=1)
        if below.any():
            axes.plot(curve.sizes[below], heights[below], "v", color=colour)
            notes["upper bound: the value is below its own error"] = {"marker": "v", "ls": "", "color": GREY}
        if curve.stated is not None and (not curve.contrast or all(each.contrast for each in curves)):
            axes.plot(curve.sizes, curve.stated * heights[0] / curve.stated[0], "--", color=colour, lw=0.8, alpha=0.7)
            notes["stated rate, drawn from the first point"] = {"ls": "--", "lw": 0.8, "color": GREY}
    if measure.startswith("KS"):
        notes[f"floor of plain sampling, with {DRAWS:,} draws"] = _LEVEL
        axes.axhline(FLOOR, **_LEVEL)
    bottom, top = axes.get_ylim()
    if top < 10 * bottom:  # A flat curve must look flat.
        axes.set_ylim(math.sqrt(bottom * top / 10), math.sqrt(bottom * top * 10))
    for axis, (low_end, high_end) in ((axes.xaxis, axes.get_xlim()), (axes.yaxis, axes.get_ylim())):
        axis.set_major_locator(LogLocator(subs=(1,) if high_end > 300 * low_end else (1, 3), numticks=9))
        axis.set_minor_locator(NullLocator())
        axis.set_major_formatter(_tick)
    return legend + [(Line2D([], [], **style), label) for label, style in notes.items()]


def _tick(value: float, _: object) -> str:
    if 1e-3 <= value <= 1e4:
        return f"{value:,g}"
    digit, power = f"{value:.0e}".split("e")
    return f"{digit}·10".removeprefix("1·") + str(int(power)).translate(_SUPERSCRIPT)


def coverage(axes: Axes, limit: dict[str, np.ndarray], simulated: dict[str, np.ndarray], p: str) -> Legend:
    """Both have `eigenvalues`, `coverage` and `naive_coverage`. The second, which may be empty, also has `errors`."""
    axes.set(xlabel="eigenvalue λ", ylabel="coverage of the 95% interval")
    axes.locator_params("x", nbins=5)
    legend = Legend()
    for key, colour, name in (
        ("coverage", COLOURS[0], "the paper's interval"),
        ("naive_coverage", CONTRAST_COLOURS[0], "the mean-field interval"),
    ):
        legend.append((axes.plot(limit["eigenvalues"], limit[key], color=colour)[0], f"{name}, in the limit"))
        if simulated:
            axes.errorbar(simulated["eigenvalues"], simulated[key], simulated["errors"], fmt="o", color=colour)
    if simulated:
        legend.append((Line2D([], [], marker="o", ls="", color=GREY), f"simulated at p = {p}"))
    legend.append((axes.axhline(0.95, **_LEVEL), "nominal level"))
    axes.set_ylim(min(axes.get_ylim()[0], 0.75), 1)
    return legend


def intervals(axes: Axes, points: dict[str, list[float]]) -> Legend:
    """Each named interval has a mean width, its standard error, a coverage, and its standard error."""
    axes.set(xlabel="mean width, ± 2 standard errors", ylabel="coverage of the 95% interval")
    legend = Legend()
    styles = ((COLOURS[0], "o"), (COLOURS[1], "s"), (CONTRAST_COLOURS[0], "^"))
    for (name, (width, width_error, share, error)), (colour, marker) in zip(points.items(), styles, strict=True):
        legend.append((axes.errorbar(width, share, 2 * error, 2 * width_error, marker, color=colour)[0], name))
    legend.append((axes.axhline(0.95, **_LEVEL), "nominal level"))
    axes.margins(x=0.2)
    axes.locator_params("x", nbins=5)
    axes.set_ylim(min(axes.get_ylim()[0], 0.85), 1.005)
    return legend
