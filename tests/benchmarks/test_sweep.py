"""What a sweep costs beyond its experiments. The cells here are the cheapest there are."""

import pytest

from lowsnr.cli.sweeps import grid, runner

SIZES = [200, pytest.param(10_000, marks=pytest.mark.slow), pytest.param(100_000, marks=pytest.mark.slow)]


@pytest.mark.parametrize("cells", SIZES)
@pytest.mark.parametrize("stored", [False, True], ids=["fresh", "stored"])
def test_sweep(benchmark, tmp_path, cells, stored):
    table = {"experiment": "upsilon", "prior": "ising", "p": [2, 4, 8, 16], "replicates": 5}
    table["seed"] = list(range(cells // 20))

    def sweep():
        return runner.sweep(grid.expand(table), tmp_path, workers=1)

    if stored:
        sweep()
    document = benchmark.pedantic(sweep, rounds=1)
    assert (document["cells"], document["failures"]) == (cells, [])
