"""Hypothesis settings for the checks. Each check's seed comes from the plugin."""

import pytest
from hypothesis import HealthCheck, settings


def pytest_configure(config: pytest.Config) -> None:
    settings.register_profile(
        "lowsnr",
        max_examples=300 if config.option.lowsnr_scale == "full" else 25,
        database=None,
        deadline=None,
        derandomize=False,
        report_multiple_bugs=False,
        suppress_health_check=[HealthCheck.too_slow],
    )
    settings.load_profile("lowsnr")
