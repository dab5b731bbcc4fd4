"""A trained network's netCDF file: plain arrays and JSON. docs/saved-models.md describes it."""

import json
from dataclasses import asdict, fields
from pathlib import Path

import numpy as np
import xarray as xr

from bnnstan.amortized import networks
from bnnstan.amortized.comparison import ModelComparison, evidential_network
from bnnstan.amortized.data_sets import Layout
from bnnstan.amortized.estimator import Estimator
from bnnstan.amortized.neural_posterior import NeuralPosterior
from bnnstan.amortized.trust import SummaryCheck
from bnnstan.errors import InputError
from bnnstan.files import PathLike, write_whole
from bnnstan.model.design import Design
from bnnstan.posterior.storage import checksum, netcdf_bytes, plain

FORMAT = 1


def save(trained: Estimator | ModelComparison, path: PathLike) -> None:
    design = trained.design
    facts = {
        **design.describe(),
        "program": design.program.name,
        "layout": asdict(trained.layout),
        "settings": trained.settings,
    }
    if isinstance(trained, Estimator):
        network = trained.posterior.network
        arrays = {"prior": trained.posterior.prior, "ranks": trained.ranks, **asdict(trained.check)}
    else:
        network, facts["models"] = trained.network, trained.names
        arrays = {"simulated": trained.simulated, "sizes": trained.sizes}
    arrays["weights"] = np.concatenate([each.ravel() for each in network.get_weights()], dtype=np.float32)
    description = json.dumps(facts, default=plain)
    attrs = {
        "bnnstan_amortized_format": FORMAT,
        "estimator": description,
        "stan_source": design.program.source,
        "sha256": checksum(description, design.program.source, arrays),
    }
    variables = {
        name: ([f"{name}_dim_{axis}" for axis in range(each.ndim)], each) for name, each in arrays.items()
    }
    write_whole(path, netcdf_bytes(xr.Dataset(variables, attrs=attrs)))


def load(path: PathLike) -> Estimator | ModelComparison:
    """What `save` wrote."""
    if not Path(path).is_file():
        raise InputError(f"There is no estimator file {path}.")
    try:
        with xr.open_dataset(Path(path), engine="h5netcdf") as file:
            found, attrs = int(file.attrs["bnnstan_amortized_format"]), file.attrs
            arrays = {str(name): values.to_numpy() for name, values in file.data_vars.items()}
        if found <= FORMAT and checksum(attrs["estimator"], attrs["stan_source"], arrays) != attrs["sha256"]:
            raise ValueError("its checksum does not match")
    except Exception as error:
        raise InputError(f"{path} is damaged, or is not an amortized estimator ({error}).") from error
    if found > FORMAT:
        raise InputError(f"{path} has format {found}, from a newer bnnstan. Upgrade to read it.")
    facts = json.loads(attrs["estimator"])
    design, layout = Design.restore(facts, attrs["stan_source"], facts["program"]), Layout(**facts["layout"])
    with networks.seeded(0):
        if "models" in facts:
            network = evidential_network(len(facts["models"]), layout.shape(design))
        else:
            posterior = NeuralPosterior(arrays["prior"], layout.shape(design))
            network = posterior.network
    blank = network.get_weights()
    parts = np.split(arrays["weights"], np.cumsum([each.size for each in blank])[:-1])
    network.set_weights(
        [part.reshape(each.shape).astype(each.dtype) for part, each in zip(parts, blank, strict=True)]
    )
    if "models" in facts:
        return ModelComparison(
            design, layout, network, facts["models"], arrays["simulated"], arrays["sizes"], facts["settings"]
        )
    check = SummaryCheck(**{each.name: arrays[each.name] for each in fields(SummaryCheck)})
    return Estimator(design, layout, posterior, check, arrays["ranks"], facts["settings"])
