"""Work on threads, with one progress bar and a prompt stop. Stan runs without the GIL."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")

# Reports some steps of work, and raises CancelledError once the job is to stop.
Advance = Callable[[int], None]


def thread_count(n_jobs: int | None) -> int:
    """As in scikit-learn, a negative number counts back from all cores. None is all of them too."""
    if n_jobs and n_jobs > 0:
        return n_jobs
    # It knows of containers' limits, but is slow to import.
    from joblib import cpu_count

    return max(1, cpu_count() + 1 + (n_jobs or -1))


def progress_bar(label: str, steps: int, progress: bool | None) -> tqdm:
    """`progress=None` shows the bar on a terminal only."""
    return tqdm(total=steps, desc=label, leave=False, disable=None if progress is None else not progress)


def map_threads(
    work: Callable[[Item, Advance], Result],
    items: Iterable[Item],
    workers: int,
    label: str = "",
    steps: int = 0,
    progress: bool | None = False,
) -> list[Result]:
    """Results in the items' order."""
    stop = threading.Event()
    bar = progress_bar(label, steps, progress)

    def advance(done: int) -> None:
        if stop.is_set():
            raise CancelledError
        bar.update(done)

    pool = ThreadPoolExecutor(workers)
    try:
        futures = [pool.submit(work, item, advance) for item in items]
        for future in wait(futures, return_when=FIRST_EXCEPTION).done:
            future.result()
        return [future.result() for future in futures]
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
        bar.close()
