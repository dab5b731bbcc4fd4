"""Work on other processes: this machine's, or a Dask cluster's. Nothing is shared but the calls."""

import hashlib
import itertools
import logging
import multiprocessing
import os
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from bnnstan.errors import BnnstanError, InputError, MissingExtraError
from bnnstan.execution.threads import Item, Result
from bnnstan.files import STAN_FOLDER

_CONNECT_SECONDS = 10
_NO_FITTING = ("amortized", "cli", "report", "plots", "run.py")

_log = logging.getLogger(__name__)


def _digest(files: Iterable[Path]) -> str:
    texts = (path.read_text(encoding="utf-8") for path in sorted(files))
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()


@cache
def _python_digest() -> str:
    package = Path(__file__).parents[1]
    return _digest(
        path for path in package.rglob("*.py") if path.relative_to(package).parts[0] not in _NO_FITTING
    )


def code_digest() -> str:
    """Changes with the code that fits and scores, and with the bundled Stan programs, read afresh."""
    return f"{_python_digest()}-{_digest(STAN_FOLDER.rglob('*.stan'))}"


def _leave_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


@cache
def _watch_parent(parent: int) -> None:
    """A killed parent cannot stop its workers, so they stop themselves."""
    threading.Thread(target=_leave_with, args=[parent], daemon=True).start()


def _call_locally(work: Callable[[Item], Result], number: int, item: Item, parent: int) -> tuple[int, Result]:
    # Under another joblib backend the worker may be the user's own, which must be left alone.
    if getattr(multiprocessing.parent_process(), "pid", None) == parent:
        _watch_parent(parent)
    return number, work(item)


def on_processes(
    work: Callable[[Item], Result], items: Iterable[Item], count: int
) -> Iterator[tuple[int, Result]]:
    """Each item's number and result, as they finish. With a count of 1, the work is done in this process."""
    import joblib

    calls = (joblib.delayed(_call_locally)(work, *each, os.getpid()) for each in enumerate(items))
    return joblib.Parallel(count, return_as="generator_unordered", batch_size=1, max_nbytes=None)(calls)


def _call_remotely(packed: bytes, digest: str) -> Any:
    if digest != code_digest():
        raise BnnstanError("A Dask worker has a different bnnstan. Install the same one on every machine.")
    import cloudpickle

    work, item = cloudpickle.loads(packed)
    return work(item)


def on_dask(
    work: Callable[[Item], Result], items: Iterable[Item], address: str
) -> Iterator[tuple[int, Result]]:
    """As `on_processes`. Dask gives a lost worker's items to another."""
    try:
        import cloudpickle
        import distributed
    except ImportError:
        raise MissingExtraError(
            'A scheduler needs Dask. Install it with: pip install "bnnstan[dask]"'
        ) from None
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        running: dict[distributed.Future, int] = {}
        waiting, finished = enumerate(items), distributed.as_completed(loop=client.loop)

        def top_up() -> None:
            # Each item carries its data, so only a few more than the cluster can run are sent.
            room = 2 * max(1, sum(client.nthreads().values())) - len(running)
            for number, item in itertools.islice(waiting, max(0, room)):
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", "Sending large graph")
                    future = client.submit(
                        _call_remotely, cloudpickle.dumps((work, item)), code_digest(), pure=False
                    )
                running[future] = number
                finished.add(future)

        if max(client.nthreads().values(), default=0) > 1:
            _log.warning(
                "Start Dask workers with --nthreads 1, or a fit's CPU seconds count other tasks too."
            )
        if not client.nthreads():
            _log.warning("Waiting for a worker to join %s", address)
        top_up()
        for future in finished:
            try:
                result = future.result()
            except (distributed.KilledWorker, distributed.CancelledError) as error:
                raise BnnstanError(f"The Dask cluster could not finish the work: {error}") from None
            yield running.pop(future), result
            top_up()
