"""The pytest plugin. Every pytest run loads it, so it imports nothing heavy until a check runs."""

import json
import math
from collections.abc import Generator
from pathlib import Path
from typing import Any, NamedTuple

import pytest

MARK = "lowsnr_claim"
RESULT = pytest.StashKey[str]()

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


class Choice(NamedTuple):
    """The implementation that a run tests."""

    kind: str
    """Either "implementation" or "command"."""
    text: str
    folder: Path
    timeout: float | None


def chosen(config: pytest.Config) -> Choice | None:
    """An option is relative to the working directory, and overrides a setting, which is relative to its file."""
    for read, folder in ((config.getoption, config.invocation_params.dir), (config.getini, config.rootpath)):
        given = [(kind, text) for kind in ("implementation", "command") if (text := read(f"lowsnr_{kind}"))]
        if len(given) > 1:
            raise pytest.UsageError("give lowsnr an implementation or a command, not both")
        if given:
            return Choice(*given[0], folder, _seconds(config.option.lowsnr_timeout or config.getini("lowsnr_timeout")))
    return None


def _seconds(text: str) -> float | None:
    try:
        if not text or 0 < float(text) < math.inf:
            return float(text) if text else None
    except ValueError:
        pass
    raise pytest.UsageError(f"the lowsnr timeout must be a positive number of seconds, got {text!r}")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"{MARK}(name, role, erratum): a check of a claim, set by @claim")
    if chosen(config):
        from lowsnr.harness.project import Project

        config.pluginmanager.register(Project(config), "lowsnr-project")


def check_id(item: pytest.Item) -> str:
    """An id that is the same in a clone and in an installed copy: file and function, less "test_"."""
    return f"{item.path.stem.removeprefix('test_')}.{item.name.removeprefix('test_')}"


def names(item: pytest.Item, check: str) -> bool:
    """Whether an id stands for this item. Without its [parameters], it stands for them all."""
    return check in (check_id(item), check_id(item).partition("[")[0])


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


def result_of(report: pytest.TestReport) -> dict[str, Any] | None:
    """The result of the check that a report is about, if it has one."""
    return json.loads(getattr(report, "lowsnr_result", "null"))
