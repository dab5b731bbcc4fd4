"""The commands that work on tables and models."""

import logging
from argparse import Namespace
from functools import partial
from typing import Any

import pandas as pd

import bnnstan
from bnnstan.cli.printing import finish_fit, print_evaluation
from bnnstan.cli.reading import named_columns, read_for_encoder, read_training, require_output
from bnnstan.data.names import find_column
from bnnstan.data.tables import read_cells, with_target
from bnnstan.errors import BnnstanError, InputError
from bnnstan.files import require_new_output
from bnnstan.posterior.predictive import tails_of
from bnnstan.report.tables import write_csv

_log = logging.getLogger(__name__)


def fit(options: Namespace) -> None:
    in_use = (options.data, options.stan_file, options.stan_data)
    require_output(options.out, (".nc",), *in_use)
    if options.report:
        require_output(options.report, (".html",), options.out, *in_use)
    model, _, training = read_training(options)
    _log.info("Fitting %s on %d rows and %d columns", training["y"].name, *training["X"].shape)
    model.fit(**training)
    finish_fit(
        model,
        options,
        partial(model.save, options.out, not options.no_training_data, keep_inputs=options.keep_inputs),
    )
    _log.info("Saved %s", options.out)
    if options.report:
        bnnstan.write_report(model, options.report)
        _log.info("Wrote %s", options.report)


def predict(options: Namespace) -> None:
    require_output(options.out, (".csv", ".nc"), options.model, options.data)
    tails_of(options.level)
    is_model = options.out.suffix.lower() == ".nc"
    if is_model and options.keep:
        raise InputError("--keep needs a CSV output.")
    source = read_cells(options.data, options.sheet)
    kept = source.table[named_columns(source.table, options.keep)]
    model = bnnstan.load(options.model)
    table = read_for_encoder(model.fit_.design.encoder, source, options.decimal)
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


def _held_out(model: bnnstan.BNNRegressor, options: Namespace) -> tuple[pd.DataFrame, pd.Series]:
    target = model.fit_.design.target.name
    table = with_target(
        read_for_encoder(
            model.fit_.design.encoder, read_cells(options.data, options.sheet), options.decimal, target
        ),
        target,
    )
    return table, table[target]


def calibrate(options: Namespace) -> None:
    require_output(options.out, (".nc",), options.model, options.data)
    model = bnnstan.load(options.model)
    model.calibrate(*_held_out(model, options)).save(options.out)
    _log.info("Calibrated on %d rows, and saved %s", model.settings_["conformal_rows"], options.out)


def report(options: Namespace) -> None:
    require_output(options.out, (".html",), options.model, options.data)
    model = bnnstan.load(options.model)
    bnnstan.write_report(model, options.out, *(_held_out(model, options) if options.data else ()))
    _log.info("Wrote %s", options.out)
