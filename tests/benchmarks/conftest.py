"""Times the entries of a race, and prints the table in docs/speed.md."""

import itertools

import pytest
from threadpoolctl import threadpool_info

_entries = []


@pytest.fixture
def race(benchmark):
    """race(work, who, function, rounds) times a call and returns its result and its entry in the table.

    An entry's `seconds` is its best round. It may be replaced, and `units` may say how much work was done.
    """

    def run(work, who, function, rounds=5, target=None):
        result = benchmark.pedantic(function, rounds=rounds)
        entry = benchmark.extra_info
        entry.update(work=work, who=who, units=None, note="", target=target)
        if benchmark.stats:
            entry["seconds"], entry["median"] = benchmark.stats.stats.min, benchmark.stats.stats.median
            _entries.append(entry)
        return result, entry

    return run


def _pace(entry):
    return (entry["units"] or 1) / entry["seconds"]


def _duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1e3 * seconds:.3g} ms"


def pytest_terminal_summary(terminalreporter):
    if not _entries:
        return
    terminalreporter.section("side by side")
    for pool in threadpool_info():
        if "architecture" in pool:
            terminalreporter.line("{internal_api} {version}, kernel {architecture}".format_map(pool))
    terminalreporter.line("| work | who | result | lowsnr is faster by | notes |\n|---|---|---|---|---|")
    for work, group in itertools.groupby(_entries, lambda entry: entry["work"]):
        entries = list(group)
        ours = next((entry for entry in entries if entry["who"] == "lowsnr"), entries[0])
        for entry in entries:
            result = f"{_pace(entry):,.0f} /s" if entry["units"] else _duration(entry["seconds"])
            ratio = "" if entry is ours or ours["who"] != "lowsnr" else f"{_pace(ours) / _pace(entry):,.1f}"
            if entry["target"] and entry is not ours:
                met = _pace(ours) / _pace(entry) >= entry["target"]
                ratio += f" (target {entry['target']:,}: {'met' if met else '**missed**'})"
            terminalreporter.line(
                f"| {work * (entry is entries[0])} | {entry['who']} | {result} | {ratio} | {entry['note']} |"
            )
