"""The netCDF file: ArviZ's groups and the whole model. docs/saved-models.md describes the format."""

import hashlib
import itertools
import json
import sys
from contextlib import nullcontext
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from bnnstan import __version__
from bnnstan.data.inputs import Observations
from bnnstan.errors import InputError
from bnnstan.files import PathLike
from bnnstan.model.design import Design
from bnnstan.posterior.fit import Fit
from bnnstan.posterior.predictive import Predictive

FORMAT = 2

_DRAW = ("chain", "draw")
_DIMENSIONS = {
    "W_in": ("feature", "first_unit"),
    "b_in": ("first_unit",),
    "W_hidden": ("hidden_layer", "from_unit", "to_unit"),
    "b_hidden": ("hidden_layer", "to_unit"),
    "W_out": ("last_unit", "head"),
    "b_out": ("head",),
    "beta": ("linear_feature",),
    "input_scale": ("feature",),
    "layer_scale": ("layer",),
}


def _group(variables: dict[str, Any], attrs: dict[str, Any] | None = None, **coords: Any) -> xr.Dataset:
    group = xr.Dataset(variables, attrs=attrs)
    return group.assign_coords(
        {name: coords.get(str(name), np.arange(size)) for name, size in group.sizes.items()}
    )


def _posterior(fit: Fit) -> xr.Dataset:
    variables: dict[str, Any] = {}
    encoder = fit.design.encoder
    labels = {
        dimension: list(itertools.compress(encoder.feature_names, wanted))
        for dimension, wanted in (("feature", encoder.is_network), ("linear_feature", encoder.is_linear))
    }
    sizes = {dimension: len(names) for dimension, names in labels.items()}
    for name, value in fit.parameters.items():
        own, shape = _DIMENSIONS.get(name, ()), value.shape[2:]
        # An edited program may have given a familiar name another shape.
        if len(own) != len(shape) or any(
            sizes.setdefault(*pair) != pair[1] for pair in zip(own, shape, strict=True)
        ):
            own = tuple(f"{name}_dim_{axis}" for axis in range(len(shape)))
        variables[name] = ((*_DRAW, *own), value)
    return _group(variables, {"inference_library": "bnnstan"}, **labels)


def _replicated(fit: Fit, codes: np.ndarray) -> np.ndarray:
    draws = np.arange(len(fit.positions))
    seeds = np.random.default_rng(fit.used["seed"]).integers(2**32, size=len(draws))
    return fit.design.target.decode(fit.replicate(codes, draws, seeds)).reshape(*fit.chains_and_draws, -1)


def _training_groups(fit: Fit, training: Observations) -> dict[str, xr.Dataset]:
    kept = len(training.y)
    label = (
        "all training rows"
        if kept == fit.training_rows
        else f"a random {kept} of {fit.training_rows} training rows"
    )
    log_likelihood = fit.log_likelihood(training.codes, training.y).reshape(*fit.chains_and_draws, -1)
    variables: dict[str, Any] = {
        "observed_data": {"y": ("row", training.y)},
        "constant_data": {
            "inputs": (("row", "column"), training.codes),
            "case_weight": ("row", training.weights),
        },
        "log_likelihood": {"y": ((*_DRAW, "row"), log_likelihood)},
        "posterior_predictive": {"y": ((*_DRAW, "row"), _replicated(fit, training.codes))},
    }
    columns = [column.name for column in fit.design.encoder.columns]
    return {
        name: _group(each, {"rows": label}, row=training.rows, column=columns)
        for name, each in variables.items()
    }


def _prediction_group(fit: Fit, codes: np.ndarray, level: float) -> xr.Dataset:
    summary = Predictive(fit, codes).to_frame(level).astype(float)
    variables: dict[str, Any] = {name: ("new_row", summary[name].to_numpy()) for name in summary}
    return _group({"y": ((*_DRAW, "new_row"), _replicated(fit, codes)), **variables}, {"level": level})


def checksum(
    description: str, source: str, parameters: dict[str, np.ndarray], *others: np.ndarray | None
) -> str:
    digest = hashlib.sha256(f"{description}\0{source}".encode())
    for values in (*map(parameters.get, sorted(parameters)), *others):
        if values is not None:
            digest.update(np.ascontiguousarray(values, dtype="<f8").tobytes())
    return digest.hexdigest()


def plain(value: Any) -> Any:
    return sorted(value, key=str) if isinstance(value, set | frozenset) else np.asarray(value).tolist()


def netcdf_bytes(data: xr.DataTree | xr.Dataset, encoding: dict[str, Any] | None = None) -> bytes:
    """Built in memory, because HDF5 does not survive a full disk."""
    # Beside a Dask client, xarray asks the cluster for a lock, and fails on a file with no name.
    dask = sys.modules.get("dask")
    with dask.config.set(scheduler="synchronous") if dask else nullcontext():
        return bytes(data.to_netcdf(engine="h5netcdf", encoding=encoding))


def to_bytes(
    fit: Fit, estimator: dict[str, Any], new_codes: np.ndarray | None = None, level: float = 0.95
) -> bytes:
    """The whole file. `estimator` is what the regressor needs back; `new_codes` adds predictions."""
    design = fit.design
    description = json.dumps(
        {
            "estimator": estimator,
            **design.describe(),
            "used": fit.used,
            "is_markov": fit.is_markov,
            "notes": fit.notes,
            "training_rows": fit.training_rows,
        },
        default=plain,
    )
    attrs = {
        "bnnstan_format": FORMAT,
        "written_with": f"bnnstan {__version__}, xarray {version('xarray')}",
        "model": description,
        "stan_source": design.program.source,
        "sha256": checksum(
            description, design.program.source, fit.parameters, fit.coefficients, fit.conformal_scores
        ),
    }
    groups = {"posterior": _posterior(fit)}
    if fit.stats:
        groups["sample_stats"] = _group({name: (_DRAW, value) for name, value in fit.stats.items()})
    if fit.traces:
        groups["optimisation"] = _group(
            {name: (("chain", "check"), value) for name, value in fit.traces.items()}
        )
    if fit.coefficients is not None:
        terms = list(design.encoder.linear_terms.index)
        groups["coefficients"] = _group({"beta": ((*_DRAW, "term"), fit.coefficients)}, term=terms)
    if fit.conformal_scores is not None:
        groups["conformal"] = _group({"score": ("rank", fit.conformal_scores)})
    if fit.training is not None:
        groups |= _training_groups(fit, fit.training)
    if new_codes is not None:
        groups["predictions"] = _prediction_group(fit, new_codes, level)
    # Checksums make a damaged value an error when it is read.
    encoding = {
        f"/{name}": {key: {"fletcher32": True} for key in group.data_vars} for name, group in groups.items()
    }
    tree = xr.DataTree.from_dict({"/": xr.Dataset(attrs=attrs), **groups})
    return netcdf_bytes(tree, encoding)


def _arrays(tree: xr.DataTree, group: str) -> dict[str, np.ndarray]:
    return (
        {str(name): value.to_numpy() for name, value in tree[group].data_vars.items()}
        if group in tree
        else {}
    )


def read(path: PathLike) -> tuple[Fit, dict[str, Any]]:
    """The fit in a file, and the `estimator` that was saved with it."""
    if not Path(path).is_file():
        raise InputError(f"There is no model file {path}.")
    try:
        with xr.open_datatree(Path(path), engine="h5netcdf") as tree:
            found = int(tree.attrs["bnnstan_format"])
            if found > FORMAT:
                raise InputError(f"{path} has format {found}, from a newer bnnstan. Upgrade to read it.")
            description, source, parameters = (
                tree.attrs["model"],
                tree.attrs["stan_source"],
                _arrays(tree, "posterior"),
            )
            # Format 1 is format 2 without these two groups, and with no linear columns in its encoder.
            additions = _arrays(tree, "coefficients").get("beta"), _arrays(tree, "conformal").get("score")
            if checksum(description, source, parameters, *additions) != tree.attrs["sha256"]:
                raise ValueError("its checksum does not match")
            stats, traces, training = _arrays(tree, "sample_stats"), _arrays(tree, "optimisation"), None
            if "observed_data" in tree:
                y, given = tree["observed_data/y"], _arrays(tree, "constant_data")
                training = Observations(
                    given["inputs"], y.to_numpy(), given["case_weight"], y["row"].to_numpy()
                )
        saved = json.loads(description)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{path} is damaged, or is not a bnnstan model ({error}).") from error
    design = Design.restore(saved, source, saved["used"]["likelihood"])
    facts = (saved["used"], saved["is_markov"], saved["notes"], training, saved["training_rows"])
    return Fit(design, parameters, stats, traces, *facts, *additions), saved["estimator"]
