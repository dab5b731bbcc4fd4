"""Time and memory as tables grow, through Python and the command line. Each result is kept as it finishes."""

import argparse
import os
import resource
import subprocess
import sys
import time
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from peers import load_table, standard_split
from reporting import kept, markdown, write_markdown

import bnnstan

WORK = Path("runs/scale")


def friedman(rows, columns=10, seed=0):
    """Friedman's (1991) first function, with noise that grows with the first input."""
    rng = np.random.default_rng(seed)
    X = rng.random((rows, columns))
    y = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3] + 5 * X[:, 4]
    return X, y + (0.5 + X[:, 0]) * rng.normal(size=rows)


def as_csv(rows, seed=0):
    path = WORK / f"{rows}-{seed}.csv"
    if not path.exists():
        X, y = friedman(rows, seed=seed)
        pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(path, index=False, float_format="%.6f")
    return path


def timed(action):
    started = time.perf_counter()
    return action(), time.perf_counter() - started


def command(*arguments):
    started = time.perf_counter()
    child = subprocess.Popen(
        [sys.executable, "-m", "bnnstan", *map(str, arguments)], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    return {"seconds": time.perf_counter() - started, "GB": usage.ru_maxrss / 1e6}


def own_memory():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def held_out(model, X, y):
    predictive = model.predict_distribution(X)
    return {
        "rmse": np.sqrt(np.mean((predictive.mean - y) ** 2)),
        "nll": -predictive.logpdf(y).mean(),
        "coverage_95": np.mean(np.abs(predictive.cdf(y) - 0.5) <= 0.475),
    }


def fit_in_python(X, y, X_test, y_test, **options):
    model, seconds = timed(partial(bnnstan.BNNRegressor(random_state=0, **options).compile().fit, X, y))
    return {"seconds": seconds, "GB": own_memory(), **held_out(model, X_test, y_test)}


def python_fit(rows, columns=10, **options):
    return fit_in_python(*friedman(rows, columns), *friedman(10_000, columns, seed=1), **options)


def command_fit(rows):
    cost = command("fit", as_csv(rows), "--target", "y", "--seed", 0, "--out", WORK / f"{rows}.nc")
    return cost | held_out(bnnstan.load(WORK / f"{rows}.nc"), *friedman(10_000, seed=1))


def python_predict(rows):
    model, X = bnnstan.load(WORK / "100000.nc"), friedman(rows, seed=1)[0]
    return {"seconds": timed(lambda: model.predict_distribution(X).to_frame())[1], "GB": own_memory()}


def command_predict(rows):
    return command("predict", WORK / "100000.nc", as_csv(rows, seed=1), "--out", WORK / "predictions.csv")


def one_chain(threads, **options):
    model = bnnstan.BNNRegressor(
        chains=1, n_jobs=threads, hidden=(20, 20), random_state=0, **options
    ).compile()
    seconds = timed(partial(model.fit, *friedman(50_000)))[1]
    return {"seconds": seconds, "last log density": repr(float(model.fit_.stats["lp"][0, -1]))}


def protein(data_dir, **options):
    return fit_in_python(*standard_split(*load_table("protein", data_dir), 0), **options)


def jobs(data_dir):
    for rows in (1000, 10_000, 100_000, 1_000_000):
        yield "Default fit", f"{rows:,} rows, command line", partial(command_fit, rows)
        yield "Default fit", f"{rows:,} rows, Python", partial(python_fit, rows)
    for rows in (1, 100_000):
        yield "Prediction", f"{rows:,} rows, Python", partial(python_predict, rows)
        yield "Prediction", f"{rows:,} rows, command line", partial(command_predict, rows)
    short = {
        "mclmc": {"minibatch": False, "effort": 0.01, "warmup": 500},
        "nuts": {"effort": 0.1, "warmup": 20, "draws": 20, "max_depth": 4},
    }
    for method, options in short.items():
        for threads in (1, 2):
            name = f"{method}, {threads} thread(s)"
            yield (
                "One short chain on 50,000 rows",
                name,
                partial(one_chain, threads, method=method, **options),
            )
    yield "Wide and deep", "1,000 rows, 500 columns, effort 0.3", partial(python_fit, 1000, 500, effort=0.3)
    yield (
        "Wide and deep",
        "1,000 rows, 100-100-100, effort 0.1",
        partial(python_fit, 1000, hidden=(100,) * 3, effort=0.1),
    )
    if data_dir:
        for minibatch in (True, False):
            yield (
                "Protein, split 0",
                f"minibatch={minibatch}",
                partial(protein, data_dir, minibatch=minibatch),
            )


def in_own_process(job):
    """So that its peak memory is its own."""
    with get_context("spawn").Pool(1) as pool:
        return pool.apply(job)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, help="a folder with protein.csv, target last")
    WORK.mkdir(parents=True, exist_ok=True)
    tables = {}
    for heading, name, job in jobs(parser.parse_args().data_dir):
        result = kept("scale", [heading, name], partial(in_own_process, job))
        print(heading, name, result, flush=True)
        tables.setdefault(heading, {})[name] = result
    parts = [
        "Simulated tables have 10 columns (Friedman's first function, changing noise) and are scored on "
        "10,000 new rows. Command-line times include start-up, reading the file, diagnostics and saving."
    ]
    for heading, rows in tables.items():
        parts += [f"## {heading}", markdown(pd.DataFrame.from_dict(rows, orient="index").rename_axis("case"))]
    write_markdown("reports/scale.md", "Large tables", parts)


if __name__ == "__main__":
    main()
