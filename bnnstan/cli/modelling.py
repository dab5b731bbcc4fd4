"""From a command's flags and its table to an estimator, and the arguments of its `fit`."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

from bnnstan.cli.reading import read_columns
from bnnstan.errors import InputError
from bnnstan.estimators.base import BNNEstimator
from bnnstan.estimators.classifier import BNNClassifier
from bnnstan.estimators.regressor import BNNRegressor
from bnnstan.model.spec import OPTIONS, options_in
from bnnstan.model.target import as_values, holds_labels


def read_stan_data(path: Path | None) -> dict[str, Any] | None:
    try:
        return None if path is None else dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is not a JSON object of names and values: {error}") from None


def _given(options: Namespace) -> dict[str, Any]:
    """The model's options that the flags set. `read_columns` reads those of the schema."""
    flags = vars(options) | {"stan_data": read_stan_data(options.stan_data), "schema": None, "missing": None}
    return {name: flags[name] for name in OPTIONS if flags.get(name) is not None}


def read_training(options: Namespace) -> tuple[BNNEstimator, pd.DataFrame, dict[str, Any]]:
    """The model, the table, and the arguments X, y and sample_weight."""
    given = _given(options)
    varying = given.get("varying", {})
    passed = [*given.get("stan_columns", {}).values(), given.get("exposure"), *varying.values()]
    named = {"linear": [*options.linear, *varying], "categorical": [*options.categorical, *varying.values()]}
    table, training, columns = read_columns(Namespace(**vars(options) | named), passed)
    given |= columns | {"schema": columns["schema"] or None}
    y = training["y"]
    if options.levels:
        positions = as_values(y, len(y), options.levels).astype(int)
        training["y"] = pd.Series(
            pd.Categorical.from_codes(positions, options.levels, True), y.index, name=y.name
        )
    elif given.get("outcome") == "class" or holds_labels(y):
        if given.get("outcome") in ("auto", "class"):
            del given["outcome"]
        if stray := [name for name in options_in("target") if name in given]:
            raise InputError(
                f"The target {y.name!r} holds classes, such as {y.iloc[0]!r}, so "
                f"--{stray[0].replace('_', '-')} does not apply. Give a rating its order with --levels."
            )
        return BNNClassifier(**given), table, training
    return BNNRegressor(**given), table, training
