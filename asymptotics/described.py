"""A setting as plain values, for the evidence of a rate."""

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from lowsnr.asymptotics import names
from lowsnr.asymptotics.designs import Growth
from lowsnr.asymptotics.hypotheses import worded
from lowsnr.asymptotics.setting import Setting
from lowsnr.asymptotics.truths import Independent
from lowsnr.reference import Prior

DIGITS = 6


def described(setting: Setting) -> dict[str, Any]:
    """All that was chosen, apart from p, and what follows from it."""
    chosen = {part.name: plainly(getattr(setting, part.name)) for part in fields(setting) if part.name != "p"}
    return chosen | {"d0": setting.d0, "eigenvalue": setting.spectrum.eigenvalue, "breaks": worded(setting.broken)}


def plainly(value: Any) -> Any:
    """A law or a direction as a grid would write it, and any other object as its kind and its fields."""
    if isinstance(value, Independent):
        return plainly(value.law)
    if isinstance(value, Prior):
        return " + ".join(map(_term, value.parameters()))
    if isinstance(value, Growth):
        return names.spelled_growth(value)
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, tuple | list):
        return [plainly(each) for each in value]
    if isinstance(value, int | float | str):
        return value
    for name, direction in names.DIRECTIONS.items():
        if value is direction:
            return name
    if is_dataclass(value):
        return {"kind": type(value).__name__} | {
            part.name: plainly(getattr(value, part.name)) for part in fields(value)
        }
    return getattr(value, "__name__", type(value).__name__)


def _term(part: dict[str, Any]) -> str:
    unbounded = {"low": "-inf", "high": "inf"}
    own = {name: value for name, value in part.items() if name not in ("kind", "weight")}
    arguments = [
        f"{x:.{DIGITS}g}" if isinstance(x, int | float) else unbounded.get(name, "...") for name, x in own.items()
    ]
    return f"{part['weight']:.{DIGITS}g}*{part['kind']}({', '.join(arguments)})"
