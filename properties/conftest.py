"""Hypothesis settings for these checks alone. Each check's seed comes from the plugin."""

import pytest

from lowsnr.harness.search import configure


@pytest.fixture(autouse=True)
def _search(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> None:
    configure(request.function, request.config.option.lowsnr_scale, monkeypatch)
