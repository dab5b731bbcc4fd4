"""The commands that work on tables and models."""

import logging
from argparse import Namespace
from functools import partial
from typing import Any

import pandas as pd

import bnnstan
from bnnstan.cli.modelling import read_training
from bnnstan.cli.printing import finish_fit, print_evaluation
from bnnstan.cli.reading import read_for_encoder, require_output, schema_text
from bnnstan.data.names import find_column
from bnnstan.data.tables import read_cells, with_target
from bnnstan.errors import BnnstanError, InputError
from bnnstan.estimators.base import BNNEstimator
from bnnstan.files import require_new_output
from bnnstan.report.tables import write_csv

_log = logging.getLogger(__name__)


def fit(options: Namespace) -> None:
    in_use = (options.data, options.stan_file, options.stan_data)
    require_output(options.out, (".nc",), *in_use)
    if options.report:
        require_output(options.report, (".html",), options.out, *in_use)
    if options.keep_inputs and options.no_training_data:
        raise InputError("Give --keep-inputs or --no-training-data, not both.")
    model, _, training = read_training(options)
    _log.info("Fitting %s on %d rows and %d columns", training["y"].name, *training["X"].shape)
    model.fit(**training)
    print(schema_text(model.schema_), model.notes_[0], sep="\n\n")
    finish_fit(
        model,
        options,
        partial(model.save, options.out, not options.no_training_data, keep_inputs=options.keep_inputs),
    )
    _log.info("Saved %s", options.out)
    if options.report:
        bnnstan.write_report(model, options.report)
        _log.info("Wrote %s", options.report)


def _folding(options: Namespace, table: pd.DataFrame) -> dict[str, Any]:
    groups, time = (
        table[find_column(table, name)] if name else None for name in (options.group, options.time)
    )
    return {"folds": options.folds, "holdout": options.holdout, "groups": groups, "time": time}


def evaluate(options: Namespace) -> None:
    if options.out:
        require_output(options.out, (".csv",), options.data, options.stan_file, options.stan_data)
    model, table, training = read_training(options)
    results = bnnstan.evaluate(model, **training, **_folding(options, table))
    print_evaluation(results)
    if options.out:
        write_csv(results, options.out)


def compare(options: Namespace) -> None:
    from bnnstan.report.comparison import FILES, write_comparison

    model, table, training = read_training(options)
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


def _held_out(model: BNNEstimator, options: Namespace) -> tuple[pd.DataFrame, pd.Series]:
    design, censored = model.fit_.design, filter(None, [model._censored])
    source = read_cells(options.data, options.sheet)
    table = with_target(
        read_for_encoder(design.encoder, source, options, design.target.name, *censored), design.target.name
    )
    return table, table[design.target.name]


def calibrate(options: Namespace) -> None:
    require_output(options.out, (".nc",), options.model, options.data)
    model = bnnstan.load(options.model)
    if isinstance(model, bnnstan.BNNClassifier):
        raise InputError("A model of classes has no prediction intervals to calibrate.")
    model.calibrate(*_held_out(model, options)).save(options.out, keep_inputs=options.keep_inputs)
    _log.info("Calibrated on %d rows, and saved %s", model.settings_["conformal_rows"], options.out)


def report(options: Namespace) -> None:
    require_output(options.out, (".html",), options.model, options.data)
    model = bnnstan.load(options.model)
    bnnstan.write_report(model, options.out, *(_held_out(model, options) if options.data else ()))
    _log.info("Wrote %s", options.out)
