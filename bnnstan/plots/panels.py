"""Plots of held-out rows and of a verdict's curves. `bnnstan.plots` and the report both draw these."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import stats

from bnnstan.plots import style
from bnnstan.plots.style import GUIDE, MISSED, MODEL, OBSERVED
from bnnstan.posterior.held_out import HeldOut

_MOST_POINTS = 2000


def scatter(ax: Axes, x: np.ndarray, y: np.ndarray, censoring: np.ndarray, colour: np.ndarray | str) -> None:
    """A censored row is a triangle that points to where its true value lies."""
    colours = np.broadcast_to(colour, len(x))
    for side, marker in ((0, "o"), (1, "^"), (-1, "v")):
        if len(own := np.flatnonzero(censoring[:_MOST_POINTS] == side)):
            ax.scatter(x[own], y[own], 22 if side else 12, colours[own], marker=marker, alpha=0.55, lw=0)


def _chance_band(ax: Axes, shares: np.ndarray, rows: float) -> None:
    count = max(1, round(rows))
    low, high = np.array(stats.binom.interval(0.95, count, shares)) / count
    ax.fill_between(shares, low, high, color=GUIDE, alpha=0.3, lw=0, label="range due to chance")


def coverage(curve: Sequence[Sequence[float]], ax: Axes | None = None) -> Axes:
    levels, covered, rows = np.transpose(curve)
    ax = style.axes(ax, "level of the interval", "share of rows that it held")
    _chance_band(ax, levels, rows[0])
    ax.plot(levels, covered, "o-", color=MODEL, ms=3)
    style.as_shares(ax.xaxis, ax.yaxis)
    ax.legend(frameon=False)
    return ax


def reliability(curves: Mapping[str, Sequence[Sequence[float]]], ax: Axes | None = None) -> Axes:
    ax = style.axes(ax, "predicted probability", "share that came true")
    _chance_band(ax, np.linspace(0.001, 0.999, 40), np.vstack(list(curves.values()))[:, 2].mean())
    lines = [ax.plot(*np.transpose(curve)[:2], "o-", ms=4)[0] for curve in curves.values()]
    style.as_shares(ax.xaxis, ax.yaxis)
    legend(ax, lines, list(curves))
    return ax


def legend(ax: Axes, lines: list, names: list[str]) -> None:
    """Of users' names, unless they are too many to tell apart by colour."""
    if len(lines) <= 10:
        for text in ax.legend(
            lines, list(map(style.shortened, names)), frameon=False, fontsize="small"
        ).get_texts():
            text.set(**style.text_style(names))


def agreement(rows: HeldOut, ax: Axes | None = None) -> Axes:
    """Observed against predicted. A row outside its 95% interval is red."""
    assert rows.below is not None and rows.up_to is not None
    ax = style.axes(ax, "predicted", "observed")
    is_missed = (rows.up_to < 0.025) | (rows.below > 0.975)
    scatter(ax, rows.prediction, rows.y, rows.censoring, np.where(is_missed, MISSED, MODEL))
    style.unskewed(ax, "xy", np.r_[rows.y, rows.prediction])
    ends = [rows.prediction.min(), rows.prediction.max()]
    ax.plot(ends, ends, color=OBSERVED, lw=1)
    return ax


def residuals(rows: HeldOut, ax: Axes | None = None, name: str = "") -> Axes:
    """A discrete or censored row gets a random place in its range (Dunn and Smyth 1996)."""
    assert rows.below is not None and rows.up_to is not None
    ax = style.axes(ax, f"predicted {name}".strip(), "quantile residual")
    places = rows.below + np.random.default_rng(0).random(len(rows.y)) * (rows.up_to - rows.below)
    scatter(ax, rows.prediction, stats.norm.ppf(places.clip(1e-6, 1 - 1e-6)), rows.censoring, MODEL)
    style.unskewed(ax, "x", rows.prediction)
    for height in (-1.96, 0, 1.96):
        ax.axhline(height, color=GUIDE, lw=1, ls="--" if height else "-")
    return ax


def forecast(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """By moment: `observed`, and for those held out `mean` and perhaps `lower` and `upper`."""
    ax, table = style.axes(ax, "", ""), table.tail(max(200, 3 * table["mean"].count()))
    ax.plot(table.index, table["observed"], color=OBSERVED, lw=0.9, label="observed")
    ax.plot(table.index, table["mean"], color=MODEL, label="forecast")
    if "lower" in table:
        ax.fill_between(table.index, table["lower"], table["upper"], color=MODEL, alpha=0.25, lw=0)
        shown = table[["observed", "mean"]].to_numpy()
        ax.set_ylim(style.limits_around(shown[~np.isnan(shown)], table[["lower", "upper"]].to_numpy()))
    style.as_dates(ax.xaxis)
    ax.legend(frameon=False)
    return ax


def bars(table: pd.DataFrame, ax: Axes, colours: Sequence[str] | str = MODEL) -> None:
    places, names = np.arange(len(table)), list(map(style.shortened, table.index))
    ax.hlines(places, table["lower"], table["upper"], colors=colours)
    ax.scatter(table["mean"], places, 25, colours)
    ax.set_yticks(places, names, **style.text_style(names), fontsize=10 if len(table) <= 16 else 7)
    ax.set_ylim(len(table) - 0.5, -0.5)


def curves(table: pd.DataFrame, ax: Axes) -> None:
    """From `effect`, for a number or a date: one band, or one for each class."""
    has_classes = table.index.nlevels > 1
    parts = (
        {str(name): own.droplevel(0) for name, own in table.groupby(level=0, sort=False)}
        if has_classes
        else {"": table}
    )
    lines = []
    for own in parts.values():
        lines += ax.plot(
            own.index, own["mean"], color=None if has_classes else MODEL, marker="o" * (len(own) < 8)
        )
        ax.fill_between(own.index, own["lower"], own["upper"], color=lines[-1].get_color(), alpha=0.25, lw=0)
    ax.set_ylim(style.limits_around(table["mean"].to_numpy(), table[["lower", "upper"]].to_numpy()))
    if isinstance(own.index, pd.DatetimeIndex):
        style.as_dates(ax.xaxis)
    elif len(own) < 8:
        ax.set_xticks(own.index)
    if has_classes:
        legend(ax, lines, list(parts))


def has_levels(table: pd.DataFrame) -> bool:
    return pd.api.types.is_string_dtype(table.index.get_level_values(-1))


def extremes(table: pd.DataFrame, most: int) -> tuple[pd.DataFrame, str]:
    """The levels from the highest down, and a line on those that there is no room for."""
    table = table.sort_values("mean", ascending=False)
    if len(table) <= most:
        return table, ""
    half = most // 2
    left_out = f"The ends of {len(table):,} levels; the middle {len(table) - 2 * half:,} are not shown."
    return pd.concat([table.head(half), table.tail(half)]), left_out
