"""The one fitting function: from a spec and a table to a fit."""

import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from bnnstan import __version__
from bnnstan.data.inputs import Observations
from bnnstan.engine.toolchain import get_toolchain
from bnnstan.errors import DataWarning, StanWarning
from bnnstan.methods import NEED_EXECUTABLE, run_method
from bnnstan.methods.common import Draws
from bnnstan.model import kinds
from bnnstan.model.design import Design
from bnnstan.model.preparation import prepare, program_of
from bnnstan.model.spec import Spec
from bnnstan.posterior.coefficients import coefficient_draws
from bnnstan.posterior.consistency import check_consistency
from bnnstan.posterior.diagnostics import parameter_problems
from bnnstan.posterior.fit import Fit

# Training rows are kept up to this many values for each per-row group of the netCDF file.
_KEPT_VALUES = 1_000_000


def draw_seed(random_state: Any) -> int:
    """The seed to record. Without one, it is drawn afresh, so that any fit can be repeated."""
    if random_state is not None:
        kinds.SEED.require("random_state", random_state)
    if isinstance(random_state, Integral):
        return int(random_state)
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    return int(np.random.default_rng(random_state).integers(2**31))


def compile_program(spec: Spec) -> None:
    program_of(spec).compile(executable=spec.method in NEED_EXECUTABLE)


def _outcome_note(spec: Spec, design: Design) -> str:
    target = design.target
    if spec.stan_file is not None and target.kind == "real" and not target.knots:
        # Only its author knows which values such a program allows.
        return f"The target {target.name!r} is modelled by {design.program.name}."
    if target.is_log:
        return f"The log of the target {target.name!r} is modelled, so predictions are positive."
    return target.summary


def fit_table(
    spec: Spec, table: pd.DataFrame, y: Any, sample_weight: Any = None, whole: Design | None = None
) -> Fit:
    """`whole` is the design of the table that these rows are a fold of."""
    prepared = prepare(spec, table, y, sample_weight, whole)
    for note in prepared.notes:
        warnings.warn(note, DataWarning, stacklevel=4)
    design, seed = prepared.design, draw_seed(spec.random_state)
    design.program.compile(executable=spec.method in NEED_EXECUTABLE)
    model = design.model(prepared.merged)
    if spec.stan_file is not None:
        check_consistency(model, design.stan_columns)
    draws = run_method(model, spec, seed)
    for note in draws.notes:
        warnings.warn(note, stacklevel=4)
    notes = [_outcome_note(spec, design), *prepared.notes, *draws.notes]
    fit = assemble(spec, design, draws, seed, prepared.observed, notes)
    if spec.stan_file is not None:
        problems = parameter_problems(fit)
        for problem in problems:
            warnings.warn(problem, StanWarning, stacklevel=4)
        fit = replace(fit, notes=[*notes, *problems])
    if design.encoder.linear:
        fit = replace(fit, coefficients=coefficient_draws(fit, prepared.merged))
    return fit


def fit_prior(spec: Spec, table: pd.DataFrame, y: Any) -> tuple[Fit, np.ndarray]:
    """Draws from the prior, and the table's codes."""
    prepared, seed = prepare(spec, table, y), draw_seed(spec.random_state)
    draws = run_method(prepared.design.model(), Spec(n_jobs=spec.n_jobs, progress=spec.progress), seed)
    return assemble(spec, prepared.design, draws, seed, prepared.observed, []), prepared.observed.codes


def assemble(
    spec: Spec, design: Design, draws: Draws, seed: int, observed: Observations, notes: list[str]
) -> Fit:
    positions = draws.positions
    chains, length, dimension = positions.shape
    pooled = design.model().constrain(positions.reshape(-1, dimension))
    parameters = {name: value.reshape(chains, length, *value.shape[1:]) for name, value in pooled.items()}
    network = {"hidden": design.constants["width"], "prior": spec.prior}
    used = {
        "method": spec.method,
        "likelihood": spec.program_name if spec.stan_file is None else design.program.name,
        "outcome": design.target.kind,
        **(network if "width" in design.program.inputs else {}),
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
