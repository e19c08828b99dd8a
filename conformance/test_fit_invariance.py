"""`fit` against itself, on data that are written another way."""

from functools import partial

import pytest

from lowsnr.conformance.checks import OWN_MODEL, checks
from lowsnr.conformance.problems import Recipe
from lowsnr.conformance.search import search
from lowsnr.conformance.shapes import Shapes
from lowsnr.harness.claims import current
from lowsnr.harness.contract import INVARIANCES

RECIPES = [Recipe(name, lambda setup, name=name: name, families=(OWN_MODEL,)) for name in INVARIANCES]


@checks("fit", *RECIPES, name="invariance")
def test_declared(implementation, name):
    """The fit does not depend on what it declares: the units of y, or the order, signs or shifts of the columns."""
    if name not in implementation.declared.invariances:
        pytest.skip("it does not declare this invariance")
    from lowsnr.conformance.fits import invariance  # Most runs judge no fit, and need not load the judges.

    search(invariance.space(name, Shapes.of(current().seed)), partial(invariance.judge, implementation))
