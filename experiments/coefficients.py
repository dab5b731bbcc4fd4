"""How often the linear term's 95% intervals cover the truth, beside a nonlinear nuisance term."""

import argparse
from functools import partial

import numpy as np
import pandas as pd
from reporting import kept, markdown, write_markdown

from bnnstan import BNNRegressor
from bnnstan.execution.cluster import on_processes
from bnnstan.execution.threads import thread_count

TRUTH = pd.Series({"confounded": 1.5, "independent": -0.02})


def simulate(seed, rows=200):
    """`confounded` follows z1, on which the nuisance depends too. `independent` is in large units."""
    rng = np.random.default_rng(seed)
    z = rng.uniform(-2, 2, (rows, 2))
    x = np.c_[0.6 * z[:, 0] + rng.normal(size=rows), 30 * rng.normal(size=rows)]
    y = x @ TRUTH + 2 * np.sin(1.5 * z[:, 0]) + 0.5 * z[:, 1] ** 2 + 0.5 * rng.normal(size=rows)
    return pd.DataFrame(np.c_[x, z], columns=[*TRUTH.index, "z1", "z2"]), y


def estimate(method, seed):
    model = BNNRegressor(method, linear=list(TRUTH.index), chains=2, random_state=seed, n_jobs=1)
    table = model.fit(*simulate(seed)).coefficients()
    covers = (table["lower"] <= TRUTH) & (table["upper"] >= TRUTH)
    figures = table[["sd", "r_hat", "ess"]].assign(method=method, error=table["mean"] - TRUTH, covers=covers)
    return figures.reset_index().to_dict("records")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", default="mclmc:200", help="METHOD:DATA_SETS, comma-separated")
    entries = [entry.split(":") for entry in parser.parse_args().sets.split(",")]
    jobs = [(method, seed) for method, count in entries for seed in range(int(count))]
    results = dict(
        on_processes(lambda job: kept("coefficients", job, partial(estimate, *job)), jobs, thread_count(-1))
    )
    table = pd.DataFrame([row for number in sorted(results) for row in results[number]])
    summary = table.groupby(["method", "term"], sort=False).agg(
        data_sets=("covers", "size"),
        coverage_95=("covers", "mean"),
        bias=("error", "mean"),
        sd_of_error=("error", "std"),
        reported_sd=("sd", "mean"),
        r_hat=("r_hat", "median"),
        ess=("ess", "median"),
    )
    note = (
        "Each data set has 200 rows: y = 1.5 confounded − 0.02 independent + 2 sin(1.5 z1) + 0.5 z2² + "
        "N(0, 0.5²), with confounded = 0.6 z1 + N(0, 1). Each fit has 2 chains, and otherwise the defaults."
    )
    write_markdown("reports/coefficients.md", "Intervals for linear coefficients", [note, markdown(summary)])


if __name__ == "__main__":
    main()
