"""Runs jobs on a Dask cluster. Answers come back through the scheduler, so workers need no shared disk."""

import itertools
import logging
import pickle
import uuid
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any, NamedTuple

from lowsnr.harness.results import UsageError

WINDOW = 2048  # Jobs that the scheduler holds at once: enough for a large cluster, and few enough to submit quickly.
DASK = ["dask", "distributed"]  # Their messages change between releases, so every machine needs the same ones.


class _Call(NamedTuple):
    """Its pickle calls the function when it is loaded, so that the task that Dask sees is `pickle.loads` of bytes.

    Dask would otherwise import lowsnr as it unpacks the task, where a failure is never reported to the client.
    This way the scheduler needs no lowsnr, and a worker without it answers with an ImportError.
    """

    function: Callable[[Any], Any]
    job: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return self.function, (self.job,)


def run(
    function: Callable[[Any], Any], jobs: Sequence[Any], address: str, lost: list[str], note: Callable[[str], None]
) -> Generator[tuple[Any, Any], None, None]:
    """Yields each job with its answer, or an exception, as it ends. Workers that die on a job are added to `lost`.

    Dask moves a dead worker's jobs to the others, and gives up on a job that has outlived several.
    """
    with _connected(address) as client:
        from distributed import as_completed

        _check_versions(client, address)
        if not client.nthreads():
            note(f"waiting for a worker to join {address}")
            client.wait_for_workers(1)
            _check_versions(client, address)

        name = f"lowsnr-{uuid.uuid4().hex}"
        waiting = enumerate(jobs)
        running: dict[str, Any] = {}
        finished = as_completed(loop=client.loop)
        while True:
            for index, job in itertools.islice(waiting, WINDOW - len(running)):
                key = f"{name}-{index}"
                running[key] = job
                finished.add(client.submit(pickle.loads, pickle.dumps(_Call(function, job)), key=key, priority=-index))
            if not running:
                break
            for future in finished.next_batch():
                yield running.pop(future.key), _answer(client, future, address)
        lost += [event["worker"] for _, event in client.get_events("all") if _is_death(event, name)]


def _answer(client: Any, future: Any, address: str) -> Any:
    try:
        return future.result()
    except ImportError as error:
        _check_versions(client, address)  # This names the worker, if it has only now joined.
        raise UsageError(
            f"a Dask worker cannot load this lowsnr ({error}). Install the same one on every worker, and restart them"
        ) from None
    except Exception as error:
        if isinstance(error, CancelledError) or client.status != "running":
            raise _lost_scheduler(address) from None
        return error


def _lost_scheduler(address: str) -> UsageError:
    return UsageError(f"lost the scheduler at {address}. Finished cells are safe; run the same command to go on")


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise UsageError("--scheduler needs Dask: install lowsnr with its dask extra") from None
    log = logging.getLogger("distributed.client")
    level = log.level
    log.setLevel(logging.CRITICAL)  # Its errors are raised too, and named here.
    try:
        try:
            client = Client(address, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UsageError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        with client:
            try:
                yield client
            except OSError:
                raise _lost_scheduler(address) from None
    finally:
        log.setLevel(level)


def _check_versions(client: Any, address: str) -> None:
    """Raises unless the scheduler has this machine's Dask, and each worker has its Dask and its lowsnr."""
    found = client.get_versions(packages=["lowsnr"])
    ours = found["client"]["packages"]
    machines = [(f"the scheduler at {address}", found["scheduler"], DASK)]
    machines += [(f"the worker at {worker}", each, [*DASK, "lowsnr"]) for worker, each in found["workers"].items()]
    for machine, versions, packages in machines:
        for package in packages:
            theirs = versions["packages"].get(package)
            if theirs != ours[package]:
                has = f"{package} {theirs}" if theirs else f"no {package}"
                raise UsageError(
                    f"{machine} has {has}, and this machine has {package} {ours[package]}. "
                    "Install the same version on both, and restart it"
                )


def _is_death(event: dict[str, Any], name: str) -> bool:
    """Whether a worker died while it held this sweep's jobs. Scaling a cluster down is no death."""
    died = event.get("action") == "remove-worker" and not event.get("expected")
    return died and any(str(key).startswith(name) for key in event["processing-tasks"])
