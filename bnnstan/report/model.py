"""The report on one fitted model: the answer first, then what drives it, and the detail folded away."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bnnstan import plots
from bnnstan.data.names import listing
from bnnstan.files import PathLike, require_writable
from bnnstan.model.outcome import Outcome
from bnnstan.plots import panels, style
from bnnstan.posterior.verdict import Verdict, rounded
from bnnstan.report.page import Exhibit, Section, bars, picture, write_page

_MOST_RANKED, _MOST_EFFECTS, _MOST_LEVELS, _MOST_CLASSES = 15, 9, 14, 4


def _in_units(outcome: Outcome) -> Callable[[float], str]:
    return "{:.1%}".format if outcome.kind == "class" else rounded


def _response(outcome: Outcome) -> str:
    if outcome.kind == "class":
        return f"the probability of {repr(outcome.labels[1]) if len(outcome.labels) == 2 else 'each class'}"
    return f"the average {'level of ' * bool(outcome.labels)}{outcome.name}"


def _check_section(verdict: Verdict, outcome: Outcome) -> list[Section]:
    rows, shown = verdict.rows, []
    if outcome.kind == "class" and verdict.curves:
        note = "Rows in bands of their probability. Points in the grey band came true as often as predicted."
        shown.append(picture("Do the probabilities hold?", note, partial(panels.reliability, verdict.curves)))
    elif verdict.curves:
        note = "Points in the grey band mean that intervals hold as many rows as they claim."
        shown.append(
            picture("Do the intervals hold?", note, partial(panels.coverage, verdict.curves["coverage"]))
        )
    if rows is not None and not rows.is_classes:
        note = "A point for each row. Red ones fell outside their 95% interval."
        note += " Triangles are censored." * bool(rows.censoring.any())
        shown.insert(0, picture("How close are the predictions?", note, partial(panels.agreement, rows)))
        note = "Errors on a common scale. They should form an even band, mostly between the dashes."
        shown.append(picture("Is there a pattern in the errors?", note, partial(panels.residuals, rows)))
    if verdict.forecast is not None:
        detail = "with 95% intervals" if "lower" in verdict.forecast else "as averages by date"
        note = f"The latest rows, forecast from the earlier ones alone, {detail}."
        shown.append(
            picture("Does it forecast?", note, partial(panels.forecast, verdict.forecast), is_wide=True)
        )
    return [Section("On rows that it had not seen", exhibits=shown)] if shown else []


def _importance_section(importance: pd.DataFrame, outcome: Outcome) -> Section:
    real, idle = importance[importance["distinguishable"]], importance.index[~importance["distinguishable"]]
    rest = f"Not distinguishable from no effect: {listing(idle, 12)}." * bool(len(idle))
    if real.empty:
        return Section("What matters most", [rest])
    note = "Lines are 95% credible intervals. Columns that hold the same information share their importance."
    note += f" These are the leading {_MOST_RANKED} of {len(real)}." * (len(real) > _MOST_RANKED)
    ranked = bars(real.head(_MOST_RANKED), _in_units(outcome), from_zero=True)
    title = f"How far each column typically moves {_response(outcome)}"
    return Section(
        "What matters most", exhibits=[Exhibit(title, note, bars=ranked, is_wide=True)], footnote=rest
    )


def _effect_exhibits(
    name: str, table: pd.DataFrame, outcome: Outcome, limits: tuple[float, float]
) -> list[Exhibit]:
    def curve(ax: Axes) -> None:
        panels.curves(table, style.axes(ax, "", ""))
        ax.set_ylim(limits)
        if outcome.kind == "class":
            style.as_shares(ax.yaxis)

    if not panels.has_levels(table):
        return [picture(name, "", curve)]
    parts, classes_left_out = {name: table}, ""
    if table.index.nlevels > 1:
        moved = table["mean"].groupby(level=0).std().nlargest(_MOST_CLASSES).index
        parts = {f"{name}, for {label}": table.loc[label] for label in moved}
        classes_left_out = f" One of the {len(moved)} classes that it moves most." * (
            len(moved) < len(outcome.labels)
        )
    return [
        Exhibit(title, left_out + classes_left_out, bars=bars(shown, _in_units(outcome)))
        for title, own in parts.items()
        for shown, left_out in [panels.extremes(own, _MOST_LEVELS)]
    ]


def _input_sections(model: Any, X: Any, outcome: Outcome) -> list[Section]:
    if X is None and model.fit_.training is None:
        text = "The model file holds no inputs. Give the report a table to see what each column does."
        return [Section("What matters most", [text])]
    importance = model.importance(X)
    real = importance.index[importance["distinguishable"]]
    key = (
        f"Each panel shows {_response(outcome)} as one column varies and the others stay as they are, "
        "with 95% credible intervals. These are associations, and need not be causes."
    ) + f" The leading {_MOST_EFFECTS} columns are shown." * (len(real) > _MOST_EFFECTS)
    tables = {name: model.effect(name, X) for name in real[:_MOST_EFFECTS]}
    # One scale for all curves, so that a small effect looks small.
    curves = [each.to_numpy() for each in tables.values() if not panels.has_levels(each)]
    values = np.vstack(curves or [np.zeros((1, 3))])
    limits = style.limits_around(values[:, 0], values[:, 1:])
    exhibits = [
        each for name, table in tables.items() for each in _effect_exhibits(name, table, outcome, limits)
    ]
    # Pictures share one height, and so look best side by side.
    exhibits.sort(key=lambda exhibit: not exhibit.image)
    effects = [Section("How each column matters", [key], exhibits=exhibits)] if exhibits else []
    return (
        effects if len(importance) == len(real) == 1 else [_importance_section(importance, outcome), *effects]
    )


def _linear_section(model: Any) -> list[Section]:
    if model.fit_.coefficients is None:
        return []
    key = "The change for one unit of each term, with 95% credible intervals."
    return [Section("Coefficients", [key], model.coefficients().drop(columns=["r_hat", "ess"]))]


def _detail_sections(model: Any) -> list[Section]:
    trace = picture("Trace", "Each line is one chain.", partial(plots.trace, model))
    diagnostics = pd.Series(model.diagnostics().as_text(), dtype=str).to_frame("")
    return [
        Section("How the table was read", list(dict.fromkeys(model.notes_)), model.schema_, is_folded=True),
        Section("Sampler statistics", table=diagnostics, exhibits=[trace], is_folded=True),
        Section("Settings", table=pd.Series(model.settings_).to_frame(""), is_folded=True),
    ]


def write_report(model: Any, path: PathLike, X: Any = None, y: Any = None) -> None:
    """Write one self-contained HTML page on a fitted model.

    Parameters
    ----------
    model : BNNRegressor or BNNClassifier
    path : path
    X, y : table and target, optional
        Rows to check the model on, as in `verdict`, and to show the columns' effects over.
    """
    require_writable(path)
    fit = model._checked_fit()
    outcome, verdict = fit.design.target, model.verdict(X, y)
    sections = [
        *_check_section(verdict, outcome),
        *_input_sections(model, X, outcome),
        *_linear_section(model),
        *_detail_sections(model),
    ]
    inputs = sum(not column.is_passed for column in fit.design.encoder.columns)
    subtitle = (
        f"Fitted to {fit.training_rows:,} rows and {inputs} column{'s' * (inputs != 1)}. {outcome.summary}"
    )
    write_page(path, f"Model of {outcome.name}", sections, subtitle, verdict)
