"""The pytest plugin. Every pytest run loads it, so it imports nothing heavy until a check runs."""

from collections.abc import Generator

import pytest

MARK = "lowsnr_claim"
RESULT_PROPERTY = "lowsnr"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("lowsnr")
    group.addoption("--lowsnr-seed", type=int, default=0, help="seed of the lowsnr checks (default 0)")
    group.addoption("--lowsnr-scale", choices=["quick", "full"], default="quick", help="their size")
    group.addoption("--lowsnr-claim", action="append", metavar="PREFIX", help="run only these claims")
    group.addoption("--lowsnr-check", action="append", metavar="ID", help="run only these checks")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"{MARK}(name, role, erratum): a check of a claim, set by @claim")


def check_id(item: pytest.Item) -> str:
    """An id that is the same in a clone and in an installed copy: file and function, less "test_"."""
    return f"{item.path.stem.removeprefix('test_')}.{item.name.removeprefix('test_')}"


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
            and (not checks or check_id(item) in checks)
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
