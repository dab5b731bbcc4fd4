import subprocess
import sys

import pytest
from helpers import quick, wavy

import bnnstan


def test_the_core_runs_without_the_amortized_extra_and_names_it():
    script = (
        "import sys; sys.modules.update(bayesflow=None, jax=None, keras=None, distributed=None)\n"
        "import bnnstan.cli, bnnstan.cli.commands, bnnstan.studies.evaluation\n"
        "sys.exit(bnnstan.cli.main('amortize apply e.nc data.csv --group g --out out.csv'.split()))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert 'pip install "bnnstan[amortized]"' in done.stderr


def test_a_scheduler_without_dask_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(bnnstan.BnnstanError, match=r"bnnstan\[dask\]"):
        quick(scheduler="unused").fit(*wavy(20))
