"""What an implementation under test is handed, and how requests are written as lines of JSON."""

import base64
import json
import math
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

PROTOCOL = 1
METHODS = {
    "tilt": ("prior", "d", "theta"),
    "mean_field": ("problem",),
    "sample": ("problem", "draws", "seed"),
    "interval": ("problem", "q", "level"),
    "limits": ("prior", "truth", "d0", "eigenvalue"),
    "fit": ("data", "draws", "seed"),
}
FAMILIES = ("normal", "uniform", "ising", "discrete", "spike-normal", "normal-mixture", "mixture")
SHRINKAGE = ("laplace", "student", "horseshoe")
"""More families. Their kinds of component go only to code that names them in its priors."""
INVARIANCES = ("units", "order", "signs", "shifts")
"""What a fit may declare that it does not depend on: the units of y, and the order, signs and shifts of the columns."""
REGIMES = HIGH_TEMPERATURE, CORRELATED, MULTIMODAL = "high temperature", "correlated", "multimodal"
"""Which posteriors an implementation claims to handle. Each regime includes those before it."""
TOLERANCE = 1e-6  # The default. Solvers in double precision reach it at their usual stopping rules.

Message = dict[str, Any]


class Component(SimpleNamespace):
    """Has `kind` and `weight`. An atom has `at`, a uniform `low` and `high`, and a normal also `mean` and `sd`.

    A laplace, a student and a horseshoe have `scale`, and a student also `df`.
    """

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(vars(self).items()))


@dataclass(frozen=True)
class Prior:
    components: tuple[Component, ...]

    @staticmethod
    def received(parts: list[Message]) -> "Prior":
        ends = {"low": -math.inf, "high": math.inf}
        filled = ({name: ends[name] if value is None else value for name, value in part.items()} for part in parts)
        return Prior(tuple(Component(**part) for part in filled))


@dataclass(eq=False)
class Problem:
    """y = X beta + N(0, sigma2 I), with independent coefficients from the prior."""

    X: np.ndarray
    y: np.ndarray
    sigma2: float
    prior: Prior
    gram: np.ndarray
    field: np.ndarray

    @staticmethod
    def received(sent: Message) -> "Problem":
        X, y, sigma2 = np.array(sent["X"], float, order="C"), np.array(sent["y"], float), sent["sigma2"]
        return Problem(X, y, sigma2, Prior.received(sent["prior"]), X.T @ X / sigma2, X.T @ y / sigma2)


@dataclass(eq=False)
class Data:
    """What `fit` is given. The model is the implementation's own."""

    X: np.ndarray
    y: np.ndarray

    @staticmethod
    def received(sent: Message) -> "Data":
        return Data(np.array(sent["X"], float, order="C"), np.array(sent["y"], float))


def encode(value: object, packed: bool) -> str:
    """JSON text. Between two Python processes, arrays are `packed` as their bytes, which is far quicker."""
    if packed:
        return json.dumps(value, default=_pack)
    import orjson  # It writes numbers ten times as fast as json does. A Python child has no use for it.

    return orjson.dumps(value, default=np.ndarray.tolist, option=orjson.OPT_SERIALIZE_NUMPY).decode()


def _pack(array: np.ndarray) -> Message:
    return {"shape": array.shape, "float64": base64.b64encode(array.astype("<f8", copy=False).tobytes()).decode()}


def _unpack(fields: Message) -> Any:
    if fields.keys() != {"shape", "float64"}:
        return fields
    return np.frombuffer(base64.b64decode(fields["float64"]), "<f8").reshape(fields["shape"])


DECODER = json.JSONDecoder(object_hook=_unpack)
