import csv
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

PATIENCE = 180  # Seconds. Only a broken test waits this long.


class Bench:
    """A folder in which to run `lowsnr sweep`, with the scripted experiment, as real processes."""

    script = str(Path(__file__).with_name("scripted.py"))

    def __init__(self, folder):
        self.folder, self.processes = folder, []
        self.grid(experiment="scripted", p=[4, 16, 64, 256], replicates=3)

    def grid(self, **keys):
        (self.folder / "grid.toml").write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items()))

    def cue(self, name):
        (self.folder / name).touch()
        return self.folder / name

    def spawn(self, *arguments, env=(), **options):
        options = {"cwd": self.folder, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        env = os.environ | {"CUES": str(self.folder)} | dict(env)
        process = subprocess.Popen([sys.executable, *arguments], env=env, text=True, start_new_session=True, **options)
        self.processes.append(process)
        return process

    def start(self, *arguments, out="out", **options):
        return self.spawn(self.script, "sweep", "grid.toml", "--out", out, *(arguments or ["--workers=1"]), **options)

    def finish(self, process, status=0):
        printed = "".join(process.communicate(timeout=PATIENCE))
        assert process.returncode == status, printed
        assert "Traceback" not in printed, printed
        return printed

    def run(self, *arguments, status=0, **options):
        return self.finish(self.start(*arguments, **options), status)

    def wait_for(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    def held(self, sweep):
        """The worker that hangs in a held cell."""
        self.wait_for(lambda: (self.folder / "held").exists() or sweep.poll() is not None)
        assert sweep.poll() is None, sweep.communicate()
        return psutil.Process(int((self.folder / "held").read_text()))

    def results(self, out="out"):
        return (self.folder / out / "results.csv").read_bytes()

    def table(self, name="results.csv"):
        with (self.folder / "out" / name).open(newline="") as file:
            return list(csv.DictReader(file))

    def close(self):
        for process in self.processes:
            process.kill()
            process.communicate(timeout=PATIENCE)


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path)
    yield bench
    bench.close()


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory):
    """The results.csv of the default grid, when nothing goes wrong."""
    bench = Bench(tmp_path_factory.mktemp("undisturbed"))
    bench.run()
    return bench.results()
