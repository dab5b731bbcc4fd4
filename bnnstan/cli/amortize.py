"""The `amortize` commands."""

import logging
from argparse import Namespace

from bnnstan import amortized
from bnnstan.cli.modelling import read_stan_data
from bnnstan.cli.reading import read_columns, read_for_encoder, require_output
from bnnstan.data.names import find_column
from bnnstan.data.tables import read_cells, with_target
from bnnstan.errors import InputError
from bnnstan.posterior.predictive import tails_of
from bnnstan.report.tables import as_text, write_csv

_log = logging.getLogger(__name__)


def _train(options: Namespace) -> None:
    require_output(options.out, (".nc",), options.data, options.stan_file, options.stan_data)
    table, training, columns = read_columns(options)
    estimator = amortized.train(
        options.stan_file,
        training["X"],
        training["y"],
        table[find_column(table, options.group)],
        schema=columns["schema"],
        stan_data=read_stan_data(options.stan_data),
        **{name: getattr(options, name) for name in ("sizes", "self_consistency", "effort", "random_state")},
    )
    estimator.save(options.out)
    print(estimator.calibration().map(as_text).to_string(index_names=False))
    print("\nThis is the network's calibration on new simulations, before any correction.")
    _log.info("Saved %s", options.out)


def _apply(options: Namespace) -> None:
    require_output(options.out, (".csv", ".nc"), options.estimator, options.data)
    tails_of(options.level)
    if options.models:
        options.models.mkdir(parents=True, exist_ok=True)
        if any(options.models.iterdir()):
            raise InputError(f"{options.models} is not empty. Choose a new folder for the models.")
    estimator, source = amortized.load(options.estimator), read_cells(options.data, options.sheet)
    if not isinstance(estimator, amortized.Estimator):
        raise InputError(f"{options.estimator} compares models, and is used from Python.")
    target, group = estimator.design.target.name, source.table[find_column(source.table, options.group)]
    table = with_target(read_for_encoder(estimator.design.encoder, source, options, target), target)
    inferences = estimator.infer_groups(
        table,
        table[target],
        group[table.index],
        refit=not options.no_refit,
        random_state=options.random_state,
    )
    summary = inferences.summary(options.level)
    if options.models:
        # By number, since a label can be any text.
        summary["model"] = [f"{number + 1}.nc" for number in range(len(summary))]
        for name, model in zip(summary["model"], inferences.values(), strict=True):
            model.save(options.models / name)
    if options.out.suffix.lower() == ".nc":
        inferences.save(options.out)
    else:
        write_csv(summary.reset_index(allow_duplicates=True), options.out)
    fate = "are marked" if options.no_refit else "were refitted by NUTS"
    _log.info(
        "Wrote %d groups to %s; %d failed a check and %s",
        len(summary),
        options.out,
        sum(summary["failed"] != ""),
        fate,
    )


def amortize(options: Namespace) -> None:
    (_train if options.step == "train" else _apply)(options)
