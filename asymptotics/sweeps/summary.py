"""Turns outcomes into a row for each cell, and a rate and a verdict for each series.

A series is the cells that differ only in p and replicate.
"""

import itertools
from collections import defaultdict
from statistics import fmean, stdev
from typing import Any

from lowsnr.asymptotics.experiments import EXPERIMENTS
from lowsnr.asymptotics.hypotheses import worded
from lowsnr.asymptotics.sweeps.cells import Cell, Outcome
from lowsnr.harness.rates import judge_rate
from lowsnr.harness.results import FORMAT, plain

Outcomes = dict[Cell, Outcome]
"""In the order of `grid.expand`, which keeps each series together."""


def rows(outcomes: Outcomes) -> list[dict[str, Any]]:
    return [
        {
            **cell.parameters,
            "rows": cell.setting.design.rows(cell.point.p),
            "claim": EXPERIMENTS[cell.experiment].claim(cell.setting),
            "outside": "; ".join(worded(EXPERIMENTS[cell.experiment].outside(cell.setting))),
            "status": "failed" if "failure" in outcome else "ok",
            **{name: outcome.get(name) for name in ("distance", "error", "bound", "failure")},
            **outcome.get("extras", {}),
        }
        for cell, outcome in outcomes.items()
    ]


def document(outcomes: Outcomes, lost_workers: list[str]) -> dict[str, Any]:
    versions = defaultdict(set)
    for outcome in outcomes.values():
        for name, version in outcome.get("versions", {}).items():
            versions[name].add(version)
    groups = itertools.groupby(outcomes.items(), lambda item: _shared(item[0]))
    return {
        "format": FORMAT,
        "seed": sorted({cell.seed for cell in outcomes}),
        "versions": {name: ", ".join(sorted(found)) for name, found in versions.items()},
        "cells": len(outcomes),
        "series": [_series(dict(group)) for _, group in groups],
        "failures": [cell.parameters | outcome for cell, outcome in outcomes.items() if "failure" in outcome],
        "lost_workers": lost_workers,
    }


def _shared(cell: Cell) -> dict[str, Any]:
    return {name: value for name, value in cell.parameters.items() if name not in ("p", "replicate")}


def _series(outcomes: Outcomes) -> dict[str, Any]:
    first = next(iter(outcomes))
    experiment = EXPERIMENTS[first.experiment]
    sizes = defaultdict(list)
    for cell, outcome in outcomes.items():
        if "failure" not in outcome:
            sizes[cell.point.p].append(outcome)
    verdict, reason, evidence = _judge(sizes)
    if failures := len(outcomes) - sum(map(len, sizes.values())):
        verdict, reason = "error", f"{failures} of its {len(outcomes)} cells failed"
    return {
        "parameters": _shared(first),
        "measure": experiment.summary,
        "claim": experiment.claim(first.setting),
        "outside": worded(experiment.outside(first.setting)),
        "lambda": first.setting.spectrum.eigenvalue,
        "verdict": verdict,
        "reason": reason,
        "evidence": plain(evidence),
        "largest": _largest(sizes) if sizes else {},
    }


def _judge(sizes: dict[int, list[Outcome]]) -> tuple[str, str, dict[str, Any]]:
    if len(sizes) < 2:
        return "inconclusive", "a rate needs more than one p", {}
    columns = ([[each[name] for each in found] for found in sizes.values()] for name in ("distance", "error", "bound"))
    rate = judge_rate(list(sizes), *columns)
    if min(map(len, sizes.values())) < 2:
        return "inconclusive", "one replicate cannot show the spread between data sets", rate.evidence
    return rate.verdict, rate.doubt.value if rate.doubt else rate.reason, rate.evidence


def _largest(sizes: dict[int, list[Outcome]]) -> dict[str, Any]:
    """The largest p, with the mean of each number there and the standard error of that mean."""
    found = [{"distance": outcome["distance"], **outcome["extras"]} for outcome in sizes[max(sizes)]]
    columns = {name: [each[name] for each in found if name in each] for name in found[0]}
    return {
        "p": max(sizes),
        "means": {name: fmean(values) for name, values in columns.items()},
        "errors": {name: stdev(values) / len(values) ** 0.5 for name, values in columns.items() if len(values) > 1},
    }
