"""bnnstan's default against bde, NumPyro's NUTS and NGBoost on the standard UCI splits.

Each fit is saved as it finishes, so a stopped run goes on where it was. docs/benchmarks.md has the commands.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from peer_report import write_report
from scipy import special, stats

import bnnstan
from bnnstan.execution.cluster import code_digest
from bnnstan.execution.results import ResultStore
from bnnstan.files import digest

HERE = Path(__file__).parent
UCI_IDS = {"energy": 242, "concrete": 165, "power": 294}


def load_table(name, data_dir):
    if data_dir:
        table = pd.read_csv(data_dir / f"{name}.csv").to_numpy(dtype=float)
        return table[:, :-1], table[:, -1]
    if name not in UCI_IDS:
        sys.exit(
            f"Give --data-dir with {name}.csv in it. Without it, only {', '.join(UCI_IDS)} can be fetched."
        )
    X, y = bnnstan.data.load_uci(UCI_IDS[name])
    return X.to_numpy(dtype=float), y.to_numpy(dtype=float)


def standard_split(X, y, number):
    """The 90/10 splits of Hernández-Lobato and Adams (2015)."""
    state = np.random.RandomState(1)
    order = [state.permutation(len(y)) for _ in range(number + 1)][-1]
    train, test = np.split(order, [round(0.9 * len(y))])
    return X[train], y[train], X[test], y[test]


def run_bnnstan(X, y, X_test, y_test, seed, effort):
    # Loads the libraries and compiles, as the peers' imports are not timed either.
    bnnstan.BNNRegressor(effort=0.01).fit(X[:50], y[:50])
    started = time.perf_counter()
    predictive = bnnstan.BNNRegressor(effort=effort, random_state=seed).fit(X, y).predict_distribution(X_test)
    mean, log_density, pit = predictive.mean, predictive.logpdf(y_test), predictive.pit(y_test)
    return mean, log_density, pit, time.perf_counter() - started


def run_peer(method, python, X, y, X_test, y_test):
    with tempfile.TemporaryDirectory() as scratch:
        split, out = Path(scratch, "split.npz"), Path(scratch, "out.npz")
        np.savez(split, X=X, y=y, X_test=X_test)
        done = subprocess.run([python, HERE / "peer_worker.py", method, split, out], capture_output=True)
        if done.returncode:
            sys.exit(f"{method} failed:\n{done.stderr.decode()[-2000:]}")
        location, scale, seconds = dict(np.load(out)).values()
    normal = stats.norm(location, scale)
    log_density = special.logsumexp(normal.logpdf(y_test), axis=0) - np.log(len(location))
    return location.mean(0), log_density, normal.cdf(y_test).mean(0), float(seconds)


def measure(options, split, number, method):
    if method.startswith("bnnstan"):
        mean, log_density, pit, seconds = run_bnnstan(*split, number, float(method.partition("@")[2] or 1))
    else:
        mean, log_density, pit, seconds = run_peer(method, options.peer_python, *split)
    return {
        "rmse": np.sqrt(np.mean((mean - split[-1]) ** 2)),
        "nll": -log_density.mean(),
        "coverage_95": np.mean(np.abs(pit - 0.5) <= 0.475),
        "seconds": seconds,
    }


def result(options, name, number, method):
    split = standard_split(*load_table(name, options.data_dir), number)
    code = code_digest() if method.startswith("bnnstan") else (HERE / "peer_worker.py").read_text()
    store, key = ResultStore(options.work), digest(method, code, *(str(part.tolist()) for part in split))
    if not store.get(key):
        store.put(key, measure(options, split, number, method))
    scores = store.get(key)[0]
    print(name, number, method, scores, flush=True)
    return {"data": name, "split": number, "method": method, **scores}


def jobs(options):
    for entry in options.sets.split(","):
        name, splits = entry.split(":")
        for number in range(int(splits)):
            for method in options.methods.split(","):
                # NUTS takes minutes a split, so it runs on one.
                if method != "numpyro" or (name, number) == ("energy", 0):
                    yield name, number, method


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", default="energy:3,concrete:3,yacht:3", help="NAME:SPLITS, comma-separated")
    parser.add_argument("--methods", default="bnnstan,bde,ngboost,numpyro", help="bnnstan@3 is effort=3")
    parser.add_argument("--data-dir", type=Path, help="folder of NAME.csv files, target last")
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has the peers")
    parser.add_argument("--work", type=Path, default=Path("runs/peers"), help="where finished fits are kept")
    parser.add_argument(
        "--out", type=Path, default=Path("reports/peers"), help="prefix of the report's files"
    )
    options = parser.parse_args()
    results = pd.DataFrame([result(options, *job) for job in jobs(options)])

    write_report(results, options.out)


if __name__ == "__main__":
    main()
