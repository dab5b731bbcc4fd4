"""bnnstan's default beside its peers, with one core for each fit. A stopped run goes on where it was.

docs/benchmarks.md has the commands.
"""

import argparse
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import benchmark_report as report
import contenders
import numpy as np
import pandas as pd
from joblib.externals.loky import ProcessPoolExecutor
from reporting import write_markdown
from suites import designed, families, folder, structures, unseen
from suites.problem import Problem

from bnnstan.execution.cluster import code_digest
from bnnstan.execution.results import ResultStore
from bnnstan.files import digest

LARGE, LARGEST_FOR_PROCESS = 5000, 300
PLAIN = "bnnstan(likelihood='gaussian')"


@dataclass(frozen=True)
class Suite:
    problems: Callable[[argparse.Namespace], list[Problem]]
    rivals: Callable[[Problem], list[str]]
    section: Callable[[pd.DataFrame], list[str]]


def regression_rivals(problem: Problem) -> list[str]:
    return [
        "catboost",
        "catboost_uncertainty",
        *(["catboost_quantiles"] if len(problem.y) < LARGE else []),
        "bart",
        *(["gaussian_process"] if len(problem.y) <= LARGEST_FOR_PROCESS else []),
        "other",
    ]


def tables(options: argparse.Namespace, large: bool) -> list[Problem]:
    if not options.tables:
        sys.exit("The suites real and large need --tables, a folder of CSV files.")
    return [problem for problem in folder.problems(options.tables) if (len(problem.y) >= LARGE) == large]


SUITES = {
    "small": Suite(lambda options: designed.problems(options.seeds or 3), regression_rivals, report.small),
    "real": Suite(lambda options: tables(options, large=False), regression_rivals, report.real),
    "large": Suite(lambda options: tables(options, large=True), regression_rivals, report.large),
    "families": Suite(
        lambda options: families.problems(options.seeds or 1),
        lambda problem: ["true_family", *([PLAIN] if problem.name == "gaussian" else [])],
        report.families,
    ),
    "structures": Suite(
        lambda options: structures.problems(options.seeds or 1), lambda _: [], report.structures
    ),
    "unseen": Suite(lambda _: unseen.problems(unseen.REGRESSION), regression_rivals, report.unseen),
    "classes": Suite(
        lambda _: unseen.problems(unseen.CLASSIFICATION), lambda _: ["catboost", "logistic"], report.classes
    ),
}


def score(problem: Problem, prediction: contenders.Prediction) -> dict[str, float]:
    scores = {"cpu_seconds": prediction["cpu_seconds"]}
    y = problem.y_test.to_numpy()
    if "mean" in prediction:
        scores["rmse"] = np.sqrt(np.mean((prediction["mean"] - y) ** 2))
        scores["total"] = np.sum(prediction["mean"]) / y.sum()
    if "quantiles" in prediction:
        errors = y[:, None] - prediction["quantiles"]
        lower, upper = prediction["bounds"].T
        scores["crps"] = 2 * np.mean(errors * (contenders.LEVELS - (errors < 0)))
        scores["coverage"] = np.mean((lower <= y) & (y <= upper))
        scores["width"] = np.mean(upper - lower)
        scores["impossible"] = np.mean((lower < problem.support[0]) | (upper > problem.support[1]))
    if "log_density" in prediction:
        scores["nll"] = -np.mean(prediction["log_density"])
    if "pit" in prediction:
        shares = np.mean(prediction["pit"][:, None] <= contenders.LEVELS, axis=0)
        scores["quantile_error"] = np.abs(shares - contenders.LEVELS).max()
    if "brier" in prediction:
        scores["brier"] = np.mean(prediction["brier"])
    if "slope" in prediction:
        scores["slope"], scores["slope_sd"] = prediction["slope"]
    return scores


def jobs(options: argparse.Namespace) -> list[tuple[str, Problem, str]]:
    found = []
    for name in options.suites:
        for problem in SUITES[name].problems(options):
            if problem.name in (options.only or [problem.name]):
                rivals = [each for each in SUITES[name].rivals(problem) if each != "other" or options.other]
                methods = [*(each for each in rivals if options.ours or each != PLAIN), *options.ours]
                found += [(name, problem, method) for method in methods]
    return found


def run(options: argparse.Namespace) -> pd.DataFrame:
    code, store = code_digest(), ResultStore(options.runs / "benchmark")

    @cache
    def workers(checkout: Path | None) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(options.jobs, initializer=contenders.start_worker, initargs=[checkout])

    def result(suite: str, problem: Problem, method: str) -> dict[str, object]:
        checkout = options.other.resolve() if method == "other" else None
        is_ours = method.startswith("bnnstan")
        cells = [part.to_csv() for part in (problem.X, problem.y, problem.X_test, problem.y_test)]
        key = digest(
            method, code if is_ours else str(checkout), repr([problem.seed, problem.options]), *cells
        )
        labels = {"suite": suite, "problem": problem.name, "seed": problem.seed, "rows": len(problem.y)}
        labels["method"] = options.other_name if checkout else method
        if not store.get(key):
            if options.kept_rivals and not is_ours:
                return labels
            try:
                prediction = workers(checkout).submit(contenders.predict, method, problem).result()
            except Exception as error:
                print(f"{problem.name}, {method} failed: {error!r}", file=sys.stderr, flush=True)
                return labels | {"error": str(error).strip().partition("\n")[0] or repr(error)}
            store.put(key, score(problem, prediction))
        scores = store.get(key)[0]
        brief = ", ".join(f"{name} {value:.4g}" for name, value in scores.items())
        print(f"{problem.name}, {labels['method']}: {brief}", file=sys.stderr, flush=True)
        return labels | scores

    with ThreadPoolExecutor(options.jobs) as pool:
        results = pd.DataFrame(pool.map(lambda job: result(*job), jobs(options)))
    return results.reindex(columns=[*results.columns[:5], *report.SCORES, "error"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", choices=SUITES)
    parser.add_argument("--tables", type=Path, help="a folder of CSV files, each with the target last")
    parser.add_argument("--only", nargs="+", metavar="PROBLEM")
    parser.add_argument("--seeds", type=int, help="how many times to draw each simulated problem")
    parser.add_argument(
        "--ours",
        nargs="*",
        default=["bnnstan"],
        help="such as bnnstan 'bnnstan(effort=2)'; none for the peers alone",
    )
    parser.add_argument("--other", type=Path, help="another checkout of bnnstan to compare with")
    parser.add_argument("--other-name", default="bnnstan 0.2")
    parser.add_argument("--kept-rivals", action="store_true", help="fit no peer; use those already kept")
    parser.add_argument("--jobs", type=int, default=1, help="fits at once")
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="where finished fits are kept")
    parser.add_argument(
        "--out", type=Path, default=Path("reports/benchmark"), help="prefix of the report's files"
    )
    options = parser.parse_args()
    results = run(options)
    results.dropna(axis=1, how="all").to_csv(
        options.out.with_suffix(".csv"), index=False, float_format="%.5g"
    )
    parts = [report.INTRODUCTION]
    for name, own in results.dropna(subset="cpu_seconds").groupby("suite", sort=False):
        parts += SUITES[name].section(own)
    failed = [
        f"- {row.problem}, {row.method}: {row.error}" for row in results.dropna(subset="error").itertuples()
    ]
    write_markdown(
        options.out.with_suffix(".md"),
        "Benchmark",
        [*parts, *(["## Failed fits", "\n".join(failed)] * bool(failed))],
    )
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
