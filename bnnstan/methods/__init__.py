"""Inference methods. Each is a function (model, settings, seed) -> Draws."""

from collections.abc import Callable

from bnnstan.engine.model import Model
from bnnstan.methods import advi, dropout, ensemble, hmc, ivon, mclmc, mle, nuts, subspace, vi
from bnnstan.methods.common import Draws, Settings

METHODS: dict[str, Callable[[Model, Settings, int], Draws]] = {
    "mclmc": mclmc.run,
    "nuts": nuts.run,
    "hmc": hmc.run,
    "advi": advi.run,
    "vi": vi.run,
    "mle": mle.run,
    "ensemble": ensemble.run,
    "dropout": dropout.run,
    "ivon": ivon.run,
    "subspace": subspace.run,
}
NEED_EXECUTABLE = ("nuts", "hmc", "advi")
