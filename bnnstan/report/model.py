"""The report on one fitted model."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from bnnstan import plots
from bnnstan.data.inputs import as_vector
from bnnstan.errors import InputError
from bnnstan.estimators.regressor import BNNRegressor
from bnnstan.files import PathLike, require_writable
from bnnstan.posterior.scores import HEADLINE, score
from bnnstan.report.page import Panel, Section, draw, write_page

_MOST_ROWS, _MOST_EFFECTS = 3000, 12


def _coverage_verdict(coverage: float, rows: int, is_training: bool) -> str:
    if is_training:
        return (
            f"The 95% intervals cover {coverage:.1%} of {rows:,} training rows. The model has seen these "
            "rows, so the scores and checks below flatter it. For a fair test, report on rows that were "
            "held out, or run bnnstan evaluate."
        )
    low, high = np.array(stats.binom.interval(0.99, rows, 0.95)) / rows
    finding = "too few" if coverage < low else "more than needed" if coverage > high else "as expected"
    return (
        f"The 95% intervals cover {coverage:.1%} of the {rows:,} rows checked: {finding}. "
        "This is a fair test only if the model was not fitted to them."
    )


def _linear_section(model: BNNRegressor) -> list[Section]:
    key = "The change in the target (or its log) for one unit of each term, with 95% credible intervals."
    return [] if model.fit_.coefficients is None else [Section("Linear term", [key], model.coefficients())]


def _input_sections(model: BNNRegressor, X: pd.DataFrame) -> list[Section]:
    importance = model.importance(X)
    leading = importance.index[:_MOST_EFFECTS]
    return [
        Section(
            "Which inputs matter",
            [
                "The typical change in the prediction when one column's values are shuffled, with 95% "
                "credible intervals. Columns that hold the same information share their importance."
            ],
            importance.head(50),
            draw([("", partial(plots.importance, importance))], 1.5 + 0.2 * min(25, len(importance))),
        ),
        Section(
            "Each input's effect",
            [
                f"The mean prediction as one of the {len(leading)} leading columns varies and the others "
                "stay as they are, with a 95% credible band. These are associations, not causes."
            ],
            image=draw([("", partial(plots.effect, model, name, X, 0.95)) for name in leading]),
        ),
    ]


def write_report(model: BNNRegressor, path: PathLike, X: Any = None, y: Any = None) -> None:
    """One HTML page on a fitted model, checked on `X` and `y` or else on its training rows."""
    require_writable(path)
    if (X is None) != (y is None):
        raise InputError("Give both X and y, or neither.")
    is_training = X is None
    if is_training:
        X, y = model.training_data()
    target = model.fit_.design.target.name
    rows = np.sort(np.random.default_rng(0).permutation(len(X))[:_MOST_ROWS])
    X, y = pd.DataFrame(X).iloc[rows], pd.Series(as_vector(y, len(X), "y")[rows], name=target)

    predictive = model.predict_distribution(X)
    scores, diagnostics = score(predictive, y), model.diagnostics()
    checks: list[Panel] = [
        ("Calibration", partial(plots.calibration, predictive, y)),
        ("Predictive check", partial(plots.predictive_check, predictive, y)),
        ("Residuals", partial(plots.residuals, predictive, y)),
        ("Predicted against observed", partial(plots.predicted_vs_observed, predictive, y, 0.95)),
        ("Intervals", partial(plots.intervals, predictive, y, 0.95)),
        ("Trace", partial(plots.trace, model)),
    ]
    sections = [
        Section(
            "Verdict",
            [
                _coverage_verdict(scores["coverage_95"], len(y), is_training),
                diagnostics.verdict,
                *model.notes_,
            ],
            pd.DataFrame([scores], index=["training rows" if is_training else "given rows"])[HEADLINE],
        ),
        Section("Calibration, predictive check and residuals", image=draw(checks)),
        *_linear_section(model),
        *_input_sections(model, X),
        Section("Diagnostics", table=pd.Series(diagnostics.as_text()).to_frame("")),
        Section("Settings", table=pd.Series(model.settings_).to_frame("")),
    ]
    write_page(path, f"Model of {target}", sections)
