"""How long Hypothesis searches, and what keeps its examples a function of the seed alone."""

from collections.abc import Callable
from typing import Any

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis.internal.conjecture.providers import HypothesisProvider

EXAMPLES = {"quick": 50, "full": 1000}  # For each check. The first keeps all the properties to a few seconds.
HUNT = 4  # Hypothesis spends half of its examples on a target, so this doubles the plain ones and adds as many again.


def hunt(check: Any) -> Any:
    """Gives more examples to a check that steers them with `hypothesis.target`."""
    check.effort = HUNT
    return check


def searching(examples: int) -> settings:
    """Settings that owe nothing to the user's profile or to earlier runs."""
    return settings(
        settings.get_profile("default"),
        max_examples=examples,
        database=None,
        deadline=None,
        phases=set(Phase) - {Phase.explain},
        report_multiple_bugs=False,
        suppress_health_check=[HealthCheck.too_slow],
    )


# Both hooks below are private. tests/test_strategies.py has a test for each that fails if it stops working, and
# raising=False lets the checks themselves still run on such a Hypothesis.


def configure(check: Callable[..., None], scale: str, patch: pytest.MonkeyPatch) -> None:
    """Sets up one check until `patch` is undone. A settings profile would also reach the user's own tests."""
    chosen = searching(EXAMPLES[scale] * getattr(check, "effort", 1))
    patch.setattr(check, "_hypothesis_internal_use_settings", chosen, raising=False)
    ignore_literals(patch)


def ignore_literals(patch: pytest.MonkeyPatch) -> None:
    """Hypothesis mixes in the literals of whichever local modules are imported, and has no switch for it."""
    patch.setattr(HypothesisProvider, "_maybe_draw_constant", lambda *_, **__: None, raising=False)
