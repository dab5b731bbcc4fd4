"""The `predict` command. For a CSV output it needs no estimator, and so waits for few imports."""

import logging
from argparse import Namespace

from bnnstan.cli.reading import named_columns, read_for_encoder, require_output
from bnnstan.data.tables import read_cells
from bnnstan.errors import InputError
from bnnstan.execution.threads import thread_count
from bnnstan.posterior import storage
from bnnstan.posterior.predictive import predictive_of, tails_of
from bnnstan.report.tables import write_csv

_log = logging.getLogger(__name__)
_FEW_ROWS = 100


def predict(options: Namespace) -> None:
    require_output(options.out, (".csv", ".nc"), options.model, options.data)
    tails_of(options.level)
    is_model = options.out.suffix.lower() == ".nc"
    if is_model and options.keep:
        raise InputError("--keep needs a CSV output.")
    source = read_cells(options.data, options.sheet, every_row=True)
    kept = source.table[named_columns(source.table, options.keep)]
    fit, _, _ = saved = storage.read(options.model)
    encoder = fit.design.encoder
    table = read_for_encoder(encoder, source, options)
    if is_model:
        from bnnstan.estimators.loading import restore

        restore(*saved).save(options.out, predict=table, level=options.level)
    else:
        encoder.warn_of_unknown(codes := encoder.read(table))
        threads = 1 if len(table) < _FEW_ROWS else thread_count(None)
        predictions = predictive_of(fit, codes, threads, table.index).to_frame(options.level)
        if outside := predictions["outside"].sum():
            _log.info("%d row(s) lie outside the training data; see the column 'outside'.", outside)
        written = predictions.assign(row=table.index)
        kept = kept.rename(columns={name: f"{name}_input" for name in written})
        write_csv(kept.join(written), options.out)
    _log.info("Wrote %d predictions to %s", len(table), options.out)
