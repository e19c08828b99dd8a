"""Chooses the plots for stored results. Evidence that cannot be plotted is left to the page's tables."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from lowsnr.cli.reports import plots
from lowsnr.cli.reports.plots import MAX_CURVES, Curve, Plot
from lowsnr.cli.reports.stored import MALFORMED, Document
from lowsnr.cli.sweep_table import Table, compares_intervals, grouped, label, tables, varied, with_error
from lowsnr.harness.results import Result

ROLES = {"control": "control: ", "erratum": "as printed: "}
COVERAGES = ("coverage", "naive_coverage")

Sections = dict[str, list[Plot]]


def title(claim: str) -> str:
    """theorem-3.4a as the paper prints it."""
    parts = re.fullmatch(r"([a-z]+)-((?:[A-C]\.)?[\d.]+)([a-z]?)", claim)
    if not parts:
        return claim
    return f"{parts[1].capitalize()} {parts[2]}" + (f"({parts[3]})" if parts[3] else "")


def of_verify(document: Document) -> Sections:
    results = document["results"]
    ratios = [result for result in results if "ratios" in result["evidence"]]
    rates = [result for result in results if "ratios" not in result["evidence"]]
    theorems = list(_claims(result for result in rates if result["claim"].startswith("theorem")))
    others = list(_claims(result for result in rates if not result["claim"].startswith("theorem")))
    return {
        "rates": theorems or others,
        "more_rates": others if theorems else [],
        "coverage": [plot for result in results for plot in _safely(_figure_2, result)],
        "observations": [plot for result in document["observations"] for plot in _safely(_observed, result)],
        "ratios": list(_claims(ratios)),
    }


def of_sweep(document: Document) -> Sections:
    series = document["series"]
    rates = tables([each for each in series if each["evidence"]], len(series))
    covered = [each for each in series if each["parameters"]["experiment"] == "coverage" and _means(each)]
    coverages = tables(covered, len(series))
    compared = tables(list(filter(compares_intervals, series)), len(series))
    return {
        "intervals": [plot for table in compared for plot in _intervals(table)],
        "coverage": [plot for table in coverages for plot in _coverages(table)],
        "rates": [plot for table in rates for plot in _series(_heading(table), table.series)],
    }


def _safely(make: Callable[..., Iterable[Any]], *arguments: Any) -> list[Any]:
    try:
        return list(make(*arguments))
    except MALFORMED:
        return []


def _chunks(items: list[Any], size: int) -> list[list[Any]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _columns(source: dict[str, Any], *names: str) -> dict[str, np.ndarray]:
    return dict(zip(names, np.array([np.ravel(source[name]) for name in names], float), strict=True))


def _curve(name: str, evidence: dict[str, Any], contrast: bool = False) -> Iterator[Curve]:
    """One curve, or none if it has nothing for log axes to show."""
    sizes, values, errors = _columns(evidence, "sizes", "distances", "errors").values()
    stated = np.array(evidence.get("bounds", sizes ** float(evidence.get("stated_slope", "nan"))), float)
    if "ratios" in evidence:
        values, errors, stated = values / stated, errors / stated, stated * np.nan
    elif "slope" in evidence:
        spread = f"±{float(evidence['slope_error']):.2f}" if "slope_error" in evidence else ""
        name += f" (slope\N{NO-BREAK SPACE}{float(evidence['slope']):+.2f}{spread})"
    shown = (sizes > 0) & (values + errors > 0) & np.isfinite(sizes + values + errors)
    if shown.sum() > 1:
        rate = stated[shown] if (stated > 0).all() else None
        yield Curve(name, sizes[shown], values[shown], errors[shown], rate, contrast)


def _rates(heading: str, caption: str, curves: list[Curve], measure: str) -> Plot:
    return Plot(heading, caption, partial(plots.rates, curves=curves, measure=measure))


def _measure(result: Result) -> str:
    evidence = result["evidence"]
    return "left side / right side" if "ratios" in evidence else str(evidence.get("measure", "distance"))


def _claims(results: Iterable[Result]) -> Iterator[Plot]:
    """A claim's statements, a few to a plot, with its controls and printed forms shared out among the plots."""
    for (claim, measure), group in grouped(results, lambda result: (result["claim"], _measure(result))).items():
        curves = [
            curve
            for result in group
            for curve in _safely(_curve, _name(result), result["evidence"], result["role"] != "statement")
        ]
        count = -(-len(curves) // MAX_CURVES)
        for index in range(count):
            heading = f"{title(claim)}, {index + 1} of {count}" if count > 1 else title(claim)
            yield _rates(heading, "", curves[index::count], measure)


def _name(result: Result) -> str:
    words = result["check"].split(".", 1)[-1].replace("_", " ").replace("[", ": ").removesuffix("]")
    return ROLES.get(result["role"], "") + words


def _observed(result: Result) -> Iterator[Plot]:
    evidence = result["evidence"]
    for prior, series in grouped(evidence["series"], lambda each: each.get("prior")).items():
        for curves in _chunks([curve for each in series for curve in _curve(str(each["label"]), each)], MAX_CURVES):
            heading = title(result["claim"]) + (f", {prior} prior" if prior else "")
            yield _rates(heading, "", curves, str(evidence.get("measure", "KS distance")))


def _coverage(heading: str, caption: str, limit: dict[str, Any], simulated: dict[str, Any]) -> Plot:
    curves = _columns(limit, "eigenvalues", *COVERAGES)
    points = _columns(simulated, "eigenvalues", *COVERAGES, "errors") if simulated else {}
    return Plot(heading, caption, partial(plots.coverage, limit=curves, simulated=points, p=str(simulated.get("p"))))


def _figure_2(result: Result) -> Iterator[Plot]:
    for panel in result["evidence"]["panels"]:
        yield _coverage(f"True law: {panel['truth']}", "", panel, panel.get("simulated", {}))


def _heading(table: Table) -> str:
    return f"{title(table.series[0]['claim'])}: {table.title}"


def _series(heading: str, series: list[Document]) -> Iterator[Plot]:
    """Too many series for one plot are split by their first parameter, until one parameter is left."""
    names = varied(series)
    if len(names) > 1 and len(series) > MAX_CURVES:
        for part, group in grouped(series, lambda each: label(each["parameters"], names[:1])).items():
            yield from _series(f"{heading}, {part}", group)
        return
    curves: list[Curve] = []
    for each in series:
        name = label(each["parameters"], names) or "measured"
        if each["outside"]:
            name += ", outside the hypotheses"
        curves += _curve(name, each["evidence"], bool(each["outside"]))
    measure = series[0]["measure"]
    for chunk in _chunks(curves, MAX_CURVES):
        yield _rates(heading, measure, chunk, "KS distance" if measure.startswith("KS") else "distance")


def _means(series: Document) -> dict[str, float]:
    return series["largest"].get("means", {})


def _coverages(table: Table) -> Iterator[Plot]:
    """A panel like Figure 2's for each group that differs only in what sets the eigenvalue."""
    axis = "direction" if table.series[0]["parameters"]["design"] == "anova" else "eigenvalue"
    names = [name for name in table.columns if name != axis]
    for heading, group in grouped(table.series, lambda each: label(each["parameters"], names)).items():
        group.sort(key=lambda each: each["lambda"])
        if group[0]["lambda"] == group[-1]["lambda"]:
            continue
        limit = {name: [_means(each)[f"limit_{name}"] for each in group] for name in COVERAGES}
        simulated: dict[str, Any] = {name: [_means(each)[name] for each in group] for name in COVERAGES}
        limit["eigenvalues"] = simulated["eigenvalues"] = [each["lambda"] for each in group]
        simulated["errors"] = [max(each["largest"]["errors"].get(name, 0) for name in COVERAGES) for each in group]
        simulated["p"] = " or ".join(map(str, sorted({each["largest"]["p"] for each in group})))
        outside = "; ".join(sorted({reason for each in group for reason in each["outside"]}))
        caption = f"Some points are outside the hypotheses: {outside}" if outside else ""
        yield _coverage(heading or _heading(table), caption, limit, simulated)


def _intervals(table: Table) -> Iterator[Plot]:
    """A panel for each series, with the coverage of each interval against its width."""
    for each in table.series:
        largest, chosen = each["largest"], each["parameters"]
        own = chosen.get("limit", "paper") != "paper" or chosen.get("implementation", "reference") != "reference"
        names = {"": "your interval" if own else "the paper's interval", "posterior_": "the posterior's"}
        points = {
            name: [largest[part].get(prefix + key, 0) for key in ("width", "coverage") for part in ("means", "errors")]
            for prefix, name in (names | {"naive_": "the mean-field interval"}).items()
        }
        heading = ", ".join(filter(None, [str(chosen["design"]), label(chosen, table.columns)]))
        caption = f"At p = {largest['p']}, its ends are {with_error(each, 'distance')} widths from the posterior's."
        yield Plot(heading, caption, partial(plots.intervals, points=points))
