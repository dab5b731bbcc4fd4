"""From a spec and a table to a design and its rows. Bad input is refused here, before any compile."""

import difflib
import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bnnstan import limits
from bnnstan.data import inputs
from bnnstan.data.encoder import Encoder
from bnnstan.data.names import without_repeated_columns
from bnnstan.data.scaling import rounding_error
from bnnstan.engine.program import Program, read_program
from bnnstan.errors import InputError
from bnnstan.files import STAN_FOLDER, find_stan_file
from bnnstan.model.design import Design
from bnnstan.model.outcome import Outcome
from bnnstan.model.spec import Spec

# Of the target's sd. Without a floor, noise-free data would drive the step size to zero.
_NOISE_FLOOR = 1e-3


@dataclass(frozen=True)
class Prepared:
    design: Design
    observed: inputs.Observations
    """The rows as given."""
    merged: inputs.Observations
    """The rows to fit."""
    notes: list[str]


def program_of(spec: Spec) -> Program:
    if isinstance(spec.stan_file, Program):
        return spec.stan_file
    return read_program(
        find_stan_file(spec.stan_file) if spec.stan_file else STAN_FOLDER / f"{spec.likelihood}.stan"
    )


def default_hidden(rows: int) -> tuple[int, ...]:
    return (20, 20) if rows < 4000 else (32, 32) if rows < 20_000 else (48, 48)


def _require_declared(program: Program, option: str, name: str) -> None:
    if name not in program.inputs:
        close = difflib.get_close_matches(str(name), program.inputs, 1)
        advice = f" Did you mean {close[0]!r}?" if close else ""
        raise InputError(f"{option} names {name!r}, but {program.name} declares no such data.{advice}")


def _given_data(spec: Spec, program: Program) -> dict[str, Any]:
    if spec.nu and "nu_fixed" not in program.inputs:
        raise InputError(f"nu cannot be fixed, since {program.name} declares no data nu_fixed.")
    given = {}
    for name, value in (spec.stan_data or {}).items():
        _require_declared(program, "stan_data", name)
        try:
            given[name] = np.asarray(value, dtype=float).tolist()
        except (TypeError, ValueError):
            raise InputError(
                f"The Stan data {name!r} must be a number or a rectangular array of numbers."
            ) from None
    return given


def stan_constants(spec: Spec, encoder: Encoder, rows: int) -> dict[str, Any]:
    widths = default_hidden(rows) if spec.widths is None else spec.widths
    features = int(encoder.is_network.sum())
    weights = sum((before + 1) * after for before, after in itertools.pairwise([features, *widths, 1]))
    limits.require_within(weights, limits.WEIGHTS, "weights in this network", "Use fewer or narrower layers.")
    if spec.full_rank:
        limits.require_within(weights, limits.FULL_RANK_WEIGHTS, "weights for full-rank ADVI")
    # The methods' own numbers of draws are within the limit for any network that is.
    stored = weights * (spec.chains or 1) * (spec.draws or 1)
    limits.require_within(stored, limits.STORED_VALUES, "values to store (weights times chains times draws)")
    return {
        "D": features,
        "P": int(encoder.is_linear.sum()),
        "L": len(widths),
        "width": list(widths),
        "learn_scales": int(spec.prior == "learned"),
        "prior_scale": float(spec.prior_scale),
        "noise_floor": _NOISE_FLOOR,
        "noise_prior_scale": 1.0,
        "nu_fixed": float(spec.nu or 0),
    }


def _require_linear_term(design: Design) -> None:
    shape = design.model().shapes.get("beta") if "X_linear" in design.program.inputs else None
    if shape != (design.constants["P"],):
        raise InputError("Linear columns need a Stan program with the data X_linear and a vector[P] beta.")


def prepare(spec: Spec, table: pd.DataFrame, y: Any, sample_weight: Any = None) -> Prepared:
    """With no `y`, the target is on the program's own scale."""
    name = "y" if getattr(y, "name", None) is None else str(y.name)
    weights = inputs.as_weights(sample_weight, len(table))
    values = np.ones(len(table)) if y is None else inputs.as_vector(y, len(table), "y")
    if y is not None:
        inputs.require_usable_target(values[weights > 0], name, spec.log_target)
    categorical = inputs.column_names(table, spec.categorical)
    encoder, observed, merged, notes = inputs.encode_training(
        table, values, weights, categorical, spec.widths != ()
    )
    linear, shared = (inputs.column_names(table, each) for each in (spec.linear, spec.keep_in_network))
    encoder = encoder.with_linear(without_repeated_columns(table), linear, shared)
    constants = stan_constants(spec, encoder, len(merged.y))
    program = program_of(spec)
    if y is None:
        target = Outcome(name, 0.0, 1.0, spec.log_target, 1.0)
    else:
        target = Outcome.fit(name, merged.y, spec.log_target, standardise="y_raw" not in program.inputs)
        notes += inputs.target_notes(observed.y, name)
        # Otherwise the noise could shrink to a spike on each common value.
        constants["noise_floor"] += rounding_error(target.encode(merged.y))
    design = Design(program, constants | _given_data(spec, program), encoder, target)
    empty = design.model()
    if taken := {*empty.rows, "N"}.intersection(spec.stan_data or ()):
        raise InputError(f"stan_data cannot set {min(taken)}, which comes from the table.")
    program.select(empty.data(empty.rows))
    if encoder.linear:
        _require_linear_term(design)
    return Prepared(design, observed, merged, notes)
