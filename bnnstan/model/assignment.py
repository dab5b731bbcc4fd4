"""What each column of the table is for, by the options that name it."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from bnnstan.data.inputs import column_names
from bnnstan.data.names import find_column
from bnnstan.engine.program import Program
from bnnstan.errors import InputError
from bnnstan.model.spec import Spec
from bnnstan.model.user_data import levels_name, require_per_row


@dataclass(frozen=True)
class Assignment:
    """Every name is the table's own."""

    categorical: list[str]
    linear: list[str]
    shared: list[str]
    varying: dict[str, str]
    """From a linear column to the category that its slope varies by."""
    passed: dict[str, str]
    """From the name of per-row Stan data to its column."""
    left_out: list[str]


def named(table: pd.DataFrame, chosen: Any) -> list[str]:
    """The table's labels for a name or position, or for a collection of them."""
    return [str(find_column(table, name)) for name in column_names(table, chosen)]


def _passed(spec: Spec, program: Program, table: pd.DataFrame) -> dict[str, str]:
    wanted = dict(spec.stan_columns or {})
    for name in wanted:
        require_per_row(program, "stan_columns", name)
    if spec.exposure is not None:
        require_per_row(program, "exposure", "exposure")
        wanted["exposure"] = spec.exposure
    return dict(zip(wanted, named(table, wanted.values()), strict=True))


def assign_columns(spec: Spec, program: Program, table: pd.DataFrame) -> Assignment:
    passed, left_out = _passed(spec, program, table), named(table, spec.censored)
    slopes, groups = (named(table, each) for each in (spec.varying, (spec.varying or {}).values()))
    linear = list(dict.fromkeys(named(table, spec.linear) + slopes))
    indices = [column for name, column in passed.items() if levels_name(name) in program.inputs]
    categorical = list(dict.fromkeys(named(table, spec.categorical) + groups + indices))
    if clash := {*passed.values(), *left_out}.intersection(linear + groups):
        raise InputError(f"Column {min(clash)!r} is no input, so it cannot be part of a linear term.")
    if clash := set(groups).intersection(linear):
        raise InputError(f"A slope varies by {min(clash)!r}, so that column cannot be linear too.")
    left_out = [name for name in left_out if name not in passed.values()]
    return Assignment(
        [name for name in categorical if name not in left_out],
        linear,
        named(table, spec.keep_in_network),
        dict(zip(slopes, groups, strict=True)),
        passed,
        left_out,
    )
