"""Every method, with its defaults, on the first standard splits of three UCI sets."""

import argparse
import logging
import re
import sys
from functools import partial
from pathlib import Path

import pandas as pd
from peers import load_table, standard_split
from reporting import markdown

from bnnstan import BNNRegressor
from bnnstan.model.choices import METHODS
from bnnstan.report.tables import failures, write_csv
from bnnstan.studies.runner import Job, run_jobs
from bnnstan.studies.split import Split

RESULTS, PAGE = Path("reports/methods.csv"), Path("docs/which-method.md")
# At their default effort these two would take longer than all the others together.
FITS = {name: {"method": name} for name in METHODS if name not in ("nuts", "hmc")} | {
    f"{name}, effort 0.3": {"method": name, "effort": 0.3} for name in ("nuts", "hmc")
}


def split(name, number, data_dir):
    X, y, X_test, y_test = standard_split(*load_table(name, data_dir), number)
    return Split(pd.DataFrame(X), pd.Series(y), pd.DataFrame(X_test), pd.Series(y_test))


def write_table(results):
    """In place of the page's one table."""
    means = results.groupby(["method", "data"], sort=False).mean()
    nll, rmse = (means[score].unstack(sort=False) for score in ("nll", "rmse"))
    overall = means.groupby("method", sort=False).mean()
    cells = nll.add_prefix("NLL, ").assign(
        **{"RMSE / mclmc's": (rmse / rmse.loc["mclmc"]).mean(axis=1), "coverage": overall["coverage_95"]}
    )
    cells = cells.map("{:.2f}".format).assign(**{"CPU seconds": overall["cpu_seconds"].map("{:.0f}".format)})
    table = re.sub(r"-(?=\d)", "−", markdown(cells))
    PAGE.write_text(re.sub(r"(?m)(^\|.*\n)+", table + "\n", PAGE.read_text("utf-8")), "utf-8")
    print(table)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", default="energy,concrete,yacht")
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--only", nargs="+", choices=FITS, help="rerun these, and keep the others' results")
    parser.add_argument("--data-dir", type=Path, help="folder of NAME.csv files, target last")
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    jobs = [
        Job(
            {"data": name, "method": label, "split": number},
            BNNRegressor(random_state=number, **fit),
            partial(split, name, number, options.data_dir),
        )
        for label, fit in FITS.items()
        if label in (options.only or FITS)
        for name in options.sets.split(",")
        for number in range(options.splits)
    ]
    results = run_jobs(jobs, Path("runs/methods"))
    scores = ["rmse", "nll", "coverage_95", "cpu_seconds"]
    failed, results = failures(results), results[["data", "method", "split", *scores]]
    if options.only:
        results = pd.concat([pd.read_csv(RESULTS).query("method not in @options.only"), results])
    results = results.sort_values("method", key=lambda names: names.map(list(FITS).index), kind="stable")
    write_csv(results, RESULTS)
    write_table(results)
    if failed:
        sys.exit("\n".join(failed))


if __name__ == "__main__":
    main()
