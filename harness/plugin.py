"""The pytest plugin. Every pytest run loads it, so it imports nothing heavy until a check runs."""

from collections.abc import Generator
from typing import Any

import pytest

from lowsnr.harness.options import MARK, RESULT, chosen, names

_SETTINGS = {
    "implementation": ("MODULE:NAME", "add lowsnr's checks of this Python implementation"),
    "command": ("PROGRAM", "add lowsnr's checks of this program"),
    "timeout": ("SECONDS", "how long one call of it may take"),
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("lowsnr")
    group.addoption("--lowsnr-seed", type=int, default=0, help="seed of the lowsnr checks (default 0)")
    group.addoption("--lowsnr-scale", choices=["quick", "full"], default="quick", help="their size")
    group.addoption("--lowsnr-claim", action="append", metavar="PREFIX", help="run only these claims")
    group.addoption("--lowsnr-check", action="append", metavar="ID", help="run only these checks")
    for name, (metavar, text) in _SETTINGS.items():
        group.addoption(f"--lowsnr-{name}", metavar=metavar, help=text)
        parser.addini(f"lowsnr_{name}", text)
    parser.addini("lowsnr_expected_failures", "lowsnr checks that must fail, each as ID: REASON", type="linelist")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"{MARK}(name, role, erratum): a check of a claim, set by @claim")
    if chosen(config):
        from lowsnr.harness.project import Project

        config.pluginmanager.register(Project(config), "lowsnr-project")


@pytest.fixture(scope="session")
def implementation(pytestconfig: pytest.Config) -> Any:
    """The code under test, as a `lowsnr.harness.implementation.Implementation`. By default it is the reference."""
    from lowsnr.harness.verdicts import implementation_of

    return implementation_of(pytestconfig)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    claims, checks = config.option.lowsnr_claim, config.option.lowsnr_check
    if not claims and not checks:
        return
    from lowsnr.harness.results import matches

    def wanted(item: pytest.Item) -> bool:
        mark = item.get_closest_marker(MARK)
        return (
            mark is not None
            and (not claims or any(matches(mark.kwargs["name"], prefix) for prefix in claims))
            and (not checks or any(names(item, check) for check in checks))
        )

    config.hook.pytest_deselected(items=[item for item in items if not wanted(item)])
    items[:] = filter(wanted, items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, object, object]:
    mark = item.get_closest_marker(MARK)
    if mark is None or not isinstance(item, pytest.Function):
        return (yield)
    from lowsnr.harness.verdicts import judged

    return (yield from judged(item, mark))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, Any]:
    report = yield
    if report.when == "call" and RESULT in item.stash:
        report.lowsnr_result = item.stash[RESULT]  # xdist carries a report's attributes to the main process.
    return report
