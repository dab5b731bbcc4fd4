"""Writing a saved model, with ArviZ's groups and labelled dimensions. `storage` reads it."""

import itertools
from importlib.metadata import version
from typing import Any

import numpy as np
import xarray as xr

from bnnstan import __version__
from bnnstan.model.design import Design
from bnnstan.model.groups import CALENDAR, Group
from bnnstan.posterior.coefficients import term_names
from bnnstan.posterior.fit import Fit
from bnnstan.posterior.netcdf import netcdf_bytes
from bnnstan.posterior.predictive import predictive_of
from bnnstan.posterior.storage import MODEL_FILE, Targets, replicated

_DRAW = ("chain", "draw")
_SUMMARIES = ("mean", "sd", "epistemic_sd", "aleatoric_sd", "lower", "upper", "mean_lower", "mean_upper")
_DIMENSIONS = {
    "W_in": ("feature", "first_unit"),
    "b_in": ("first_unit",),
    "W_hidden": ("hidden_layer", "from_unit", "to_unit"),
    "b_hidden": ("hidden_layer", "to_unit"),
    "W_out": ("last_unit", "head"),
    "b_out": ("head",),
    "beta": ("linear_feature",),
    "W_direct": ("feature", "head"),
    "input_scale": ("input_column",),
    "interaction_scale": ("input_column",),
    "curve_scale": ("curve",),
    "b_level": ("level",),
    "b_slope": ("slope_level",),
    "level_scale": ("pooled_column",),
    "layer_scale": ("layer",),
}


def _group(variables: dict[str, Any], attrs: dict[str, Any] | None = None, **coords: Any) -> xr.Dataset:
    group = xr.Dataset(variables, attrs=attrs)
    return group.assign_coords(
        {name: coords.get(str(name), np.arange(size)) for name, size in group.sizes.items()}
    )


def _level_names(design: Design, group: Group) -> list[str]:
    column = design.encoder.columns[group.column]
    codes = [f"{value:.15g}" for value in group.values]
    levels = CALENDAR.strftime("%m-%d") if group.is_calendar else codes or column.levels
    return [f"{column.name}={level}" for level in [*levels, "(missing)"][: group.count]]


def _labels(design: Design) -> dict[str, list[str]]:
    """Of the dimensions that stand for the table's columns."""
    encoder, constants = design.encoder, design.constants
    owners = [column.name for column in encoder.columns for _ in column.feature_names]
    inputs, columns = (
        list(itertools.compress(each, encoder.is_network)) for each in (encoder.feature_names, owners)
    )
    linear = list(itertools.compress(encoder.feature_names, encoder.is_linear))
    cosines = [f"{inputs[each.place]}:cos{k + 1}" for each in design.curves for k in range(each.harmonics)]
    slopes = zip(constants.get("slope_term", ()), constants.get("slope_group", ()), strict=True)
    return {
        "feature": inputs + cosines,
        "input_column": list(dict.fromkeys(columns)),
        "linear_feature": linear,
        "curve": [inputs[each.place] for each in design.curves],
        "pooled_column": [encoder.columns[group.column].name for group in design.groups],
        "level": [name for group in design.groups for name in _level_names(design, group)],
        "slope_level": [
            f"{linear[term - 1]}:{name}"
            for term, group in slopes
            for name in _level_names(design, design.groups[group - 1])
        ],
    }


def _posterior(fit: Fit) -> xr.Dataset:
    variables: dict[str, Any] = {}
    labels, dimensions = _labels(fit.design), _DIMENSIONS
    if "column_of" not in fit.design.program.inputs:
        dimensions = dimensions | {"input_scale": ("feature",)}
    sizes = {dimension: len(names) for dimension, names in labels.items()}
    for name, value in fit.parameters.items():
        own, shape = dimensions.get(name, ()), value.shape[2:]
        # An edited program may have given a familiar name another shape.
        if len(own) != len(shape) or any(
            sizes.setdefault(*pair) != pair[1] for pair in zip(own, shape, strict=True)
        ):
            own = tuple(f"{name}_dim_{axis}" for axis in range(len(shape)))
        variables[name] = ((*_DRAW, *own), value)
    return _group(variables, {"inference_library": "bnnstan"}, **labels)


def _training_groups(fit: Fit, targets: Targets) -> dict[str, xr.Dataset]:
    kept, rows = len(targets.y), fit.training_rows
    label = "all training rows" if kept == rows else f"a random {kept} of {rows} training rows"
    variables: dict[str, Any] = {
        "observed_data": {"y": ("row", targets.y)},
        "log_likelihood": {"y": ((*_DRAW, "row"), targets.log_likelihood)},
        "posterior_predictive": {"y": ((*_DRAW, "row"), targets.replicated)},
    }
    if targets.censoring is not None:
        variables["observed_data"]["censored"] = ("row", targets.censoring)
    if fit.training is not None:
        variables["constant_data"] = {
            "inputs": (("row", "column"), fit.training.codes),
            "case_weight": ("row", fit.training.weights),
        }
    columns = [column.name for column in fit.design.encoder.columns]
    return {
        name: _group(each, {"rows": label}, row=targets.rows, column=columns)
        for name, each in variables.items()
    }


def _prediction_group(fit: Fit, codes: np.ndarray, level: float) -> xr.Dataset:
    predictive, target = predictive_of(fit, codes), fit.design.target
    variables: dict[str, Any] = {"y": ((*_DRAW, "new_row"), replicated(fit, codes))}
    if target.kind != "class":
        summary = predictive.to_frame(level)
        variables |= {name: ("new_row", summary[name].to_numpy(float)) for name in _SUMMARIES}
    if target.levels:
        lower, upper = predictive.probability_interval(level)
        # A label can be any text, which a variable's name cannot.
        chances = {
            "probability": predictive.probabilities,
            "probability_lower": lower,
            "probability_upper": upper,
        }
        variables |= {name: (("new_row", "label"), values) for name, values in chances.items()}
    variables["outside"] = ("new_row", predictive.outside.astype(float))
    return _group(variables, {"level": level}, label=list(map(str, target.labels)) or target.levels)


def to_bytes(
    fit: Fit,
    estimator: dict[str, Any],
    targets: Targets | None,
    new_codes: np.ndarray | None = None,
    level: float = 0.95,
) -> bytes:
    """The whole file. `estimator` is what an estimator needs back, and `new_codes` adds predictions.

    The inputs of `fit.training` are written if it has any.
    """
    groups = {"posterior": _posterior(fit)}
    if fit.stats:
        groups["sample_stats"] = _group({name: (_DRAW, value) for name, value in fit.stats.items()})
    if fit.traces:
        groups["optimisation"] = _group(
            {name: (("chain", "check"), value) for name, value in fit.traces.items()}
        )
    if fit.coefficients is not None:
        groups["coefficients"] = _group(
            {"beta": ((*_DRAW, "term"), fit.coefficients)}, term=term_names(fit.design)
        )
    if fit.conformal_scores is not None:
        groups["conformal"] = _group({"score": ("rank", fit.conformal_scores)})
    if targets is not None:
        groups |= _training_groups(fit, targets)
    if new_codes is not None:
        groups["predictions"] = _prediction_group(fit, new_codes, level)
    facts = {
        "estimator": estimator,
        **fit.design.describe(),
        "used": fit.used,
        "is_markov": fit.is_markov,
        "notes": fit.notes,
        "training_rows": fit.training_rows,
    }
    arrays = {
        name: {str(key): values.to_numpy() for key, values in group.data_vars.items()}
        for name, group in groups.items()
    }
    attrs = MODEL_FILE.attributes(facts, fit.design.program.source, arrays)
    attrs["written_with"] = f"bnnstan {__version__}, xarray {version('xarray')}"
    # Checksums make a damaged value an error when it is read.
    encoding = {f"/{name}": {key: {"fletcher32": True} for key in own} for name, own in arrays.items()}
    return netcdf_bytes(xr.DataTree.from_dict({"/": xr.Dataset(attrs=attrs), **groups}), encoding)
