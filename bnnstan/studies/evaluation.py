"""Held-out scores on a user's table, beside a linear baseline."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from bnnstan.data import inputs
from bnnstan.errors import InputError
from bnnstan.estimators.base import BNNEstimator
from bnnstan.estimators.fitting import draw_seed
from bnnstan.estimators.harder_splits import harder_splits
from bnnstan.estimators.refits import Sample
from bnnstan.files import PathLike
from bnnstan.model.choices import COMPARED_METHODS
from bnnstan.model.preparation import prepare
from bnnstan.model.spec import foreign_settings
from bnnstan.posterior import checks
from bnnstan.posterior.held_out import HeldOut, joined
from bnnstan.studies.folds import Fold, make_folds
from bnnstan.studies.runner import Job, run_jobs
from bnnstan.studies.split import CheckedSplit, Split

_OURS, _BASELINE = "bnnstan", "linear"
# What the baseline takes from the model: how the table is read, and what the target is.
_SHARED = (
    *("categorical", "schema", "missing", "weights_are_counts", "progress"),
    *("likelihood", "outcome", "bounds", "log_target", "censored", "exposure"),
)


def _baseline(model: BNNEstimator) -> BNNEstimator:
    options = model.get_params()
    shared = [*_SHARED, "nu"] if options.get("likelihood") == "student_t" else _SHARED
    kept = {name: options[name] for name in shared if name in options}
    return type(model)(**kept, hidden=(), effort=min(0.3, options["effort"]))


@dataclass(frozen=True)
class _Contest:
    """Models and their baseline on one table. All share the first one's seed."""

    models: dict[str, BNNEstimator]
    rows: Sample
    prepared: dict[str, Any]
    seed: int

    @classmethod
    def of(cls, models: dict[str, BNNEstimator], X: Any, y: Any, sample_weight: Any) -> "_Contest":
        first = next(iter(models.values()))
        seed, rows = (
            draw_seed(first.to_spec().random_state),
            Sample.whole(inputs.as_table(X), y, sample_weight),
        )
        models = {
            name: clone(each).set_params(random_state=seed)
            for name, each in (models | {_BASELINE: _baseline(first)}).items()
        }
        # Bad input is refused now, and not reported as a failure of every fold.
        prepared = {
            name: prepare(each.to_spec(), rows.X, rows.y, rows.weights) for name, each in models.items()
        }
        return cls(models, rows, prepared, seed)

    def folds(self, *folding: Any) -> list[Fold]:
        """Rows of no weight are on neither side."""
        counts = self.rows.weights > 0
        return [
            Fold(
                train[counts[train]], test[counts[test]], None if clusters is None else clusters[counts[test]]
            )
            for train, test, clusters in make_folds(len(counts), self.seed, *folding)
        ]

    def _split(self, fold: Fold, kind: Any = Split) -> Split:
        fitted, tested = self.rows.take(fold.train), self.rows.take(fold.test)
        return kind(fitted.X, fitted.y, tested.X, tested.y, fitted.weights, tested.weights)

    def jobs(self, folds: list[Fold], suffix: str = "", is_checked: bool = False) -> list[Job]:
        jobs = []
        for number, fold in enumerate(folds, start=1):
            split = partial(self._split, fold)
            for name, model in self.models.items():
                if is_checked:
                    diagnoses = (name + suffix, number) == (_OURS, 1)
                    split = partial(
                        self._split, fold, partial(CheckedSplit, clusters=fold.clusters, diagnoses=diagnoses)
                    )
                labels = {"model": name + suffix, "fold": number, "rows": len(fold.test)}
                jobs.append(Job(labels, model, split, whole=self.prepared[name].design))
        return jobs


def _pooled(results: pd.DataFrame, suffix: str = "") -> HeldOut:
    """Every fold's rows, with the baseline's predictions beside the model's."""
    own, linear = (
        joined(results.loc[results["model"] == name + suffix, "held_out"]) for name in (_OURS, _BASELINE)
    )
    return replace(own, linear=linear.prediction)


def evaluate(
    model: BNNEstimator,
    X: Any,
    y: Any,
    *,
    folds: int = 5,
    holdout: float | None = None,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
) -> pd.DataFrame:
    """Held-out scores of a model, and of the same likelihood with no network.

    Parameters
    ----------
    model : BNNRegressor or BNNClassifier
    X, y : table and target
    folds : int
    holdout : float, optional
        Test once on this share of the rows, in place of k folds.
    groups : column, optional
        No group is on both sides of a split.
    time : column, optional
        Training rows come before test rows.
    sample_weight : column, optional

    Returns
    -------
    DataFrame
        A row for each model on each fold, and the verdict's text in `attrs["verdict"]`. With neither
        `groups` nor `time`, a date or a repeating identifier adds one split, as "bnnstan by COLUMN".
    """
    inputs.require_aligned(X, y, sample_weight, groups, time)
    contest = _Contest.of({_OURS: model}, X, y, sample_weight)
    design, observed = contest.prepared[_OURS].design, contest.prepared[_OURS].observed
    jobs = contest.jobs(contest.folds(folds, holdout, groups, time), is_checked=True)
    harder = harder_splits(design, observed.codes) if groups is None and time is None else []
    for split in harder:
        fold = Fold(observed.rows[split.train], observed.rows[split.test], split.clusters)
        # A split that was not asked for must not stop those that were.
        jobs += (
            contest.jobs([fold], f" by {split.column}", is_checked=True)
            if np.ptp(observed.y[split.train])
            else []
        )
    spec = model.to_spec()
    results = run_jobs(jobs, None, spec.scheduler, spec.n_jobs, stops_on_error=True)

    rows = _pooled(results)
    how = "by group" if groups is not None else "in time order" if time is not None else "at random"
    basis = (
        f"Checked on {len(rows.y):,} rows, held out {how} in {'one split' if holdout else f'{folds} folds'}."
    )
    verdict = checks.judge(rows, design.target.name, basis, design.target.labels)
    verdict = verdict.with_findings(*checks.sampler_findings(results["problems"].iloc[0]))
    for split in harder:
        if (results["model"] == f"{_OURS} by {split.column}").any():
            later = _pooled(results, f" by {split.column}")
            verdict = verdict.with_findings(
                checks.check_harder_rows(split.topic, split.description, later, rows)
            )
    results = results.drop(columns=["error", "held_out", "problems"])
    # As text, since Parquet saves attrs as JSON.
    results.attrs["verdict"] = str(verdict)
    return results


def compare(
    model: BNNEstimator,
    X: Any,
    y: Any,
    *,
    methods: Sequence[str] = COMPARED_METHODS,
    likelihoods: Sequence[str] | None = None,
    folds: int = 5,
    holdout: float | None = None,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    store: PathLike | None = None,
) -> pd.DataFrame:
    """As `evaluate`, for `model` with each of `methods` and `likelihoods`. A fit that fails has an `error`.

    A setting of some methods goes to those alone. With a seed, fits kept in the folder `store` are reused.
    """
    options = model.get_params()
    if likelihoods and (options["stan_file"] is not None or "likelihood" not in options):
        raise InputError(
            "A Stan file or a classifier has its own likelihood, so likelihoods cannot be compared."
        )
    if not methods or isinstance(methods, str) or isinstance(likelihoods, str):
        raise InputError('methods and likelihoods must be lists, such as ["mclmc", "ensemble"].')
    if unused := set.intersection(*(set(foreign_settings(options, method)) for method in methods)):
        raise InputError(f"None of the compared methods has the setting {min(unused)}.")
    models, defaults = {}, type(model)().get_params()
    for method, likelihood in itertools.product(methods, likelihoods or [""]):
        reset = {name: defaults[name] for name in foreign_settings(options, method)}
        if likelihood:
            reset |= {"likelihood": likelihood, "nu": options["nu"] if likelihood == "student_t" else None}
        name = f"{method}/{likelihood}" if likelihoods else method
        models[name] = clone(model).set_params(method=method, **reset)
    inputs.require_aligned(X, y, sample_weight, groups, time)
    contest = _Contest.of(models, X, y, sample_weight)
    jobs = contest.jobs(contest.folds(folds, holdout, groups, time))
    return run_jobs(jobs, None if store is None else Path(store), options["scheduler"], options["n_jobs"])
