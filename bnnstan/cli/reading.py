"""From a command's arguments to tables, a model and checked output paths."""

import json
from argparse import Namespace
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import Any

import pandas as pd

import bnnstan
from bnnstan.data.encoder import Encoder
from bnnstan.data.names import find_column
from bnnstan.data.tables import Cells, read_cells, with_target
from bnnstan.errors import InputError
from bnnstan.files import require_new_output

_KNOWN_SUFFIXES = {".nc", ".html", ".csv", ".tsv", ".xls", ".xlsx", ".ods", ".parquet", ".stan", ".json"}


def require_output(path: Path, suffixes: tuple[str, ...], *in_use: Path | None) -> None:
    require_new_output(path, in_use)
    # Swapped arguments must not put a model over a table, or CSV text in a workbook.
    if path.suffix.lower() in _KNOWN_SUFFIXES.difference(suffixes):
        raise InputError(f"The name of the output {path} must end in {' or '.join(suffixes)}.")


def named_columns(table: pd.DataFrame, lists: Iterable[str]) -> list[Hashable]:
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


def read_training(options: Namespace) -> tuple[bnnstan.BNNRegressor, pd.DataFrame, dict[str, Any]]:
    """The model, the table, and the arguments X, y and sample_weight."""
    model = bnnstan.BNNRegressor(progress=None)
    given = {
        name: value
        for name, value in vars(options).items()
        if name in model.get_params() and value is not None
    }
    model.set_params(**given | {"stan_data": options.stan_data and _stan_data(options.stan_data)})
    if options.command != "compare":
        model.to_spec()
    source = read_cells(options.data, options.sheet)
    text = source.table
    target, weights, group, time = (
        None if name is None else find_column(text, name)
        for name in map(vars(options).get, ("target", "weights", "group", "time"))
    )
    left_out = {target, *named_columns(text, options.drop)}
    chosen = named_columns(text, options.columns) or [name for name in text if name not in (weights, group)]
    linear, shared = named_columns(text, options.linear), named_columns(text, options.keep_in_network)
    if clash := [name for name in linear if name in left_out]:
        raise InputError(f"The linear column {clash[0]!r} is the target, or is dropped.")
    names = [name for name in dict.fromkeys([*chosen, *linear]) if name not in left_out]
    categorical = [name for name in named_columns(text, options.categorical) if name in names]
    used = dict.fromkeys(filter(None, [*names, target, weights, group, time]))
    table = with_target(source.with_numbers(options.decimal, list(used), [*categorical, group]), target)
    training = {"X": table[names], "y": table[target], "sample_weight": table[weights] if weights else None}
    return model.set_params(categorical=categorical, linear=linear, keep_in_network=shared), table, training


def read_for_encoder(encoder: Encoder, source: Cells, decimal: str | None, *others: Hashable) -> pd.DataFrame:
    """The columns that the model reads, matched by name even if it was fitted to an array."""
    columns = encoder.columns
    names = [*(column.name for column in columns), *others]
    found = [find_column(source.table, name) for name in names]
    labels = [own for own, column in zip(found, columns, strict=False) if column.kind == "category"]
    return source.with_numbers(decimal, found, labels).set_axis(names, axis=1)
