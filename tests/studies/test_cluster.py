"""A real Dask scheduler on this machine, with two worker processes that have caches of their own."""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import ExitStack

import distributed
import numpy as np
import pandas as pd
import pytest
from helpers import faulty_line, wavy
from pandas.testing import assert_frame_equal

import bnnstan
from bnnstan.engine.toolchain import get_toolchain
from bnnstan.run import main
from bnnstan.studies.evaluation import _Contest
from bnnstan.studies.runner import run_jobs


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    base = tmp_path_factory.mktemp("cluster")
    local = ["--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", base / "scheduler.json"]
    with ExitStack() as stack:

        def start(name, kind, *arguments):
            (folder := base / name).mkdir()
            # One worker must build the program for itself. It borrows CmdStan, to spare the download.
            empty = {"BNNSTAN_CACHE": str(folder / "cache"), "CMDSTAN": str(get_toolchain().cmdstan)}
            own = empty if name == "a" else {}
            command = [sys.executable, "-m", f"distributed.cli.dask_{kind}", *local, *arguments]
            process = stack.enter_context(subprocess.Popen(command, cwd=folder, env=os.environ | own))
            stack.callback(process.kill)
            return process

        start("scheduler", "scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0")
        workers = [start(name, "worker", "--nthreads", "1", "--no-nanny", "--name", name) for name in "ab"]
        with distributed.Client(scheduler_file=str(base / "scheduler.json"), timeout=120) as client:
            client.wait_for_workers(2, 120)
            yield json.loads((base / "scheduler.json").read_text())["address"], client, workers, base


def test_chains_and_folds_equal_the_local_ones(cluster):
    address, _, _, base = cluster
    X, y = wavy(60)
    local, remote = (faulty_line(chains=4, scheduler=each).fit(X, y) for each in (None, address))
    assert np.array_equal(local.fit_.positions, remote.fit_.positions)
    assert list((base / "a" / "cache").rglob("model.so"))
    remote.save(base / "model.nc")
    assert address.encode() not in (base / "model.nc").read_bytes()
    # The baseline's program is not built on the workers, to keep the test short.
    contest = _Contest.of({"line": local}, X, y, None)
    jobs = contest.jobs(contest.folds(3, None, None, None))[::2]
    assert_frame_equal(*(run_jobs(jobs, scheduler=each).filter(regex="mse|nll") for each in (None, address)))


def test_a_study_survives_a_killed_worker(cluster, study):
    address, client, workers, _ = cluster
    arguments, finished = (
        [str(study), "--replications", "10", "--effort", "0.1"],
        study.parent / "remote" / "finished",
    )
    left_at_kill = []

    def kill_midway():
        while len(list(finished.glob("*.json"))) < 4:
            time.sleep(0.01)
        workers[0].kill()
        left_at_kill.append(20 - len(list(finished.glob("*.json"))))

    threading.Thread(target=kill_midway, daemon=True).start()
    assert main([*arguments, "--scheduler", address, "--out", str(finished.parent)]) == 0
    assert left_at_kill[0] > 5 and len(client.nthreads()) == 1
    assert main([*arguments, "--jobs", "1", "--out", str(study.parent / "local")]) == 0
    remote, local = (pd.read_csv(study.parent / name / "replications.csv") for name in ("remote", "local"))
    assert_frame_equal(
        *(each.drop(columns=["seconds", "cpu_seconds"]) for each in (remote, local)), check_exact=True
    )


def test_a_worker_with_other_code_is_refused(cluster, monkeypatch):
    monkeypatch.setattr("bnnstan.execution.cluster.code_digest", lambda: "other")
    with pytest.raises(bnnstan.BnnstanError, match="different bnnstan"):
        faulty_line(scheduler=cluster[0]).fit(*wavy(30))


def test_joblibs_dask_backend_keeps_its_workers(cluster):
    address, _, workers, _ = cluster
    alive = [worker for worker in workers if worker.poll() is None]
    # From another process, since these workers are children of this one.
    script = (
        "import distributed, joblib, sys, time\n"
        "from bnnstan.execution.cluster import on_processes\n"
        "with distributed.Client(sys.argv[1]), joblib.parallel_config(backend='dask'):\n"
        "    assert len(dict(on_processes(time.sleep, [0.5, 0.5], 2))) == 2"
    )
    subprocess.run([sys.executable, "-c", script, address], check=True, timeout=120)
    assert alive and all(worker.poll() is None for worker in alive)
