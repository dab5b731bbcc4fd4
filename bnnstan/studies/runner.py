"""Running many fits, each scored on its held-out rows. Studies, `evaluate` and `compare` all use it."""

import logging
import os
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache, partial
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from bnnstan.engine.toolchain import get_toolchain
from bnnstan.errors import BnnstanError
from bnnstan.estimators.base import BNNEstimator
from bnnstan.execution.cluster import code_digest, on_dask, on_processes
from bnnstan.execution.results import ResultStore, result_key
from bnnstan.execution.threads import thread_count
from bnnstan.files import write_whole
from bnnstan.model.design import Design
from bnnstan.model.preparation import program_of
from bnnstan.model.spec import options_in
from bnnstan.studies.split import Split

# With fewer fits than this for each process, cores would idle at the end. Chains then share them.
_FITS_PER_PROCESS = 4
_NO_EFFECT = (*options_in("machine"), "stan_file")

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    labels: dict[str, Any]
    """The first columns of its row of results."""
    model: BNNEstimator
    split: Callable[[], Split]
    """Called only when needed, so that few copies of a table are held at once."""
    diagnoses: bool = False
    saves_to: Path | None = None
    whole: Design | None = None
    """Of the table that the split is a fold of."""


@dataclass(frozen=True)
class _Task:
    """A job as a worker gets it: with its rows and its Stan source, and no paths."""

    model: BNNEstimator
    split: Split
    diagnoses: bool
    saves: bool
    whole: Design | None
    code: str
    """The digest of bnnstan when the run began."""


@dataclass(frozen=True)
class _Outcome:
    figures: dict[str, Any] = field(default_factory=dict)
    saved_model: bytes = b""
    notes: Sequence[tuple[str, type[Warning]]] = ()
    error: Exception | None = None


def _clocks() -> np.ndarray:
    """Seconds passed, and CPU seconds with those of CmdStan's processes."""
    return np.array([time.perf_counter(), sum(os.times()[:4])])


def _measure(task: _Task) -> _Outcome:
    split = task.split
    # Compiling is a one-off, and must not count as the first fit's time.
    model = clone(task.model).compile()
    started = _clocks()
    model.fit_fold(split.X, split.y, split.weights, task.whole)
    seconds, cpu_seconds = _clocks() - started
    if code_digest() != task.code:
        raise BnnstanError("A bundled Stan program was edited during the run. Run it again.")
    figures = {"seconds": seconds, "cpu_seconds": cpu_seconds, **split.score(model)}
    if task.diagnoses:
        diagnostics = asdict(model.diagnostics())
        figures |= {name: value for name, value in diagnostics.items() if isinstance(value, Real | None)}
    if not task.saves:
        return _Outcome(figures)
    with tempfile.TemporaryDirectory(prefix="bnnstan-") as scratch:
        model.save(path := Path(scratch, "model.nc"), predict=split.X_test[: split.most_shown])
        return _Outcome(figures, path.read_bytes())


def _attempt(task: _Task) -> _Outcome:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            outcome = _measure(task)
        except Exception as error:
            outcome = _Outcome(error=error)
    return replace(outcome, notes=[(str(each.message), each.category) for each in caught])


def run_jobs(
    jobs: Sequence[Job],
    store: Path | None = None,
    scheduler: str | None = None,
    n_jobs: int | None = None,
    stops_on_error: bool = False,
) -> pd.DataFrame:
    """A row for each job. One that fails has its message under `error`, and is tried again next time."""
    # Read once, so that an edit in mid-run cannot mix two programs.
    programs = {job.model.stan_file: job.model.to_spec() for job in jobs}
    sources = {file: file and program_of(spec) for file, spec in programs.items()}
    finished, rows, said, code = ResultStore(store), {}, set(), code_digest()

    def task_of(job: Job, threads: int = 1) -> _Task:
        model = clone(job.model).set_params(
            stan_file=sources[job.model.stan_file], n_jobs=threads, scheduler=None
        )
        if threads < thread_count(n_jobs):
            model.set_params(progress=False)
        return _Task(model, job.split(), job.diagnoses, job.saves_to is not None, job.whole, code)

    def record(number: int, outcome: _Outcome) -> None:
        job, error = jobs[number], outcome.error
        for note in dict.fromkeys(outcome.notes):
            # Notes on the data recur in every fit, with other counts in them.
            if (gist := "".join(filter(str.isalpha, note[0]))) not in said:
                said.add(gist)
                warnings.warn(*note, stacklevel=4)
        if error and stops_on_error:
            raise error
        rows[number] = job.labels | outcome.figures | {"error": error and f"{type(error).__name__}: {error}"}
        if job.saves_to and outcome.saved_model:
            write_whole(job.saves_to, outcome.saved_model)
        elif job.saves_to:
            job.saves_to.unlink(missing_ok=True)

    # The jobs of one fold share their split, which is hashed once.
    split_digest = cache(lambda split: split().digest())

    def key_of(job: Job) -> str:
        options = {name: value for name, value in job.model.get_params().items() if name not in _NO_EFFECT}
        source = getattr(sources[job.model.stan_file], "source", None)
        return result_key(options, source, split_digest(job.split), job.diagnoses, get_toolchain().version)

    keys = [key_of(job) if store else "" for job in jobs]
    for number, job in enumerate(jobs):
        if found := finished.get(keys[number], job.saves_to is not None):
            record(number, _Outcome(*found))
    if rows:
        _log.info("%d of %d fits were already done", len(rows), len(jobs))
    elif store and any(store.glob("*.json")):
        _log.info("The fits in %s had other rows, options or code, so none is reused", store)
    left = [number for number in range(len(jobs)) if number not in rows]
    processes = max(1, min(thread_count(n_jobs), len(left) // _FITS_PER_PROCESS))
    tasks = (task_of(jobs[number], 1 if scheduler else thread_count(n_jobs) // processes) for number in left)
    run: Callable[..., Iterator[tuple[int, _Outcome]]] = (
        partial(on_dask, address=scheduler) if scheduler else partial(on_processes, count=processes)
    )
    for place, outcome in run(_attempt, tasks) if left else ():
        number = left[place]
        if outcome.error is None:
            finished.put(keys[number], outcome.figures, outcome.saved_model)
        record(number, outcome)
        name = ", ".join(f"{label} {value}" for label, value in jobs[number].labels.items())
        _log.info("%d of %d: %s%s", len(rows), len(jobs), name, " FAILED" if outcome.error else "")
    return pd.DataFrame([rows[number] for number in range(len(jobs))])
