"""The steps on either side of a method: from a table to a design, and from draws to a fit."""

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bnnstan import __version__
from bnnstan.data import inputs
from bnnstan.data.names import without_repeated_columns
from bnnstan.data.scaling import rounding_error
from bnnstan.engine.program import Program, read_program
from bnnstan.engine.toolchain import get_toolchain
from bnnstan.errors import DataWarning
from bnnstan.estimators import options
from bnnstan.files import STAN_FOLDER, find_stan_file
from bnnstan.methods.common import Draws
from bnnstan.model.design import Design
from bnnstan.model.outcome import Outcome
from bnnstan.posterior.coefficients import require_linear_term
from bnnstan.posterior.fit import Fit

if TYPE_CHECKING:
    from bnnstan.estimators.regressor import BNNRegressor

# Training rows are kept up to this many values for each per-row group of the netCDF file.
_KEPT_VALUES = 1_000_000


def program_of(model: "BNNRegressor") -> Program:
    if isinstance(model.stan_file, Program):
        return model.stan_file
    return read_program(
        find_stan_file(model.stan_file) if model.stan_file else STAN_FOLDER / f"{model.likelihood}.stan"
    )


def prepare(
    model: "BNNRegressor", table: pd.DataFrame, y: Any, sample_weight: Any, warns: bool = True
) -> tuple[Design, inputs.Observations, inputs.Observations, list[str]]:
    """The design, the rows as given, the rows to fit, and notes. Bad input is refused here."""
    options.check_options(model)
    name = "y" if getattr(y, "name", None) is None else str(y.name)
    weights = inputs.as_weights(sample_weight, len(table))
    values = np.ones(len(table)) if y is None else inputs.as_vector(y, len(table), "y")
    if y is not None:
        inputs.require_usable_target(values[weights > 0], name, model.log_target)
    categorical = inputs.column_names(table, model.categorical)
    is_network = options.hidden_widths(model.hidden, 1) != ()
    encoder, observed, merged, notes = inputs.encode_training(table, values, weights, categorical, is_network)
    linear, shared = (inputs.column_names(table, each) for each in (model.linear, model.keep_in_network))
    encoder = encoder.with_linear(without_repeated_columns(table), linear, shared)
    widths = options.hidden_widths(model.hidden, len(merged.y))
    constants = options.stan_constants(model, encoder, widths)
    program = program_of(model)
    if y is None:
        target = Outcome(name, 0.0, 1.0, model.log_target, 1.0)
    else:
        target = Outcome.fit(name, merged.y, model.log_target, standardise="y_raw" not in program.inputs)
        notes += inputs.target_notes(observed.y, name)
        if "noise_floor" not in (model.stan_data or {}):
            # Otherwise the noise could shrink to a spike on each common value.
            constants["noise_floor"] += rounding_error(target.encode(merged.y))
    design = Design(program, constants, encoder, target)
    empty = design.model()
    program.select(empty.data(empty.rows))
    if encoder.linear:
        require_linear_term(design)
    for note in notes if warns else ():
        warnings.warn(note, DataWarning, stacklevel=3)
    return design, observed, merged, notes


def assemble(
    model: "BNNRegressor",
    design: Design,
    draws: Draws,
    seed: int,
    observed: inputs.Observations,
    notes: list[str],
) -> Fit:
    positions = draws.positions
    chains, length, dimension = positions.shape
    pooled = design.model().constrain(positions.reshape(-1, dimension))
    parameters = {name: value.reshape(chains, length, *value.shape[1:]) for name, value in pooled.items()}
    used = {
        "method": model.method,
        "likelihood": model.likelihood if model.stan_file is None else design.program.name,
        **(
            {"hidden": design.constants["width"], "prior": model.prior}
            if "width" in design.program.inputs
            else {}
        ),
        "parameters": dimension,
        **draws.used,
        "seed": seed,
        "bnnstan": __version__,
        "cmdstan": ".".join(map(str, get_toolchain().version)),
    }
    rows = len(observed.y)
    most = max(100, _KEPT_VALUES // max(chains * length, observed.codes.shape[1]))
    kept = observed.take(np.sort(np.random.default_rng(seed).permutation(rows)[:most]))
    stats, traces = draws.stacked("stats"), draws.stacked("traces")
    return Fit(design, parameters, stats, traces, used, draws.is_markov, notes, kept, rows)
