"""The linear term's coefficients, in the user's units. docs/linear-terms.md says what they mean.

A program's own `beta` may be on a latent scale, so they are measured on its exact means instead.
"""

from collections.abc import Iterator
from functools import reduce

import numpy as np
import pandas as pd

from bnnstan.data.inputs import Observations
from bnnstan.errors import InputError
from bnnstan.model.design import Design
from bnnstan.posterior.diagnostics import convergence
from bnnstan.posterior.fit import Fit
from bnnstan.posterior.predictive import tails_of

# In standard deviations of a feature, to each side.
_NUDGE = 0.02
_FEWEST_ROWS, _MOST_ROWS, _ROWS_TIMES_TERMS = 200, 2000, 20_000
_BATCH_ROWS, _PROJECTED_ROWS = 500, 50_000

# From the places of some linear features to an amount for each.
Edit = dict[int, float]


def _ratio_name(design: Design) -> str | None:
    """What exp(beta) is called, for the outcomes whose users expect it."""
    target = design.target
    if target.kind == "class":
        return "odds_ratio"
    return "rate_ratio" if target.kind == "count" and not target.knots else None


def term_names(design: Design) -> list[str]:
    """Those of the last dimension of `Fit.coefficients`."""
    terms = list(design.encoder.linear_terms.index)
    if ratio := _ratio_name(design):
        return terms + [f"{term} (log_{ratio})" for term in terms]
    return terms


def _responses(fit: Fit, codes: np.ndarray, values: Edit, shifts: Edit) -> np.ndarray:
    """What the coefficients are changes in, by draw, row and kind, in the order of `term_names`."""

    def edit(rows: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        features = rows["X_linear"].copy()
        features[:, list(values)] = list(values.values())
        features[:, list(shifts)] += list(shifts.values())
        return rows | {"X_linear": features}

    target, ratio = fit.design.target, _ratio_name(fit.design)
    means = fit.means(codes, edit, of_log=target.is_log or target.has_log_link)
    if ratio is None:
        return means[..., None]
    logs = np.log(means.clip(1e-300))
    return np.dstack([means[..., 1], np.diff(logs)] if ratio == "odds_ratio" else [means, logs])


def _batches(observed: Observations) -> Iterator[Observations]:
    return (observed.take(slice(at, at + _BATCH_ROWS)) for at in range(0, len(observed.y), _BATCH_ROWS))


def _changes(design: Design, features: np.ndarray) -> Iterator[tuple[list[tuple[Edit, Edit]], float]]:
    """For each term, the two edits to compare, and the distance between them in the user's units."""
    encoder, start = design.encoder, 0
    centres, spreads = (np.array(each)[encoder.is_linear] for each in (encoder.centres, encoder.spreads))
    for column in (each for each in encoder.columns if each.name in encoder.linear):
        own = np.arange(start, start := start + len(column.feature_names))
        if column.kind == "category":
            # Each level, or a gap, against the first level.
            codes = np.r_[np.arange(len(column.levels)), [np.nan] * column.has_gaps]
            levels = (np.array(column.features(codes), float).T - centres[own]) / spreads[own]
            first, *others = (dict(zip(own.tolist(), each, strict=True)) for each in levels)
            for other in others:
                yield [(first, {}), (other, {})], 1.0
            continue
        for place in own.tolist():
            if len(ends := np.unique(features[:, place])) == 2:
                yield [({place: end}, {}) for end in ends], np.ptp(ends) * spreads[place]
            else:
                yield [({}, {place: step}) for step in (-_NUDGE, _NUDGE)], 2 * _NUDGE * spreads[place]


def _projections(fit: Fit, observed: Observations) -> np.ndarray:
    """The regression of the responses on the features that the network has too, with the other linear
    features at their centres. By draw, kind and term."""
    encoder = fit.design.encoder
    is_shared = encoder.is_shared[encoder.is_linear]
    centred = dict.fromkeys(np.flatnonzero(~is_shared).tolist(), 0.0)
    gram = moments = np.zeros(())
    for batch in _batches(observed):
        shared = np.c_[np.ones(len(batch.y)), encoder.linear_features(batch.codes)[:, is_shared]]
        weighted = shared.T * batch.weights
        gram, moments = (
            gram + weighted @ shared,
            moments + weighted @ _responses(fit, batch.codes, centred, {}),
        )
    slopes = (np.linalg.pinv(gram, 1e-10) @ moments)[:, 1:]
    return (encoder.linear_terms.to_numpy()[:, is_shared] @ slopes).transpose(0, 2, 1)


def coefficient_draws(fit: Fit, observed: Observations) -> np.ndarray:
    """By chain, draw and term: the change in the response for one unit, averaged over the training rows."""
    encoder = fit.design.encoder
    observed = observed.take(np.random.default_rng(0).permutation(len(observed.y))[:_PROJECTED_ROWS])
    is_shared = encoder.linear_terms.to_numpy()[:, encoder.is_shared[encoder.is_linear]].any(axis=1)
    some = observed.take(slice(np.clip(_ROWS_TIMES_TERMS // len(is_shared), _FEWEST_ROWS, _MOST_ROWS)))
    projections = _projections(fit, observed) if is_shared.any() else np.empty(0)
    averages: dict[str, np.ndarray] = {}

    def average(edit: tuple[Edit, Edit]) -> np.ndarray:
        # A category's terms share their first level.
        if (key := repr(edit)) not in averages:
            sums = (each.weights @ _responses(fit, each.codes, *edit) for each in _batches(some))
            averages[key] = reduce(np.add, sums) / some.weights.sum()
        return averages[key]

    changes = _changes(fit.design, encoder.linear_features(observed.codes))
    terms = [
        projections[..., term] if is_shared[term] else (average(after) - average(before)) / distance
        for term, ((before, after), distance) in enumerate(changes)
    ]
    return np.dstack(terms).reshape(*fit.chains_and_draws, -1)


def summarise(fit: Fit, level: float) -> pd.DataFrame:
    if fit.coefficients is None:
        raise InputError("This model has no linear term. Fit it with linear=[columns].")
    pooled = fit.coefficients.reshape(-1, fit.coefficients.shape[-1])
    lower, upper = np.quantile(pooled, tails_of(level), axis=0)
    r_hat, ess = (
        convergence(fit.coefficients) if fit.is_markov and fit.chains_and_draws[1] >= 8 else (np.nan,) * 2
    )
    columns = {"mean": pooled.mean(axis=0), "sd": pooled.std(axis=0), "lower": lower, "upper": upper}
    table = pd.DataFrame(
        columns | {"r_hat": r_hat, "ess": ess}, pd.Index(term_names(fit.design), name="term")
    )
    if not (ratio := _ratio_name(fit.design)):
        return table
    changes, logs = table.iloc[: len(table) // 2], table.iloc[len(table) // 2 :]
    names = {ratio: "mean", f"{ratio}_lower": "lower", f"{ratio}_upper": "upper"}
    return changes.assign(**{name: np.exp(logs[own].to_numpy()) for name, own in names.items()})
