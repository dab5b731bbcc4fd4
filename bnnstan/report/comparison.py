"""The tables, figures and page of `bnnstan compare`."""

from functools import partial
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes

from bnnstan.posterior.scores import HEADLINE
from bnnstan.report.page import Section, draw, write_page
from bnnstan.report.tables import calibration_table, failures, means_and_errors, with_errors, write_csv
from bnnstan.studies.recommendation import nll_gaps, recommend

FILES = ("folds.csv", "summary.csv", "calibration.csv", "report.html")


def calibration_curves(calibration: pd.DataFrame, ax: Axes) -> None:
    """From `calibration_table`, a curve for each value of its first column."""
    for name, own in calibration.groupby(calibration.columns[0], sort=False):
        ax.plot(own["level"], own["coverage"], "o-", ms=3, label=name)
    ax.axline((0.5, 0.5), slope=1, color="0.6", ls="--", lw=1)
    ax.set(xlabel="nominal level", ylabel="share of rows covered")
    ax.legend(frameon=False, fontsize="small")


def _score_against_time(summary: pd.DataFrame, ax: Axes) -> None:
    for name, row in summary.iterrows():
        ax.errorbar(row["cpu_seconds"], row["nll"], row.fillna(0)["nll_se"], fmt="o", label=name)
    ax.set(xlabel="CPU seconds a fit", ylabel="held-out NLL", xscale="log")
    ax.legend(frameon=False, fontsize="small")


def write_comparison(results: pd.DataFrame, title: str, out: Path) -> str:
    """Write `FILES`, and return the comparison as text."""
    folds_file, summary_file, calibration_file, page = (out / name for name in FILES)
    write_csv(results, folds_file)
    for earlier in (summary_file, calibration_file):
        earlier.unlink(missing_ok=True)
    verdict, good = [recommend(results), *failures(results)], results[results["error"].isna()]
    sections, printed = [Section("Recommendation", verdict)], []
    if len(good):
        summary = means_and_errors(good, "model", [*HEADLINE, "cpu_seconds"])
        gaps, calibration = nll_gaps(results).add_prefix("nll_"), calibration_table(good, "model")
        write_csv(summary.join(gaps).reset_index(), summary_file)
        write_csv(calibration, calibration_file)
        key = "Lower is better, and coverage_95 should be near 0.95. ± is the standard error over folds."
        panels = [
            ("Calibration", partial(calibration_curves, calibration)),
            ("Score against time", partial(_score_against_time, summary)),
        ]
        sections += [
            Section("Scores", [key], with_errors(summary)),
            Section("NLL less the best one's", ["A gap smaller than its 95% margin is within noise."], gaps),
            Section("Calibration and cost", image=draw(panels, height=4)),
        ]
        printed = [with_errors(summary).to_string(index_names=False), key]
    write_page(page, title, sections)
    return "\n\n".join([*printed, *verdict])
