"""The report's plots. Each draws on `ax`, or on a new figure, and returns the axes."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import stats

from bnnstan.data.inputs import as_vector
from bnnstan.estimators.regressor import BNNRegressor
from bnnstan.posterior.predictive import Predictive

_MODEL, _OBSERVED, _GUIDE = "tab:blue", "black", "0.6"
_MOST_BARS = 25
_OBJECTIVES = {"elbo": "ELBO", "lp": "log density", "log_likelihood": "log likelihood"}


def _axes(ax: Axes | None, x_label: str, y_label: str) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    # Users' names may hold dollar signs, which matplotlib would read as mathematics.
    ax.set_xlabel(x_label, parse_math=False)
    ax.set_ylabel(y_label, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _observed(predictive: Predictive, y: Any) -> tuple[np.ndarray, str]:
    return as_vector(y, len(predictive), "y"), str(getattr(y, "name", None) or "y")


def _bars(ax: Axes, table: pd.DataFrame) -> None:
    places = np.arange(len(table))
    ax.hlines(places, table["lower"], table["upper"], color=_MODEL)
    ax.plot(table["mean"], places, "o", color=_MODEL)
    ax.set_yticks(places, [str(name)[:30] for name in table.index], parse_math=False)
    ax.set_ylim(len(table) - 0.5, -0.5)


def intervals(predictive: Predictive, y: Any, level: float = 0.95, ax: Axes | None = None) -> Axes:
    """Each row's interval and observation, less its predicted mean, so that narrow intervals still show."""
    values, name = _observed(predictive, y)
    ax = _axes(ax, "rows, in order of their prediction", f"{name} − predicted mean")
    order, places = np.argsort(predictive.mean), np.arange(len(values))
    lower, upper, errors = ((each - predictive.mean)[order] for each in (*predictive.interval(level), values))
    ax.fill_between(
        places, lower, upper, color=_MODEL, alpha=0.3, lw=0, step="mid", label=f"{level:.0%} interval"
    )
    ax.scatter(places, errors, s=7, c=np.where((errors < lower) | (errors > upper), "tab:red", _OBSERVED))
    ax.legend(frameon=False)
    return ax


def predicted_vs_observed(
    predictive: Predictive, y: Any, level: float = 0.95, ax: Axes | None = None
) -> Axes:
    values, name = _observed(predictive, y)
    ax = _axes(ax, f"observed {name}", f"predicted, with {level:.0%} interval")
    ax.vlines(values, *predictive.interval(level), color=_MODEL, alpha=0.3, lw=1)
    ax.scatter(values, predictive.mean, s=7, color=_MODEL)
    ax.axline((values[0], values[0]), slope=1, color=_GUIDE, lw=1)
    return ax


def calibration(predictive: Predictive, y: Any, ax: Axes | None = None) -> Axes:
    """Coverage against the nominal level. A calibrated model is in the band 95% of the time at each level."""
    values, _ = _observed(predictive, y)
    ax = _axes(ax, "nominal level", "share of rows covered")
    levels = np.arange(0.05, 1, 0.05)
    covered = np.mean(predictive.level_needed(values) < levels[:, None], axis=1)
    low, high = np.array(stats.binom.interval(0.95, len(values), levels)) / len(values)
    ax.fill_between(levels, low, high, color=_GUIDE, alpha=0.3, lw=0, label="range due to chance")
    ax.plot(levels, covered, "o-", color=_MODEL, ms=3)
    ax.legend(frameon=False)
    return ax


def predictive_check(predictive: Predictive, y: Any, ax: Axes | None = None) -> Axes:
    """The histogram of y beside those of data sets simulated from the model."""
    values, name = _observed(predictive, y)
    ax = _axes(ax, name, "rows")
    simulated = predictive.sample(30, random_state=0)
    span = np.quantile(np.r_[values, simulated[0]], [0.002, 0.998])
    edges = np.histogram_bin_edges(span, min(30, 5 + len(values) // 10))
    for number, each in enumerate(simulated):
        label = None if number else "simulated"
        ax.stairs(np.histogram(each, edges)[0], edges, color=_MODEL, alpha=0.25, label=label)
    ax.stairs(np.histogram(values, edges)[0], edges, color=_OBSERVED, lw=1.5, label="observed")
    ax.legend(frameon=False)
    return ax


def residuals(predictive: Predictive, y: Any, ax: Axes | None = None) -> Axes:
    """Quantile residuals (Dunn and Smyth 1996): standard normal, with no trend, if the model is right."""
    values, name = _observed(predictive, y)
    ax = _axes(ax, f"predicted {name}", "quantile residual")
    ax.scatter(
        predictive.mean, stats.norm.ppf(predictive.cdf(values).clip(1e-6, 1 - 1e-6)), s=7, color=_MODEL
    )
    for height in (-1.96, 0, 1.96):
        ax.axhline(height, color=_GUIDE, lw=1, ls="--" if height else "-")
    return ax


def effect(
    model: BNNRegressor, column: Hashable, X: Any = None, level: float = 0.95, ax: Axes | None = None
) -> Axes:
    table = model.effect(column, X, level)
    if pd.api.types.is_string_dtype(table.index):
        ax = _axes(ax, "mean prediction", str(table.index.name))
        _bars(ax, table.sort_values("mean").iloc[:: -(-len(table) // _MOST_BARS)])
        return ax
    ax = _axes(ax, str(table.index.name), "mean prediction")
    ax.fill_between(table.index, table["lower"], table["upper"], color=_MODEL, alpha=0.3, lw=0)
    ax.plot(table.index, table["mean"], color=_MODEL)
    if isinstance(table.index, pd.DatetimeIndex):
        ax.tick_params("x", labelrotation=30)
    return ax


def importance(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The leading rows of `model.importance()`."""
    ax = _axes(ax, "typical change in the mean prediction", "")
    _bars(ax, table.head(_MOST_BARS))
    ax.set_xlim(left=0)
    return ax


def trace(model: BNNRegressor, ax: Axes | None = None) -> Axes:
    """Each chain's log density or, for an optimiser, its objective."""
    fit = model.fit_
    if name := next((each for each in _OBJECTIVES if each in fit.traces), None):
        ax, series = _axes(ax, "check", _OBJECTIVES[name]), fit.traces[name]
    else:
        ax, series = _axes(ax, "draw", "log density"), fit.stats["lp"]
    ax.plot(series.T, lw=0.8)
    return ax
