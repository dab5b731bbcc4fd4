import shutil

import pytest
from helpers import FIXTURES, wavy

STUDY = """
title = "Mine"
file = "my data.csv"
target = "y"
methods = ["mclmc", "mle"]
[model]
stan_file = "line.stan"
stan_data = { fault = 0 }
effort = 0.02
chains = 2
"""


@pytest.fixture
def study(tmp_path):
    """A user's study file, with a table and a Stan program beside it."""
    X, y = wavy(60)
    X.join(y).to_csv(tmp_path / "my data.csv", index=False, sep=";", decimal=",")
    shutil.copy(FIXTURES / "line.stan", tmp_path)
    (path := tmp_path / "mine.toml").write_text(STUDY)
    return path
