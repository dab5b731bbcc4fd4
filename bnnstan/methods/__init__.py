"""Inference methods. Each is a function (model, settings, seed) -> Draws."""

from collections.abc import Callable

from bnnstan.engine.model import Model
from bnnstan.methods import advi, hmc, mclmc, nuts
from bnnstan.methods.common import Draws, Settings

METHODS: dict[str, Callable[[Model, Settings, int], Draws]] = {
    "mclmc": mclmc.run,
    "nuts": nuts.run,
    "hmc": hmc.run,
    "advi": advi.run,
}
NEED_EXECUTABLE = ("nuts", "hmc", "advi")
