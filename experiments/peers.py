"""bnnstan's default against bde, NumPyro's NUTS and NGBoost on the standard UCI splits.

Each fit is saved as it finishes, so a stopped run goes on where it was. docs/benchmarks.md has the commands.
"""

import argparse
import hashlib
import json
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
from bnnstan.files import STAN_FOLDER, replacing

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
    mean, log_density, pit = predictive.mean, predictive.logpdf(y_test), predictive.cdf(y_test)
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


def fingerprint(method, X, y):
    """Changes with the data and the code, so that a stale result is never reused."""
    if method.startswith("bnnstan"):
        files = [*Path(bnnstan.__file__).parent.rglob("*.py"), *STAN_FOLDER.rglob("*.stan")]
    else:
        files = [HERE / "peer_worker.py"]
    parts = [X.tobytes(), y.tobytes(), *(path.read_bytes() for path in sorted(files))]
    return hashlib.sha256(b"".join(parts)).hexdigest()[:12]


def result(options, name, number, method):
    X, y, X_test, y_test = standard_split(*load_table(name, options.data_dir), number)
    saved = options.work / f"{name}-{number}-{method}-{fingerprint(method, X, y)}.json"
    if not saved.exists():
        if method.startswith("bnnstan"):
            effort = float(method.partition("@")[2] or 1)
            mean, log_density, pit, seconds = run_bnnstan(X, y, X_test, y_test, number, effort)
        else:
            mean, log_density, pit, seconds = run_peer(method, options.peer_python, X, y, X_test, y_test)
        scores = {
            "rmse": np.sqrt(np.mean((mean - y_test) ** 2)),
            "nll": -log_density.mean(),
            "coverage_95": np.mean(np.abs(pit - 0.5) <= 0.475),
            "seconds": seconds,
        }
        with replacing(saved) as scratch:
            scratch.write_text(json.dumps({"data": name, "split": number, "method": method, **scores}))
    print(saved.read_text(), flush=True)
    return json.loads(saved.read_text())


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
    options.work.mkdir(parents=True, exist_ok=True)
    results = pd.DataFrame([result(options, *job) for job in jobs(options)])

    write_report(results, options.out)


if __name__ == "__main__":
    main()
