"""Sweeps on a real Dask scheduler and workers, each its own process, on loopback."""

import json
import subprocess
import sys

import pytest

from lowsnr.asymptotics.sweeps import cluster
from lowsnr.cli.main import main

LOOPBACK = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
BRIEF = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "10s"}  # The wait for a dead process, which is 30 s by default.
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def start_cluster(bench, workers):
    """The workers have their own working folder, so the sweep's relative --out means nothing to them."""
    file, elsewhere = bench.folder / "scheduler.json", bench.folder / "elsewhere"
    elsewhere.mkdir()
    shared = [*LOOPBACK, f"--scheduler-file={file}"]
    scheduler = bench.spawn("-m", "dask", "scheduler", "--port=0", *shared, env=BRIEF, **QUIET)
    bench.wait_for(lambda: file.exists() and file.read_text().rstrip("\n").endswith("\n}"))
    options = ["--no-nanny", "--nthreads=2", "--local-directory=scratch", f"--preload={bench.script}"]
    for _ in range(workers):
        threads = {"OPENBLAS_NUM_THREADS": "2", "OMP_NUM_THREADS": "2"}
        bench.spawn("-m", "dask", "worker", *shared, *options, cwd=elsewhere, env=threads, **QUIET)
    return scheduler, f"--scheduler={json.loads(file.read_text())['address']}"


def test_a_cluster_gives_the_local_results_even_if_a_worker_is_killed(bench):
    _, option = start_cluster(bench, workers=2)
    bench.grid(experiment=["scripted", "posterior"], design="white-noise", p=[8, 16, 64, 256], replicates=3)
    bench.run(out="local")

    bench.cue("hold-16")
    sweep = bench.start(option)
    bench.held(sweep).kill()
    assert "A WORKER DIED: 24 of 24 cells finished; 1 worker died" in bench.finish(sweep, 1)
    assert bench.results() == bench.results("local")
    assert {row["threads"] for row in bench.table()} == {"", "1.0"}

    bench.run(option, out="again")
    assert bench.results("again") == bench.results("local")
    assert [path.name for path in (bench.folder / "elsewhere").iterdir()] == ["scratch"]


def test_a_lost_scheduler_ends_the_sweep_and_another_engine_goes_on(bench, undisturbed):
    scheduler, option = start_cluster(bench, workers=1)
    bench.cue("hold-16")
    sweep = bench.start(option, env=BRIEF)
    bench.held(sweep)
    scheduler.kill()
    assert "lost the scheduler" in bench.finish(sweep, 2)
    bench.run()
    assert bench.results() == undisturbed


def test_more_jobs_than_the_window_all_come_back(monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setattr(cluster, "WINDOW", 4)
    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, processes=False, scheduler_kwargs={"dashboard": False}, **local) as running:
        answers = dict(cluster.run(lambda job: 60 // job, range(20), running.scheduler_address, []))
    assert isinstance(answers.pop(0), ZeroDivisionError)
    assert answers == {job: 60 // job for job in range(1, 20)}


@pytest.mark.parametrize(("installed", "message"), [(True, "cannot reach a Dask scheduler"), (False, "dask extra")])
def test_a_cluster_that_cannot_be_used_is_named(tmp_path, capsys, monkeypatch, installed, message):
    if not installed:
        monkeypatch.setitem(sys.modules, "distributed", None)
    assert main(["sweep", "--out", str(tmp_path), "--scheduler", "nonsense://127.0.0.1:1"]) == 2
    assert message in capsys.readouterr().err
