"""Reads the names and formulas that a grid or a `Setting` is written with. An unknown name is always an error."""

import difflib
import re
from collections.abc import Mapping
from dataclasses import MISSING, fields
from functools import cache
from typing import Any, TypeVar

from lowsnr.asymptotics import directions
from lowsnr.asymptotics.designs import Anova, Design, Growth, Planted, SequenceModel, WhiteNoise
from lowsnr.asymptotics.directions import Direction
from lowsnr.asymptotics.truths import Independent, Truth
from lowsnr.reference import Prior
from lowsnr.reference.kinds import KINDS
from lowsnr.reference.numerics.inputs import count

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
DESIGNS: dict[str, Design] = {
    "sequence": SequenceModel(),
    "anova": Anova(),
    "planted": Planted(),
    "white-noise": WhiteNoise("gaussian"),
    "white-noise-rademacher": WhiteNoise("rademacher"),
    "white-noise-uniform": WhiteNoise("uniform"),
}
DIRECTIONS: dict[str, Direction] = {
    "flat": directions.FLAT,
    "contrast": directions.CONTRAST,
    "alternating": directions.ALTERNATING,
    "uneven": directions.UNEVEN,
    "half": directions.HALF,
    "single": directions.SINGLE,
}

# Limits on a rule for n. They are far above any use, and keep n within the range of a float.
MAX_FACTOR = 1e9
MAX_POWER = 8

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_ARGUMENT = rf"(?:{_NUMBER}|-?inf)"
_CALL = rf"(?P<kind>[a-z]+)\((?P<arguments>{_ARGUMENT}(?:,{_ARGUMENT})*)\)"
_TERM = re.compile(rf"(?:(?P<weight>{_NUMBER})\*)?{_CALL}")
_RULE = re.compile(rf"(?:(?P<factor>{_NUMBER})\*?)?p(?:(?:\^|\*\*)(?P<power>{_NUMBER}))?")

T = TypeVar("T")


def choice(key: str, name: object, table: Mapping[str, T]) -> T:
    if isinstance(name, str) and name in table:
        return table[name]
    raise ValueError(f"{key} must be one of {', '.join(table)}, got {name!r}.{suggestion(name, table)}")


def suggestion(name: object, known: Mapping[str, Any]) -> str:
    """A sentence that offers the nearest known name, if one is near."""
    nearest = difflib.get_close_matches(str(name).lower(), known, 1)
    return f" Did you mean {nearest[0]}?" if nearest else ""


def design(value: Design | str) -> Design:
    return value if isinstance(value, Design) else choice("design", value, DESIGNS)


def direction(value: Direction | str) -> Direction:
    return value if isinstance(value, Direction) else choice("direction", value, DIRECTIONS)


def truth(value: Truth | Prior | str) -> Truth:
    return value if isinstance(value, Truth) else Independent(law(value, "truth"))


def law(value: Prior | str, key: str = "prior") -> Prior:
    """A name in LAWS, or a sum such as "0.9*atom(0) + 0.1*normal(mean, sd, low, high)"."""
    try:
        return value if isinstance(value, Prior) else _law(str(value))
    except ValueError as error:
        raise ValueError(f"{key}: {error}") from None


@cache
def _law(text: str) -> Prior:
    written = _unspaced(LAWS.get(text, text))
    parts = re.split(r"(?<=\))\+", written)  # At each plus sign that follows a bracket.
    terms = [term for term in map(_TERM.fullmatch, parts) if term]
    if len(terms) < len(parts):
        raise ValueError(
            f"must be one of {', '.join(LAWS)}, or a weighted sum of {', '.join(map(_signature, KINDS))} "
            f'such as "{LAWS["spike-normal"]}", got {text!r}.{suggestion(text, LAWS)}'
        )
    return Prior.mixture((float(term["weight"] or 1), _term(term["kind"], term["arguments"])) for term in terms)


def _term(kind: str, arguments: str) -> Prior:
    choice("the kind of a term", kind, KINDS)
    required, optional = _parameters(kind)
    values = list(map(float, arguments.split(",")))
    if len(values) not in (len(required), len(required + optional)):
        raise ValueError(f"must be written {_signature(kind)}, got {kind}({arguments})")
    given = dict(zip(required + optional, values, strict=False))
    return Prior.from_parameters([{"kind": kind, "weight": 1.0, **given}])


def _parameters(kind: str) -> tuple[list[str], list[str]]:
    """The names of a kind's required parameters, and of its optional ones."""
    own = [each for each in fields(KINDS[kind]) if each.name != "weight"]
    required = [each.name for each in own if each.default is MISSING]
    return required, [each.name for each in own if each.name not in required]


def _signature(kind: str) -> str:
    required, optional = _parameters(kind)
    rest = f"[, {', '.join(optional)}]" if optional else ""
    return f"{kind}({', '.join(required)}{rest})"


def growth(value: Growth | str | int) -> Growth:
    """A number of rows, or a rule such as "4*p^1.5"."""
    if isinstance(value, Growth):
        return value
    if not isinstance(value, str):
        return Growth(count("n", value), 0.0)
    if rule := _RULE.fullmatch(_unspaced(value)):
        found = Growth(float(rule["factor"] or 1), float(rule["power"] or 1))
        if 0 < found.factor <= MAX_FACTOR and 0 <= found.power <= MAX_POWER:
            return found
    raise ValueError(f'n must be a number or a rule such as "4*p^1.5", with a power up to {MAX_POWER}, got {value!r}')


def spelled_law(text: str) -> str:
    """One spelling for each way of typing a law: its name if it has one, and otherwise without spaces."""
    return _LAW_NAMES.get(_unspaced(text), _unspaced(text))


def spelled_growth(rule: Growth) -> str | int:
    """One spelling for each rule."""
    return f"{rule.factor:.15g}*p^{rule.power:.15g}" if rule.power else rule.at(1)


def _unspaced(text: str) -> str:
    return "".join(text.split())


_LAW_NAMES = {_unspaced(written): name for name, written in LAWS.items()}
