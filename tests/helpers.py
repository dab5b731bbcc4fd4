"""Small tables and quick models that many tests share."""

from pathlib import Path

import numpy as np
import pandas as pd

from bnnstan import BNNRegressor

ROOT = Path(__file__).parents[1]
FIXTURES = ROOT / "tests" / "fixtures"
QUICK = {"hidden": (8,), "effort": 0.1, "chains": 2, "random_state": 0}


def quick(**options):
    return BNNRegressor(**QUICK | options)


def wavy(rows, seed=0):
    """A curve in `a`, a step in `kind`, nothing in `idle`, and noise of sd 0.1."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "a": rng.uniform(-2, 2, rows),
            "idle": rng.normal(size=rows),
            "kind": rng.choice(["u", "v", "w"], rows),
        }
    )
    return X, (10 + np.sin(2 * X["a"]) + 0.5 * (X["kind"] == "v") + 0.1 * rng.normal(size=rows)).rename("y")


def faulty_line(fault=0, **options):
    """A small program whose `fault` switch makes one of its parts wrong."""
    return quick(stan_file=FIXTURES / "line.stan", stan_data={"fault": fault}, **options)
