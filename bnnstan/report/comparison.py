"""The tables, figures and page of `bnnstan compare`."""

from functools import partial
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes

from bnnstan.report.page import Section, picture, write_page
from bnnstan.report.tables import (
    calibration_table,
    failures,
    headline_scores,
    how_to_read,
    means_and_errors,
    with_errors,
    write_csv,
)
from bnnstan.studies.recommendation import nll_gaps, recommend

FILES = ("folds.csv", "summary.csv", "calibration.csv", "report.html")


def calibration_curves(calibration: pd.DataFrame, ax: Axes) -> None:
    """From `calibration_table`, a curve for each value of its first column."""
    for name, own in calibration.groupby(calibration.columns[0], sort=False):
        ax.plot(own["level"], own["coverage"], "o-", ms=3, label=name)
    ax.axline((0.5, 0.5), slope=1, color="0.6", ls="--", lw=1)
    ax.set(xlabel="nominal level", ylabel="share of rows covered")
    ax.legend(frameon=False, fontsize="small")


def _score_against_time(summary: pd.DataFrame, score: str, ax: Axes) -> None:
    for name, row in summary.iterrows():
        ax.errorbar(row["cpu_seconds"], row[score], row.fillna(0)[f"{score}_se"], fmt="o", label=name)
    ax.set(xlabel="CPU seconds a fit", ylabel=f"held-out {score}", xscale="log")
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
        score, key = "nll" if "nll" in good else "log_loss", how_to_read(good)
        summary = means_and_errors(good, "model", [*headline_scores(good), "cpu_seconds"])
        gaps = nll_gaps(results).add_prefix(f"{score}_")
        write_csv(summary.join(gaps).reset_index(), summary_file)
        shown = [
            picture("Score against time", "Lower left is best.", partial(_score_against_time, summary, score))
        ]
        if "coverage_95" in good:
            write_csv(calibration := calibration_table(good, "model"), calibration_file)
            note = "Intervals that hold as many rows as they claim lie on the dashes."
            shown.append(picture("Calibration", note, partial(calibration_curves, calibration)))
        sections += [
            Section("Scores", [key], with_errors(summary), exhibits=shown),
            Section("Distance from the best", ["A gap smaller than its 95% margin is within noise."], gaps),
        ]
        printed = [with_errors(summary).to_string(index_names=False), key]
    write_page(page, title, sections)
    return "\n\n".join([*printed, *verdict])
