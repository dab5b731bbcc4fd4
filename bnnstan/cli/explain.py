"""`bnnstan explain`: importance, effects, contrasts and group effects of a saved model."""

from argparse import Namespace

import pandas as pd

import bnnstan
from bnnstan.cli.printing import print_table
from bnnstan.cli.reading import read_for_encoder, require_output
from bnnstan.data.tables import read_cells
from bnnstan.errors import InputError
from bnnstan.report.tables import write_csv


def explain(options: Namespace) -> None:
    if options.out:
        require_output(options.out, (".csv",), options.model, options.data)
    if options.slope and not options.groups:
        raise InputError("--slope needs --groups.")
    model = bnnstan.load(options.model)
    encoder = model.fit_.design.encoder
    X = options.data and read_for_encoder(encoder, read_cells(options.data, options.sheet), options)
    if options.effect:
        table = model.effect(options.effect, X, options.level)
    elif options.groups:
        table = model.group_effects(options.groups, X, options.level, slope=options.slope)
    elif options.contrast:
        column, start, end = options.contrast
        change = model.contrast(column, start, end, X, options.level)
        table = change.to_frame().T.rename_axis("contrast") if isinstance(change, pd.Series) else change
    else:
        table = model.importance(X, options.level)
    if options.out:
        write_csv(table.reset_index(allow_duplicates=True), options.out)
    else:
        print_table(table)
