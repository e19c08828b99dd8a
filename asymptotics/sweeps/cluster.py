"""Runs jobs on a Dask cluster. Answers come back through the scheduler, so workers need no shared disk."""

import itertools
import logging
import uuid
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError
from typing import Any

from tqdm import tqdm

from lowsnr.harness.results import UsageError

WINDOW = 2048  # Jobs that the scheduler holds at once.


def run(
    function: Callable[[Any], Any], jobs: Sequence[Any], address: str, lost: list[str]
) -> Generator[tuple[Any, Any], None, None]:
    """Yields each job with its answer, or an exception, as it ends. Workers that die on a job are added to `lost`.

    Dask moves a dead worker's jobs to the others, and gives up on a job that has outlived several.
    """
    with _connect(address) as client:
        from distributed import as_completed

        name = f"lowsnr-{uuid.uuid4().hex}"
        if not client.nthreads():
            tqdm.write(f"waiting for a worker to join {address}")
        waiting, running, finished = enumerate(jobs), dict[str, Any](), as_completed(loop=client.loop)
        while True:
            for index, job in itertools.islice(waiting, WINDOW - len(running)):
                running[f"{name}-{index}"] = job
                finished.add(client.submit(function, job, key=f"{name}-{index}", priority=-index))
            if not running:
                break
            for future in finished.next_batch():
                try:
                    answer = future.result()
                except Exception as error:
                    if isinstance(error, CancelledError) or client.status != "running":
                        raise UsageError(
                            f"lost the scheduler at {address}. Finished cells are safe; run the same command to go on"
                        ) from None
                    answer = error
                yield running.pop(future.key), answer
        lost += [event["worker"] for _, event in client.get_events("all") if _is_death(event, name)]


def _connect(address: str) -> Any:
    try:
        from distributed import Client

        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # Its errors are raised too, and named here.
        return Client(address, set_as_default=False)
    except ImportError:
        raise UsageError("--scheduler needs Dask: install lowsnr with its dask extra") from None
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot reach a Dask scheduler at {address}: {error}") from None


def _is_death(event: dict[str, Any], name: str) -> bool:
    """Whether a worker died while it held this sweep's jobs. Scaling a cluster down is no death."""
    died = event.get("action") == "remove-worker" and not event.get("expected")
    return died and any(str(key).startswith(name) for key in event["processing-tasks"])
