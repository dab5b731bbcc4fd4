"""Tables of scores, and CSV files in which text stays text."""

import math
import re
from collections.abc import Sequence
from typing import Any

import pandas as pd

from bnnstan.files import PathLike, replacing
from bnnstan.posterior.scores import CLASS_HEADLINE, HEADLINE, LEVELS

_SIGNED_NUMBER = re.compile(r"\s*[-+][$€£¥]?[\d.,' ]*\d\.?([eE][-+]?\d+)?\s?[%$€£¥]?")


def as_text(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    if math.isnan(value):
        return "not available"
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"


def means_and_errors(results: pd.DataFrame, by: str | list[str], scores: Sequence[str]) -> pd.DataFrame:
    """Each score's mean, then its standard error as `<score>_se`."""
    grouped = results.groupby(by, sort=False)[list(scores)]
    return grouped.mean().join(grouped.sem().add_suffix("_se"))


def headline_scores(results: pd.DataFrame) -> list[str]:
    """Those that this kind of outcome has."""
    return [name for name in HEADLINE + CLASS_HEADLINE if name in results and results[name].notna().any()]


def how_to_read(folds: pd.DataFrame) -> str:
    exception = "that coverage_95 should be near 0.95" if "coverage_95" in folds else "for accuracy"
    return f"Lower is better, except {exception}." + " ± is the standard error over folds." * int(
        folds["fold"].max() > 1
    )


def calibration_table(results: pd.DataFrame, by: str) -> pd.DataFrame:
    return pd.DataFrame(
        [
            (name, level / 100, own[f"coverage_{level}"].mean(), own[f"width_{level}"].mean())
            for name, own in results.groupby(by, sort=False)
            for level in LEVELS
        ],
        columns=[by, "level", "coverage", "width"],
    )


def failures(results: pd.DataFrame) -> list[str]:
    """A line for each fit that failed: its labels, then the error."""
    return [
        ", ".join(f"{name} {value}" for name, value in row.drop("error").dropna().items())
        + f" failed. {row['error']}"
        for _, row in results[results["error"].notna()].iterrows()
    ]


def _plus_minus(error: float) -> str:
    return "" if math.isnan(error) else f" ± {as_text(float(f'{error:.2g}'))}"


def with_errors(summary: pd.DataFrame) -> pd.DataFrame:
    """The result of `means_and_errors` as text."""
    scores = [name for name in summary if f"{name}_se" in summary]
    return pd.DataFrame(
        {name: summary[name].map(as_text) + summary[f"{name}_se"].map(_plus_minus) for name in scores}
    )


def _inert(cell: Any) -> Any:
    # A spreadsheet would run it as a formula. A signed number is harmless.
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula and not _SIGNED_NUMBER.fullmatch(cell) else cell


def write_csv(table: pd.DataFrame, path: PathLike) -> None:
    safe = table.apply(lambda column: column if pd.api.types.is_numeric_dtype(column) else column.map(_inert))
    with replacing(path) as scratch:
        safe.rename(columns=_inert).to_csv(scratch, index=False)
