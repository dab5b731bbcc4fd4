"""Held-out scores on a user's table, beside a linear baseline."""

import itertools
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from bnnstan.data import inputs
from bnnstan.data.encoder import choose_columns
from bnnstan.data.names import without_repeated_columns
from bnnstan.errors import InputError
from bnnstan.estimators.fitting import draw_seed
from bnnstan.estimators.regressor import BNNRegressor
from bnnstan.files import PathLike
from bnnstan.model.choices import COMPARED_METHODS
from bnnstan.model.preparation import prepare
from bnnstan.model.spec import foreign_settings
from bnnstan.studies.folds import make_folds
from bnnstan.studies.runner import Job, run_jobs
from bnnstan.studies.split import Split


def _with_dates_read(table: pd.DataFrame, categorical: list[Any]) -> pd.DataFrame:
    """One fold may not show whether day or month comes first. This also finds bad cells before a fit."""
    table = without_repeated_columns(table)
    dates = [column for column in choose_columns(table, categorical)[0] if column.kind == "date"]
    return table.assign(**{each.name: each.decode(each.read(table[each.name])).to_numpy() for each in dates})


def _baseline(model: BNNRegressor) -> BNNRegressor:
    return BNNRegressor(
        likelihood=model.likelihood,
        nu=model.nu if model.likelihood == "student_t" else None,
        hidden=(),
        effort=min(0.3, model.effort),
        **{name: getattr(model, name) for name in ("categorical", "log_target", "progress")},
    )


def _jobs(models: dict[str, BNNRegressor], X: Any, y: Any, sample_weight: Any, *folding: Any) -> list[Job]:
    """Each model, then the baseline, on each fold. All share the first one's seed."""
    for model in models.values():
        model.to_spec()
    first, table = next(iter(models.values())), inputs.as_table(X)
    target = pd.Series(inputs.as_vector(y, len(table), "y"), name=getattr(y, "name", None))
    weights = inputs.as_weights(sample_weight, len(table))
    inputs.require_usable_target(target.to_numpy()[weights > 0], str(target.name or "y"), first.log_target)
    table, seed = (
        _with_dates_read(table, inputs.column_names(table, first.categorical)),
        draw_seed(first.random_state),
    )

    for model in models.values():
        # Bad input is refused now, and not reported as a failure of every fold.
        prepare(model.to_spec(), table, target, weights)

    def split(train: np.ndarray, test: np.ndarray) -> Split:
        fitted, tested = (table.iloc[train], target.iloc[train]), (table.iloc[test], target.iloc[test])
        return Split(*fitted, *tested, weights[train], weights[test])

    return [
        Job(
            {"model": name, "fold": fold, "rows": len(test)},
            clone(model).set_params(random_state=seed),
            partial(split, train, test),
        )
        for fold, (train, test) in enumerate(make_folds(len(table), seed, *folding), start=1)
        for name, model in (models | {"linear": _baseline(first)}).items()
    ]


def evaluate(
    model: BNNRegressor,
    X: Any,
    y: Any,
    *,
    folds: int = 5,
    holdout: float | None = None,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
) -> pd.DataFrame:
    """Scores of `model` and of Bayesian linear regression, a row for each on each fold.

    `holdout` tests once on that share of the rows, in place of k folds. With `groups`, no group is on
    both sides of a split. With `time`, training rows come before test rows.
    """
    jobs = _jobs({"bnnstan": model}, X, y, sample_weight, folds, holdout, groups, time)
    return run_jobs(jobs, None, model.scheduler, model.n_jobs, stops_on_error=True).drop(columns="error")


def compare(
    model: BNNRegressor,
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
    if likelihoods and model.stan_file is not None:
        raise InputError("A Stan file has its own likelihood, so likelihoods cannot be compared.")
    if not methods or isinstance(methods, str) or isinstance(likelihoods, str):
        raise InputError('methods and likelihoods must be lists, such as ["mclmc", "ensemble"].')
    if unused := set.intersection(*(set(foreign_settings(model.get_params(), method)) for method in methods)):
        raise InputError(f"None of the compared methods has the setting {min(unused)}.")
    models, defaults = {}, BNNRegressor().get_params()
    for method, likelihood in itertools.product(methods, likelihoods or [model.likelihood]):
        reset = {name: defaults[name] for name in foreign_settings(model.get_params(), method)}
        if likelihoods and likelihood != "student_t":
            reset["nu"] = None
        name = f"{method}/{likelihood}" if likelihoods else method
        models[name] = clone(model).set_params(method=method, likelihood=likelihood, **reset)
    jobs = _jobs(models, X, y, sample_weight, folds, holdout, groups, time)
    return run_jobs(jobs, None if store is None else Path(store), model.scheduler, model.n_jobs)
