import os
import shutil
import subprocess
import sys

import arviz
import pandas as pd
import pytest
from helpers import ROOT


@pytest.fixture(scope="module")
def run_installed(tmp_path_factory):
    """Runs Python on a read-only copy that pip built into a wheel from a git URL, in a path with spaces."""
    base = tmp_path_factory.mktemp("installed")
    source, site = base / "source", base / "site packages"
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns(".git", ".*venv*", ".*_cache", "runs", "tests")
    )
    for step in ("init", "add .", "-c user.name=test -c user.email=test commit -m test"):
        subprocess.run(["git", *step.split()], cwd=source, check=True, capture_output=True)
    install = ["pip", "install", "--no-deps", "--no-index", "--no-build-isolation", "--target", site]
    subprocess.run([sys.executable, "-m", *install, f"git+{source.as_uri()}"], check=True)
    shutil.rmtree(source)
    subprocess.run(["chmod", "-R", "a-w", site], check=True)
    files = set(site.rglob("*"))

    def run(folder, *arguments):
        environment = os.environ | {"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"}
        done = subprocess.run(
            [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        assert set(site.rglob("*")) == files
        return done.stdout

    yield run
    subprocess.run(["chmod", "-R", "u+w", site], check=True)


def test_the_energy_study(run_installed, tmp_path):
    (folder := tmp_path / "my work").mkdir()
    printed = run_installed(folder, "-m", "bnnstan.run", "energy", "--effort", "0.1")
    out = folder / "runs" / "energy"
    summary = pd.read_csv(out / "summary.csv", index_col="method")
    assert list(summary.index) == ["default", "nuts", "hmc", "advi"]
    assert {"nll", "crps", "coverage_95", "width_95", "seconds"} < set(summary)
    assert summary["mse"].max() < 1.2
    assert len(pd.read_csv(out / "calibration.csv")) == 24
    assert (out / "report.html").read_text(encoding="utf-8").count("data:image/png") == 5
    assert arviz.from_netcdf(out / "nuts.nc")["sample_stats"]["diverging"].dims == ("chain", "draw")
    assert "paper's mse" in printed


def test_a_script_with_no_guard_after_other_libraries(run_installed, tmp_path):
    (tmp_path / "script.py").write_text(
        "import matplotlib.pyplot, pyarrow, scipy.special, sklearn.ensemble\n"
        "import bnnstan\n"
        "X, y = bnnstan.data.load_energy()\n"
        "print(bnnstan.BNNRegressor(effort=0.05).fit(X, y).score(X, y), bnnstan.__file__)\n"
    )
    score, place = run_installed(tmp_path, "script.py").split(maxsplit=1)
    assert float(score) > 0.9 and "site packages" in place
