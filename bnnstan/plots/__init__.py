"""Plots of predictions and effects. Each draws on `ax`, or on a new figure, and returns the axes.

Those that take `censored` take the column of that name: true or "right", "left", and false or "none".
"""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bnnstan.errors import InputError
from bnnstan.model.target import as_values, read_censoring
from bnnstan.plots import panels, style
from bnnstan.plots.style import GUIDE, MISSED, MODEL, OBSERVED
from bnnstan.posterior import checks
from bnnstan.posterior.held_out import HeldOut, from_predictive

__all__ = [
    "calibration",
    "effect",
    "group_effects",
    "importance",
    "intervals",
    "predicted_vs_observed",
    "predictive_check",
    "reliability",
    "residuals",
    "trace",
]

_MOST_BARS, _SIMULATED = 30, 30
_OBJECTIVES = {"elbo": "ELBO", "lp": "log density", "log_likelihood": "log likelihood"}


def _observed(predictive: Any, y: Any, censored: Any, of_classes: bool = False) -> tuple[HeldOut, str]:
    if (predictive.outcome.kind == "class") != of_classes:
        raise InputError("Classes are plotted by reliability, and numbers by the other plots.")
    values = as_values(y, len(predictive), predictive.outcome.labels)
    censoring = None if censored is None else read_censoring(pd.Series(censored))
    if censoring is not None and len(censoring) != len(values):
        raise InputError(f"There are {len(values)} rows, but {len(censoring)} values of censored.")
    return from_predictive(predictive, values, censoring=censoring), style.shortened(predictive.outcome.name)


def intervals(
    predictive: Any, y: Any, level: float = 0.95, ax: Axes | None = None, *, censored: Any = None
) -> Axes:
    """Each row's interval and observation, less its predicted mean, so that narrow intervals still show."""
    rows, name = _observed(predictive, y, censored)
    ax = style.axes(ax, "rows, in order of their prediction", f"{name} − predicted mean")
    order, places = np.argsort(rows.prediction), np.arange(len(rows.y))
    lower, upper, errors = ((each - rows.prediction)[order] for each in (*predictive.interval(level), rows.y))
    sides = rows.censoring[order]
    ax.fill_between(
        places, lower, upper, color=MODEL, alpha=0.3, lw=0, step="mid", label=f"{level:.0%} interval"
    )
    is_missed = ((errors < lower) & (sides <= 0)) | ((errors > upper) & (sides >= 0))
    panels.scatter(ax, places, errors, sides, np.where(is_missed, MISSED, OBSERVED))
    ax.set_ylim(style.limits_around(errors, np.r_[lower, upper]))
    ax.legend(frameon=False)
    return ax


def predicted_vs_observed(
    predictive: Any, y: Any, level: float = 0.95, ax: Axes | None = None, *, censored: Any = None
) -> Axes:
    """Each row's predicted mean and interval against its observation. Censored rows are arrowheads."""
    rows, name = _observed(predictive, y, censored)
    ax = style.axes(ax, f"observed {name}", f"predicted, with {level:.0%} interval")
    ax.vlines(rows.y, *(bounds := np.array(predictive.interval(level))), color=MODEL, alpha=0.3, lw=1)
    for side, marker in ((0, "o"), (1, ">"), (-1, "<")):
        own = rows.censoring == side
        ax.scatter(rows.y[own], rows.prediction[own], 20 if side else 7, MODEL, marker=marker)
    if not style.unskewed(ax, "xy", rows.y):
        ax.set_ylim(style.limits_around(rows.prediction, bounds))
    ax.plot(*2 * [[rows.y.min(), rows.y.max()]], color=GUIDE, lw=1)
    return ax


def calibration(predictive: Any, y: Any, ax: Axes | None = None, *, censored: Any = None) -> Axes:
    """Coverage against the nominal level. A calibrated model is in the band 95% of the time at each level."""
    return panels.coverage(checks.curves(_observed(predictive, y, censored)[0])["coverage"], ax)


def reliability(predictive: Any, y: Any, ax: Axes | None = None) -> Axes:
    """For a classifier: how often each class came true, against the probability that it was given."""
    rows = _observed(predictive, y, None, of_classes=True)[0]
    return panels.reliability(checks.curves(rows, predictive.outcome.labels), ax)


def _share_above(values: np.ndarray, is_censored: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Kaplan and Meier's estimate."""
    order = np.lexsort((is_censored, values))
    return values[order], np.cumprod(1 - ~is_censored[order] / np.arange(len(values), 0, -1))


def _survival_check(ax: Axes, rows: HeldOut, simulated: np.ndarray) -> None:
    if rows.censoring.min() < 0 < rows.censoring.max():
        raise InputError("Rows censored on both sides have no such check. Use calibration or residuals.")
    side = -1 if rows.censoring.min() < 0 else 1
    for number, each in enumerate(simulated):
        values, share = _share_above(side * each, np.zeros(len(each), bool))
        ax.step(
            side * values, share, where="post", color=MODEL, alpha=0.25, label=None if number else "simulated"
        )
    values, share = _share_above(side * rows.y, rows.censoring != 0)
    ax.step(side * values, share, where="post", color=OBSERVED, label="observed (Kaplan–Meier)")
    ax.set(xlim=(rows.y.min(), rows.y.max()), ylabel=f"share of rows {'above' if side > 0 else 'below'}")


def _edges(values: np.ndarray, outcome: Any, is_skewed: bool) -> np.ndarray:
    if outcome.levels:
        cuts = np.convolve(levels := np.array(outcome.levels), [0.5, 0.5], "valid")
        return np.r_[2 * levels[0] - cuts[0], cuts, 2 * levels[-1] - cuts[-1]]
    low, high = np.quantile(values, [0.002, 0.998], method="nearest")
    count = min(30, 5 + len(values) // 20)
    if outcome.is_discrete:
        step = max(1, np.ceil((high - low) / count))
        return np.arange(low - 0.5, high + step, step)
    if is_skewed and low >= 0:
        return np.r_[low, np.geomspace(np.quantile(values[values > low], 0.01), high, count)]
    return np.histogram_bin_edges([low, high], count)


def predictive_check(predictive: Any, y: Any, ax: Axes | None = None, *, censored: Any = None) -> Axes:
    """The histogram of y, or its survival curve if censored, beside data simulated from the model."""
    rows, name = _observed(predictive, y, censored)
    ax, simulated = style.axes(ax, name, "rows"), predictive.sample(_SIMULATED, random_state=0)
    if rows.censoring.any():
        _survival_check(ax, rows, simulated)
    else:
        is_skewed = (
            not predictive.outcome.is_discrete and rows.y.min() >= 0 and style.unskewed(ax, "x", rows.y)
        )
        edges = _edges(np.r_[rows.y, simulated[0]], predictive.outcome, is_skewed)
        for number, each in enumerate(simulated):
            label = None if number else "simulated"
            ax.stairs(np.histogram(each, edges)[0], edges, color=MODEL, alpha=0.25, label=label)
        ax.stairs(np.histogram(rows.y, edges)[0], edges, color=OBSERVED, lw=1.5, label="observed")
    ax.legend(frameon=False)
    return ax


def residuals(predictive: Any, y: Any, ax: Axes | None = None, *, censored: Any = None) -> Axes:
    """Quantile residuals: standard normal, with no trend, if the model is right."""
    rows, name = _observed(predictive, y, censored)
    return panels.residuals(rows, ax, name)


def _levels(table: pd.DataFrame, label: str, ax: Axes | None) -> Axes:
    name = style.shortened(table.index.names[-1])
    if table.index.nlevels > 1:
        table = table.set_axis([f"{level}: {of}" for of, level in table.index])
    shown, left_out = panels.extremes(table, _MOST_BARS)
    ax = style.axes(ax, f"{label}\n{left_out}".strip(), name)
    panels.bars(shown, ax)
    return ax


def _response(model: Any) -> str:
    outcome = model.fit_.design.target
    if outcome.kind != "class":
        return f"mean {style.shortened(outcome.name)}"
    return "probability" + f" of {style.shortened(outcome.labels[-1])}" * (len(outcome.labels) == 2)


def effect(model: Any, column: Hashable, X: Any = None, level: float = 0.95, ax: Axes | None = None) -> Axes:
    """`model.effect(column)`. Of over 30 levels, it shows the highest and lowest, and says so."""
    table = model.effect(column, X, level)
    if panels.has_levels(table):
        return _levels(table, _response(model), ax)
    ax = style.axes(ax, style.shortened(table.index.names[-1]), _response(model))
    panels.curves(table, ax)
    return ax


def group_effects(
    model: Any, column: Hashable, X: Any = None, level: float = 0.95, ax: Axes | None = None
) -> Axes:
    """`model.group_effects(column)`. Of over 30 levels, it shows the highest and lowest, and says so."""
    ax = _levels(model.group_effects(column, X, level), f"{_response(model)}, less the average level's", ax)
    ax.axvline(0, color=GUIDE, lw=1)
    return ax


def importance(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The leading rows of `model.importance()`. Grey ones are not distinguishable from none."""
    shown = table.head(_MOST_BARS)
    left_out = f"\nThe leading {len(shown)} of {len(table)} columns." * (len(shown) < len(table))
    ax = style.axes(ax, f"typical change in the prediction{left_out}", "")
    panels.bars(shown, ax, [MODEL if each else GUIDE for each in shown["distinguishable"]])
    ax.set_xlim(left=0)
    return ax


def trace(model: Any, ax: Axes | None = None) -> Axes:
    """Each chain's log density or, for an optimiser, its objective."""
    fit = model.fit_
    if name := next((each for each in _OBJECTIVES if each in fit.traces), None):
        ax, series = style.axes(ax, "check", _OBJECTIVES[name]), fit.traces[name]
    else:
        ax, series = style.axes(ax, "draw", "log density"), fit.stats["lp"]
    ax.plot(series.T, lw=0.8)
    return ax
