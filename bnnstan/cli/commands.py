"""The commands that work on tables and models."""

import json
import logging
from argparse import Namespace
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import Any

import pandas as pd

import bnnstan
from bnnstan.data.names import find_column
from bnnstan.data.tables import Cells, read_cells, with_target
from bnnstan.errors import BnnstanError, InputError
from bnnstan.files import require_new_output
from bnnstan.options import check_options
from bnnstan.posterior.predictive import tails_of
from bnnstan.posterior.scores import HEADLINE
from bnnstan.report.tables import as_text, means_and_errors, with_errors, write_csv

_KNOWN_SUFFIXES = {".nc", ".html", ".csv", ".tsv", ".xls", ".xlsx", ".ods", ".parquet", ".stan", ".json"}

_log = logging.getLogger(__name__)


def _require_output(path: Path, suffixes: tuple[str, ...], *in_use: Path | None) -> None:
    require_new_output(path, in_use)
    # Swapped arguments must not put a model over a table, or CSV text in a workbook.
    if path.suffix.lower() in _KNOWN_SUFFIXES.difference(suffixes):
        raise InputError(f"The name of the output {path} must end in {' or '.join(suffixes)}.")


def _named(table: pd.DataFrame, lists: Iterable[str]) -> list[Hashable]:
    """The columns in comma-separated lists. A name may itself hold a comma."""
    names = [
        name for each in lists for name in ([each] if each in table else each.split(",")) if name.strip()
    ]
    return list(dict.fromkeys(find_column(table, name) for name in names))


def _stan_data(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is not a JSON object of names and values: {error}") from None


def _training(options: Namespace) -> tuple[bnnstan.BNNRegressor, pd.DataFrame, dict[str, Any]]:
    """The model, the table, and the arguments X, y and sample_weight."""
    model = bnnstan.BNNRegressor(progress=None)
    given = {
        name: value
        for name, value in vars(options).items()
        if name in model.get_params() and value is not None
    }
    model.set_params(**given | {"stan_data": options.stan_data and _stan_data(options.stan_data)})
    if options.command != "compare":
        check_options(model)
    source = read_cells(options.data, options.sheet)
    text = source.table
    target, weights, group, time = (
        None if name is None else find_column(text, name)
        for name in map(vars(options).get, ("target", "weights", "group", "time"))
    )
    left_out = {target, *_named(text, options.drop)}
    chosen = _named(text, options.columns) or [name for name in text if name not in (weights, group)]
    linear, shared = _named(text, options.linear), _named(text, options.keep_in_network)
    if clash := [name for name in linear if name in left_out]:
        raise InputError(f"The linear column {clash[0]!r} is the target, or is dropped.")
    names = [name for name in dict.fromkeys([*chosen, *linear]) if name not in left_out]
    categorical = [name for name in _named(text, options.categorical) if name in names]
    used = dict.fromkeys(filter(None, [*names, target, weights, group, time]))
    table = with_target(source.with_numbers(options.decimal, list(used), [*categorical, group]), target)
    training = {"X": table[names], "y": table[target], "sample_weight": table[weights] if weights else None}
    return model.set_params(categorical=categorical, linear=linear, keep_in_network=shared), table, training


def _for_model(
    model: bnnstan.BNNRegressor, source: Cells, decimal: str | None, *others: Hashable
) -> pd.DataFrame:
    """The columns that the model reads, matched by name even if it was fitted to an array."""
    columns = model.fit_.design.encoder.columns
    names = [*(column.name for column in columns), *others]
    found = [find_column(source.table, name) for name in names]
    labels = [own for own, column in zip(found, columns, strict=False) if column.kind == "category"]
    return source.with_numbers(decimal, found, labels).set_axis(names, axis=1)


def fit(options: Namespace) -> None:
    in_use = (options.data, options.stan_file, options.stan_data)
    _require_output(options.out, (".nc",), *in_use)
    if options.report:
        _require_output(options.report, (".html",), options.out, *in_use)
    model, _, training = _training(options)
    _log.info("Fitting %s on %d rows and %d columns", training["y"].name, *training["X"].shape)
    model.fit(**training).save(options.out, training_data=not options.no_training_data)
    print(", ".join(f"{name}={value}" for name, value in model.settings_.items()))
    print(model.diagnostics())
    if model.linear:
        print(model.coefficients().map(as_text).to_string(index_names=False))
    _log.info("Saved %s", options.out)
    if options.report:
        bnnstan.write_report(model, options.report)
        _log.info("Wrote %s", options.report)


def predict(options: Namespace) -> None:
    _require_output(options.out, (".csv", ".nc"), options.model, options.data)
    tails_of(options.level)
    is_model = options.out.suffix.lower() == ".nc"
    if is_model and options.keep:
        raise InputError("--keep needs a CSV output.")
    source = read_cells(options.data, options.sheet)
    kept = source.table[_named(source.table, options.keep)]
    model = bnnstan.load(options.model)
    table = _for_model(model, source, options.decimal)
    if is_model:
        model.save(options.out, predict=table, level=options.level)
    else:
        predictions = model.predict_distribution(table).to_frame(options.level)
        if outside := predictions["outside"].sum():
            _log.info("%d row(s) lie outside the training data; see the column 'outside'.", outside)
        write_csv(kept.join(predictions, lsuffix="_input"), options.out)
    _log.info("Wrote %d predictions to %s", len(table), options.out)


def _folding(options: Namespace, table: pd.DataFrame) -> dict[str, Any]:
    groups, time = (
        table[find_column(table, name)] if name else None for name in (options.group, options.time)
    )
    return {"folds": options.folds, "holdout": options.holdout, "groups": groups, "time": time}


def evaluate(options: Namespace) -> None:
    if options.out:
        _require_output(options.out, (".csv",), options.data, options.stan_file, options.stan_data)
    model, table, training = _training(options)
    results = bnnstan.evaluate(model, **training, **_folding(options, table))
    print(with_errors(means_and_errors(results, "model", HEADLINE)).to_string(index_names=False))
    print("\nLower is better, and coverage_95 should be near 0.95. ± is the standard error over folds.")
    if options.out:
        write_csv(results, options.out)


def compare(options: Namespace) -> None:
    from bnnstan.report.comparison import FILES, write_comparison

    model, table, training = _training(options)
    options.out.mkdir(parents=True, exist_ok=True)
    for name in FILES:
        require_new_output(options.out / name, (options.data, options.stan_file, options.stan_data))
    chosen = {
        "methods": options.methods,
        "likelihoods": options.likelihoods,
        "store": options.out / "finished",
    }
    results = bnnstan.compare(model, **training, **_folding(options, table), **chosen)
    print(write_comparison(results, f"Models of {training['y'].name}", options.out))
    _log.info("Wrote %s", options.out / "report.html")
    if failed := results["error"].notna().sum():
        raise BnnstanError(f"{failed} fit(s) failed. Running again retries only those.")


def _held_out(model: bnnstan.BNNRegressor, options: Namespace) -> tuple[pd.DataFrame, pd.Series]:
    target = model.fit_.design.target.name
    table = with_target(
        _for_model(model, read_cells(options.data, options.sheet), options.decimal, target), target
    )
    return table, table[target]


def calibrate(options: Namespace) -> None:
    _require_output(options.out, (".nc",), options.model, options.data)
    model = bnnstan.load(options.model)
    model.calibrate(*_held_out(model, options)).save(options.out)
    _log.info("Calibrated on %d rows, and saved %s", model.settings_["conformal_rows"], options.out)


def report(options: Namespace) -> None:
    _require_output(options.out, (".html",), options.model, options.data)
    model = bnnstan.load(options.model)
    bnnstan.write_report(model, options.out, *(_held_out(model, options) if options.data else ()))
    _log.info("Wrote %s", options.out)
