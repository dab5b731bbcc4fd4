import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pandas as pd
import psutil
import pytest
from helpers import FIXTURES, faulty_line, quick, wavy
from numpy.testing import assert_allclose

from bnnstan.engine.toolchain import get_toolchain
from bnnstan.files import cache_folder

LONG_FIT = "fit data.csv --target y --out model.nc --likelihood gaussian --effort 1000"


@pytest.fixture
def start(tmp_path):
    X, y = wavy(100)
    X.assign(y=y).to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "model.nc").write_text("previous")
    (tmp_path / "scratch").mkdir()
    started = []

    def start(command, *more, **environment):
        process = psutil.Popen(
            [sys.executable, "-m", "bnnstan", *command.split(), *more],
            cwd=tmp_path,
            env=os.environ | {"TMPDIR": str(tmp_path / "scratch")} | environment,
            stderr=subprocess.PIPE,
            text=True,
            # A shell's background job inherits an ignored Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
        )
        started.append(process)
        return process

    yield start
    for process in started:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def wait_for(condition):
    deadline = time.monotonic() + 200
    while time.monotonic() < deadline:
        with suppress(psutil.NoSuchProcess):
            if result := condition():
                return result
        time.sleep(0.05)
    pytest.fail("the condition never held")


def child_named(process, name):
    def find():
        assert process.poll() is None, process.stderr.read()
        return next((each for each in process.children(True) if each.name() == name), None)

    return wait_for(find)


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def stop(process, number):
    children = process.children(recursive=True)
    process.send_signal(number)
    errors = process.communicate(timeout=60)[1]
    wait_for(lambda: not any(map(is_running, children)))
    return errors


def assert_nothing_lost(folder, errors):
    assert "Traceback" not in errors
    assert (folder / "model.nc").read_text() == "previous"
    assert sorted(path.name for path in folder.rglob("*")) == ["data.csv", "model.nc", "scratch"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("method", ["nuts", "mclmc"])
def test_a_signal_leaves_nothing_behind(start, tmp_path, number, method):
    quick(method=method, likelihood="gaussian").compile()
    if method == "nuts":
        process = start(
            "fit data.csv --target y --out model.nc --likelihood gaussian --method nuts --warmup 50000"
        )
        child_named(process, "model.exe")
    else:
        process = start(LONG_FIT)
        wait_for(lambda: any(each.path.endswith("model.so") for each in process.memory_maps()))
        time.sleep(0.5)
    assert_nothing_lost(tmp_path, stop(process, number))
    assert process.returncode == 128 + number


def test_a_crashed_chain_is_a_clear_error(start, tmp_path):
    quick(method="nuts", likelihood="gaussian").compile()
    process = start(
        "fit data.csv --target y --out model.nc --likelihood gaussian --method nuts --warmup 50000"
    )
    child_named(process, "model.exe").kill()
    errors = process.communicate(timeout=60)[1]
    assert process.returncode == 1
    assert "A CmdStan chain failed" in errors and "Killed" in errors
    assert_nothing_lost(tmp_path, errors)


def test_an_empty_cache_survives_killed_compiles_and_a_crowd(start, tmp_path):
    X, y = wavy(100)
    model = faulty_line().fit(X, y)
    model.save(tmp_path / "line.nc")
    (tmp_path / "values.json").write_text('{"fault": 0}')
    fresh = {"BNNSTAN_CACHE": str(tmp_path / "empty cache"), "CMDSTAN": str(get_toolchain().cmdstan)}
    fresh["NUMBA_CACHE_DIR"] = str(cache_folder() / "numba")

    flags = "--effort 0.02 --no-verdict --stan-data values.json"

    def fit(number):
        command = f"fit data.csv --target y --out {number}.nc {flags} --stan-file"
        return start(command, FIXTURES / "line.stan", **fresh)

    for number in (signal.SIGTERM, signal.SIGKILL):
        child_named(process := fit(0), "cc1plus")
        stop(process, number)
    crowd = [*map(fit, range(4)), start("predict line.nc data.csv --out predictions.csv", **fresh)]
    errors = [process.communicate(timeout=600)[1] for process in crowd]
    assert [process.returncode for process in crowd] == [0] * 5, errors
    assert sum("Compiling" in each for each in errors) == 1
    assert_allclose(pd.read_csv(tmp_path / "predictions.csv")["mean"], model.predict(X), rtol=1e-12)
