"""The data that a user adds to a Stan program: constants, and columns of the table."""

import difflib
from collections.abc import Mapping
from typing import Any

import numpy as np

from bnnstan.data.encoder import Encoder
from bnnstan.engine.program import Program
from bnnstan.errors import InputError
from bnnstan.model.spec import Spec

_FROM_THE_TARGET = ("y", "y_raw", "y_lower", "y_upper", "case_weight")


def levels_name(name: str) -> str:
    """The Stan data that is given the number of levels of the index `name`."""
    return f"{name}_levels"


def _require_declared(program: Program, option: str, name: str) -> None:
    if name not in program.inputs:
        close = difflib.get_close_matches(str(name), program.inputs, 1)
        advice = f" Did you mean {close[0]!r}?" if close else ""
        raise InputError(f"{option} needs the data {name!r}, which {program.name} does not declare.{advice}")


def require_per_row(program: Program, option: str, name: str) -> None:
    _require_declared(program, option, name)
    if name in _FROM_THE_TARGET:
        raise InputError(f"{option} cannot set {name}, which bnnstan supplies.")
    if program.declarations[name].rank != 1:
        raise InputError(f"To take a column, {name} must be declared as vector[N] or array[N] int.")


def user_constants(
    spec: Spec, program: Program, encoder: Encoder, passed: Mapping[str, str]
) -> dict[str, Any]:
    if spec.nu:
        _require_declared(program, "nu", "nu_fixed")
    constants: dict[str, Any] = {}
    for name, label in passed.items():
        column = next(each for each in encoder.columns if each.name == label)
        if column.kind == "category":
            if name not in program.integers:
                raise InputError(
                    f"Column {label!r} holds labels, which are passed as level indices. "
                    f"That needs {name} to be declared as array[N] int."
                )
            constants[levels_name(name)] = len(column.levels)
    for name, value in (spec.stan_data or {}).items():
        _require_declared(program, "stan_data", name)
        try:
            constants[name] = np.asarray(value, dtype=float).tolist()
        except (TypeError, ValueError):
            raise InputError(
                f"The Stan data {name!r} must be a number or a rectangular array of numbers."
            ) from None
    return constants


def passed_rows(
    program: Program, encoder: Encoder, passed: Mapping[str, str], codes: np.ndarray
) -> dict[str, np.ndarray]:
    """Numbers as they are, and labels as indices from 1."""
    rows = {"exposure": np.ones(len(codes))} if "exposure" in program.inputs else {}
    places = {column.name: place for place, column in enumerate(encoder.columns)}
    for name, label in passed.items():
        rows[name] = values = codes[:, places[label]] + (encoder.columns[places[label]].kind == "category")
        if name in program.integers and (bad := values % 1 != 0).any():
            raise InputError(f"{name} is declared as int, but column {label!r} holds {values[bad][0]:g}.")
        if name == "exposure" and (bad := values <= 0).any():
            raise InputError(f"An exposure must be positive, but column {label!r} holds {values[bad][0]:g}.")
    return rows
