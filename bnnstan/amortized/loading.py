"""From a file to the trained network that it holds."""

from dataclasses import fields

import numpy as np

from bnnstan.amortized import networks
from bnnstan.amortized.comparison import ModelComparison, evidential_network
from bnnstan.amortized.data_sets import Layout
from bnnstan.amortized.estimator import Estimator
from bnnstan.amortized.files import ESTIMATOR_FILE
from bnnstan.amortized.neural_posterior import NeuralPosterior
from bnnstan.amortized.trust import SummaryCheck
from bnnstan.files import PathLike
from bnnstan.model.design import Design


def load(path: PathLike) -> Estimator | ModelComparison:
    """What `save` wrote."""
    facts, source, groups = ESTIMATOR_FILE.read(path)
    design, layout = Design.restore(facts, source, facts["program"]), Layout(**facts["layout"])
    arrays = groups[""]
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
