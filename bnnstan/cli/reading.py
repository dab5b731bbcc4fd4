"""From a command's arguments to tables and checked output paths."""

import re
from argparse import Namespace
from collections.abc import Hashable, Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bnnstan.data.encoder import Encoder
from bnnstan.data.inference import given_parts, infer, refuse_missing_code
from bnnstan.data.names import find_column
from bnnstan.data.tables import Cells, read_cells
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


def file_hints(options: Namespace, table: pd.DataFrame) -> dict[str, Any]:
    """What the flags --decimal, --missing and --schema say, as fields of `Hints`."""
    schema: dict[Hashable, dict[str, Any]] = {}
    for flag in vars(options).get("schema") or ():
        # A name may hold a colon, and so may a value.
        found = re.fullmatch(r"(.+?):(\w+)=(.*)", flag) or re.fullmatch(r"(.+):()(\w+)", flag)
        if not found:
            raise InputError(
                f"--schema {flag!r} must be COLUMN:KIND or COLUMN:PART=VALUE, such as zip:category."
            )
        name, part, value = found.groups()
        listed = value.split(",") if part in ("missing", "levels") else value
        schema.setdefault(find_column(table, name), {})[part or "kind"] = listed
    return {"schema": schema, "missing": vars(options).get("missing"), "decimal": options.decimal}


def read_columns(
    options: Namespace, passed: Iterable[Hashable] = ()
) -> tuple[pd.DataFrame, dict[str, Any], dict[str, Any]]:
    """The table; the arguments X, y and sample_weight; and the model's options that concern columns.

    The columns `passed` are no inputs, but stay in X, as the censoring column does.
    """
    source, given = read_cells(options.data, options.sheet), vars(options)
    text = source.table
    target, weights, group, time, censored = (
        None if given.get(name) is None else find_column(text, given[name])
        for name in ("target", "weights", "group", "time", "censored")
    )
    drop, columns, linear, shared, categorical = (
        named_columns(text, given.get(name) or ())
        for name in ("drop", "columns", "linear", "keep_in_network", "categorical")
    )
    passed = [find_column(text, name) for name in [*passed, censored] if name is not None]
    if clash := [name for name in linear if name in (target, *drop)]:
        raise InputError(f"The linear column {clash[0]!r} is the target, or is dropped.")
    chosen = [name for name in columns or text if columns or name not in (weights, group)]
    names = list(
        dict.fromkeys([*(name for name in [*chosen, *linear] if name not in (target, *drop)), *passed])
    )
    categorical = [name for name in categorical if name in names]
    has_classes = given.get("outcome") == "class" or given.get("levels")
    labels = [*categorical, group if group not in names else None, censored, target if has_classes else None]
    hints = file_hints(options, text)
    used = list(dict.fromkeys(filter(None, [*names, target, weights, group, time])))
    others = [name for name in used if name not in names]
    table, schema = source.read(
        used, target, categorical=list(filter(None, labels)), passed=[*passed, *others], **hints
    )
    training = {
        "X": table[names],
        "y": table[target] if target else None,
        "sample_weight": table[weights] if weights else None,
    }
    params = {"categorical": categorical, "linear": linear, "keep_in_network": shared}
    return table, training, params | {"schema": schema, "missing": hints["missing"]}


def read_for_encoder(encoder: Encoder, source: Cells, options: Namespace, *others: Hashable) -> pd.DataFrame:
    """The columns that the model reads, and `others`, as the model's schema and the flags convert them.

    They are matched by name even if the model was fitted to an array.
    """
    saved = {each.name: each for each in [*encoder.others, *(column.reading for column in encoder.columns)]}
    names = list(dict.fromkeys([*(column.name for column in encoder.columns), *others]))
    found = [find_column(source.table, name) for name in names]
    hints = replace(source.hints, **file_hints(options, source.table))
    flagged = given_parts(source.table, hints)
    schema = {}
    for name, own in zip(names, found, strict=True):
        reading = saved.get(str(name))
        if reading and flagged[own].get("kind", reading.kind) != reading.kind:
            raise InputError(
                f"The model reads column {name!r} as a {reading.kind}, which cannot be changed now."
            )
        schema[name] = (asdict(reading) if reading else {}) | flagged[own]
    table = source.table[found].set_axis(names, axis=1)
    converted = pd.DataFrame(infer(table, replace(hints, schema=schema, passed=others)).values)
    for column in encoder.columns if hints.missing != [] else ():
        if column.reading.kind == "number" and not column.is_passed:
            span = np.array([column.lowest, column.highest])
            refuse_missing_code(table[column.name], converted[column.name].to_numpy(), span)
    return converted


def schema_text(schema: pd.DataFrame, most: int | None = 30) -> str:
    """For a terminal. Past `most` columns, the plain numbers are only counted."""
    is_plain = (schema["kind"] == "number") & (schema["details"] == "")
    shown = schema[~is_plain] if most and len(schema) > most else schema
    rows = [["column", *schema.columns], *shown.reset_index().to_numpy().tolist()]
    widths = [max(map(len, own)) for own in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows] if len(shown) else []
    if len(shown) < len(schema):
        lines.append(f"{is_plain.sum():,} columns of plain numbers")
    return "\n".join(lines)
