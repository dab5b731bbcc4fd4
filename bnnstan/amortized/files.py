"""A trained network's netCDF file: plain arrays and JSON. docs/saved-models.md describes it."""

from dataclasses import asdict
from typing import Any

import keras
import numpy as np
import xarray as xr

from bnnstan.amortized.data_sets import Layout
from bnnstan.files import PathLike, write_whole
from bnnstan.model.design import Design
from bnnstan.posterior.netcdf import Arrays, FileKind, by_name, netcdf_bytes

ESTIMATOR_FILE = FileKind(
    "an amortized estimator", 1, "bnnstan_amortized_format", "estimator", lambda groups: by_name(groups[""])
)


def write_network(
    path: PathLike, design: Design, layout: Layout, network: keras.Model, arrays: Arrays, **facts: Any
) -> None:
    facts = {**design.describe(), "program": design.program.name, "layout": asdict(layout), **facts}
    weights = np.concatenate([each.ravel() for each in network.get_weights()], dtype=np.float32)
    arrays = arrays | {"weights": weights}
    variables = {
        name: ([f"{name}_dim_{axis}" for axis in range(each.ndim)], each) for name, each in arrays.items()
    }
    attrs = ESTIMATOR_FILE.attributes(facts, design.program.source, {"": arrays})
    write_whole(path, netcdf_bytes(xr.Dataset(variables, attrs=attrs)))
