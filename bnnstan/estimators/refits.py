"""A verdict on a fitted model from its own table: by leave-one-out where that is reliable, else by refits."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from bnnstan.data.inputs import Observations, as_weights
from bnnstan.errors import BnnstanError
from bnnstan.estimators.harder_splits import harder_splits
from bnnstan.execution.threads import thread_count
from bnnstan.model.target import as_column
from bnnstan.posterior import checks
from bnnstan.posterior.baselines import with_baselines
from bnnstan.posterior.held_out import HeldOut, joined, leave_one_out, predicted
from bnnstan.posterior.verdict import CAUTION, Finding, Verdict

# With these, the cost of a verdict stops growing with the table.
_KEPT_ROWS, _KEPT_CELLS, _MOST_CHECKED = 25_000, 5_000_000, 3000
_FOLDS, _ENOUGH_ROWS, _FEWEST_ROWS, _EFFORT = 5, 400, 10, 0.5


@dataclass(frozen=True)
class Sample:
    """Rows of a table, as the user gave them."""

    X: pd.DataFrame
    y: pd.Series
    weights: np.ndarray

    @classmethod
    def whole(cls, table: pd.DataFrame, y: Any, sample_weight: Any = None) -> "Sample":
        return cls(table, as_column(y, len(table)), as_weights(sample_weight, len(table)))

    @classmethod
    def of(cls, table: pd.DataFrame, y: Any, sample_weight: Any = None) -> "Sample":
        """A copy of the rows that have any weight, or of a random part of them if they are many."""
        rows, most = cls.whole(table, y, sample_weight), min(_KEPT_ROWS, _KEPT_CELLS // table.shape[1])
        return rows.take(some(np.flatnonzero(rows.weights), most))

    def take(self, rows: np.ndarray) -> "Sample":
        return Sample(self.X.iloc[rows], self.y.iloc[rows], self.weights[rows])

    def read_by(self, model: Any) -> Observations:
        codes, y, censoring = model._held_out(self.X, self.y)
        return Observations(codes, y, self.weights, np.arange(len(y)), censoring)


def some(rows: np.ndarray, most: int) -> np.ndarray:
    return rows if len(rows) <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def _fold_of_each_row(observed: Observations, is_discrete: bool) -> np.ndarray:
    """Folds get like shares of each class, and of high and low values."""
    rows = np.arange(len(observed.y))
    if not is_discrete:
        # A copy of a training row is no test.
        keys = pd.util.hash_pandas_object(pd.DataFrame(np.c_[observed.codes, observed.y]), index=False)
        _, first, copies = np.unique(keys, return_index=True, return_inverse=True)
        rows = first[copies]
    distinct, which = np.unique(rows, return_inverse=True)
    rng = np.random.default_rng(0)
    ranks = np.argsort(np.lexsort((rng.random(len(distinct)), observed.y[distinct])))
    return rng.permuted(np.tile(np.arange(_FOLDS), (len(distinct) // _FOLDS + 1, 1)), axis=1).ravel()[ranks][
        which
    ]


@dataclass(frozen=True)
class _Refits:
    model: Any
    sample: Sample
    observed: Observations

    def folds(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        folds = _fold_of_each_row(self.observed, self.model.fit_.design.target.is_discrete)
        for fold in np.unique(folds):
            yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)

    def beside_baselines(self, rows: HeldOut, train: np.ndarray, test: np.ndarray) -> HeldOut:
        encoder, exposure = self.model.fit_.design.encoder, exposure_of(self.model)
        return with_baselines(rows, encoder, self.observed.take(train), self.observed.take(test), exposure)

    def predicted(self, train: np.ndarray, test: np.ndarray, keeps_interval: bool = False) -> HeldOut:
        fit, fitted = self.model.fit_, self.sample.take(train)
        refit = clone(self.model).set_params(
            effort=_EFFORT * self.model.effort, random_state=fit.used["seed"]
        )
        refit.fit_fold(fitted.X, fitted.y, fitted.weights, fit.design)
        rows = predicted(
            refit.fit_, self.sample.take(test).read_by(refit), thread_count(refit.n_jobs), keeps_interval
        )
        return self.beside_baselines(rows, train, test)

    def by_leave_one_out(self) -> tuple[HeldOut, str] | None:
        fit, count = self.model.fit_, len(self.observed.y)
        checked = some(np.arange(count), _MOST_CHECKED)
        fit = replace(fit, conformal_scores=None) if fit.conformal_scores is not None else fit
        rows = leave_one_out(fit, self.observed.take(checked), thread_count(self.model.n_jobs))
        if rows is None:
            return None
        parts = []
        for train, test in self.folds():
            if (is_mine := np.isin(checked, test)).any():
                parts.append(self.beside_baselines(rows.take(is_mine), train, checked[is_mine]))
        basis = f"Checked on {len(checked):,} rows by leave-one-out (PSIS), which is reliable for this fit."
        return joined(parts), basis

    def by_folds(self) -> tuple[HeldOut, str]:
        count = len(self.observed.y)
        folds = list(self.folds())[: math.ceil(_FOLDS * _ENOUGH_ROWS / count)]
        rows = joined([self.predicted(train, some(test, _MOST_CHECKED)) for train, test in folds])
        refits = "a refit" if len(folds) == 1 else f"{len(folds)} refits"
        return rows, (
            f"Checked on {len(rows.y):,} rows held out of {refits} at half the effort. "
            f"The model itself has seen {self.model.fit_.training_rows:,} rows, not {len(folds[0][0]):,}, "
            "so it may do a little better."
        )

    def _forecast(self, days: np.ndarray, test: np.ndarray, rows: HeldOut) -> pd.DataFrame:
        """By moment. Where rows share one they are averaged, and their intervals say nothing of that."""
        assert rows.interval is not None
        moments = pd.to_datetime(days, unit="D")
        later = pd.DataFrame(np.c_[rows.prediction, rows.interval], moments[test], ["mean", "lower", "upper"])
        later = later if later.index.is_unique else later[["mean"]].groupby(level=0).mean()
        return pd.DataFrame({"observed": self.observed.y}, moments).groupby(level=0).mean().join(later)

    def with_harder_rows(self, verdict: Verdict) -> Verdict:
        for split in harder_splits(self.model.fit_.design, self.observed.codes):
            kept, is_time = some(np.arange(len(split.test)), _MOST_CHECKED), split.topic == "time"
            try:
                rows = self.predicted(split.train, split.test[kept], keeps_interval=is_time)
            except BnnstanError as error:
                text = f"It could not be checked on {split.description}. {error}"
                verdict = verdict.with_findings(Finding(split.topic, CAUTION, text))
                continue
            rows = replace(rows, clusters=split.clusters[kept])
            verdict = verdict.with_findings(
                checks.check_harder_rows(split.topic, split.description, rows, verdict.rows)
            )
            if rows.interval is not None and not rows.censoring.any():
                verdict = replace(verdict, forecast=self._forecast(split.codes, split.test[kept], rows))
        return verdict


def exposure_of(model: Any) -> str | None:
    return model.fit_.design.stan_columns.get("exposure")


def unchecked(name: str, reason: str) -> Verdict:
    advice = "Check it on a table before you rely on it."
    finding = Finding("rows", CAUTION, f"Its predictions could not be checked. {reason}", advice)
    return Verdict(name, "No rows were held out.", (finding,))


def on_training_rows(model: Any, sample: Sample) -> Verdict:
    target = model.fit_.design.target
    if len(sample.y) < _FEWEST_ROWS:
        return unchecked(target.name, f"{len(sample.y)} rows are too few to hold any out.")
    # The fit has given its notes already, and each refit would repeat them.
    with warnings.catch_warnings(action="ignore"):
        refits = _Refits(model, sample, sample.read_by(model))
        try:
            rows, basis = refits.by_leave_one_out() or refits.by_folds()
        except BnnstanError as error:
            return unchecked(target.name, f"With some rows held out: {error}")
        return refits.with_harder_rows(checks.judge(rows, target.name, basis, target.labels))


def on_new_rows(model: Any, given: Observations, training: Sample | None) -> Verdict:
    """Without the training rows there is no linear model to set beside it."""
    fit, given = model.fit_, given.take(some(np.arange(len(given.y)), _KEPT_ROWS))
    rows = predicted(fit, given, thread_count(model.n_jobs))
    with warnings.catch_warnings(action="ignore"):
        train = given if training is None else training.read_by(model)
    rows = with_baselines(rows, fit.design.encoder, train, given, exposure_of(model), training is not None)
    basis = f"Checked on {len(given.y):,} given rows, which is fair if none of them was used to fit."
    return checks.judge(rows, fit.design.target.name, basis, fit.design.target.labels)
