"""From a spec and a table to a design and its rows. Bad input is refused here, before any compile."""

import itertools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bnnstan import limits
from bnnstan.data import inputs
from bnnstan.data.encoder import Encoder
from bnnstan.data.names import without_repeated_columns
from bnnstan.engine.program import Program, read_program
from bnnstan.errors import InputError
from bnnstan.files import STAN_FOLDER, find_stan_file
from bnnstan.model.assignment import assign_columns
from bnnstan.model.baselines import baselines
from bnnstan.model.curves import Curve, curve_constants, find_curves
from bnnstan.model.design import Design
from bnnstan.model.groups import find_groups, group_constants
from bnnstan.model.spec import Spec
from bnnstan.model.target import read_target
from bnnstan.model.user_data import user_constants

# Of the target's sd. Without a floor, noise-free data would drive the step size to zero.
_NOISE_FLOOR = 1e-3
_MOST_CASES = 100_000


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
        find_stan_file(spec.stan_file) if spec.stan_file else STAN_FOLDER / f"{spec.program_name}.stan"
    )


def default_hidden(rows: int, features: int) -> tuple[int, ...]:
    if rows < 4000:
        return (12, 12) if features > 300 else (20, 20)
    return (32, 32) if rows < 100_000 else (48, 48)


def stan_constants(spec: Spec, encoder: Encoder, rows: int) -> dict[str, Any]:
    features = int(encoder.is_network.sum())
    widths = default_hidden(rows, features) if spec.widths is None else spec.widths
    weights = sum((before + 1) * after for before, after in itertools.pairwise([features, *widths, 1]))
    limits.require_within(weights, limits.WEIGHTS, "weights in this network", "Use fewer or narrower layers.")
    if spec.full_rank:
        limits.require_within(weights, limits.FULL_RANK_WEIGHTS, "weights for full-rank ADVI")
    # The methods' own numbers of draws are within the limit for any network that is.
    stored = weights * (spec.chains or 1) * (spec.draws or 1)
    limits.require_within(stored, limits.STORED_VALUES, "values to store (weights times chains times draws)")
    owners = [place for place, column in enumerate(encoder.columns) for _ in column.feature_names]
    columns, column_of = np.unique(np.array(owners, int)[encoder.is_network], return_inverse=True)
    return {
        "D": features,
        "Q": len(columns),
        "column_of": (column_of + 1).tolist(),
        "is_leading": [1] * len(columns),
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


def _cases(spec: Spec, weights: np.ndarray) -> np.ndarray:
    """The rows that show what the target is like. One that counts many cases is there many times."""
    if not spec.weights_are_counts:
        return np.flatnonzero(weights)
    copies = np.ceil(weights * min(1, _MOST_CASES / weights.sum()))
    return np.repeat(np.arange(len(weights)), copies.astype(int))


def prepare(
    spec: Spec, table: pd.DataFrame, y: Any, sample_weight: Any = None, whole: Design | None = None
) -> Prepared:
    """With no `y`, the target is on the program's own scale.

    If the rows are one fold of a table, `whole` is that table's design. It settles what the columns and
    the target are, but no centre or scale.
    """
    program, weights = program_of(spec), inputs.as_weights(sample_weight, len(table))
    target = read_target(spec, table, y, weights, whole.target if whole else None)
    roles = assign_columns(spec, program, table)
    takes_indices = {"level", "level_count"} <= program.inputs
    if roles.varying and not takes_indices:
        raise InputError("varying needs a Stan program that is built on the bundled includes.")
    outcome = target.outcome(spec, program, _cases(spec, weights), whole.target if whole else None)
    encoder, observed, merged, notes = inputs.encode_training(
        table.drop(columns=roles.left_out),
        target.values,
        weights,
        roles.categorical,
        spec.widths != (),
        passed=roles.passed.values(),
        censoring=target.censoring,
        is_discrete=outcome.is_discrete,
        weights_are_counts=spec.weights_are_counts,
        takes_indices=takes_indices,
        linear=roles.linear,
        schema=spec.schema,
        missing=spec.missing,
        target=target.name,
        whole=whole.encoder if whole else None,
    )
    if np.isclose(merged.weights.sum(), len(merged.y)):
        # Copies of a row are no evidence here, so they must not shape the outcome either.
        outcome = target.outcome(spec, program, merged.rows, whole.target if whole else None)
    encoder = encoder.with_linear(without_repeated_columns(table), [*roles.linear], [*roles.shared])
    # The paper's plain network, and linear regression, have no curves and read numbers only as amounts.
    is_rich = spec.prior == "learned" and spec.widths != ()
    groups = find_groups(encoder, merged, roles.varying.values(), is_rich) if takes_indices else []
    constants = stan_constants(spec, encoder, len(merged.y)) | outcome.constants
    curves: list[Curve] = []
    if is_rich and "X_beyond" in program.inputs:
        curves, is_leading = find_curves(encoder, merged, np.array(constants["column_of"], int) - 1)
        constants["is_leading"] = is_leading.astype(int).tolist()
    constants |= curve_constants(curves) | group_constants(groups, encoder, roles.varying)
    constants |= user_constants(spec, program, encoder, roles.passed)
    design = Design(program, constants, encoder, outcome, roles.passed, curves, groups)
    if program.inputs & {"log_rate", "log_share"}:
        design = replace(design, constants=baselines(outcome, dict(design.model(merged).rows)) | constants)
    empty = design.model()
    if taken := {*empty.rows, "N"}.intersection(spec.stan_data or ()):
        raise InputError(f"stan_data cannot set {min(taken)}, which comes from the table.")
    program.select(empty.data(design.rows(merged.codes[:1])))
    if encoder.linear:
        _require_linear_term(design)
    return Prepared(design, observed, merged, notes)
