"""Adds the conformance checks to a project's own pytest run. It is loaded only if an implementation is named."""

import importlib
import importlib.util
import pkgutil
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from lowsnr import conformance
from lowsnr.harness.options import Mistake, names, result_of

FOLDER = Path(conformance.__file__).parent


class Project:
    def __init__(self, config: pytest.Config) -> None:
        self.config, self.counts = config, Counter[str]()
        self.expected: dict[str, str] = {}
        for line in config.getini("lowsnr_expected_failures"):
            check, _, reason = map(str.strip, line.partition(":"))
            if not reason:
                raise pytest.UsageError(f"each of lowsnr_expected_failures must read ID: REASON, got {line!r}")
            self.expected[check] = reason

    @pytest.hookimpl(tryfirst=True)  # Before -k and -m select.
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        checks = [item for item in items if item.path.parent == FOLDER]
        if not checks:
            if not self._wanted():
                return
            checks = list(_collect(session))
            items += checks
        for check, reason in self.expected.items():
            matching = [item for item in checks if names(item, check)]
            for item in matching:
                item.add_marker(pytest.mark.xfail(reason=reason, strict=True))
            if not matching:
                message = f"lowsnr_expected_failures has the stale id {check}: there is no such check"
                items.append(Mistake.from_parent(session, name=check, message=message))

    def _wanted(self) -> bool:
        """A run of chosen files or tests is left as it is, unless an option asks for the checks."""
        config, option = self.config, self.config.option
        asked = option.lowsnr_implementation or option.lowsnr_command or option.lowsnr_check or option.lowsnr_claim
        folders = any(map(self._is_folder, config.args))
        return bool(asked) or folders or config.args_source != config.ArgsSource.ARGS

    def _is_folder(self, argument: str) -> bool:
        if (self.config.invocation_params.dir / argument).is_dir():
            return True
        if not self.config.option.pyargs:
            return False
        try:
            found = importlib.util.find_spec(argument)
        except (ImportError, ValueError):
            return False
        return found is not None and found.submodule_search_locations is not None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if result := result_of(report):
            self.counts["skipped" if result["verdict"] == "skipped" else "ran"] += 1
            self.counts["declined"] += result["evidence"].get("declined", 0)

    @property
    def _vacuous(self) -> bool:
        return bool(self.counts["skipped"]) and not self.counts["ran"]

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._vacuous and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self.counts:
            text = "lowsnr: {ran} checks ran, {skipped} skipped, {declined} problems declined".format_map(self.counts)
            terminalreporter.write_line(text + ". Nothing was checked, which is no pass" * self._vacuous)


def _collect(session: pytest.Session) -> Iterator[pytest.Item]:
    """Imports the suite by its installed name, so the project's import mode and sys.path are not touched."""
    for found in pkgutil.iter_modules(conformance.__path__):
        if found.name.startswith("test_"):
            module = _Checks.from_parent(session, path=FOLDER / f"{found.name}.py", nodeid=f"lowsnr/{found.name}.py")
            module.obj = importlib.import_module(f"{conformance.__name__}.{found.name}")
            yield from session.genitems(module)


class _Checks(pytest.Module):
    def funcnamefilter(self, name: str) -> bool:
        """Whatever the project's own python_functions setting is."""
        return name.startswith("test_")
