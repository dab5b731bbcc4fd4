"""From a fit, or the file that holds one, to a fitted estimator."""

from typing import Any

from bnnstan.estimators.base import with_tuples
from bnnstan.estimators.classifier import BNNClassifier
from bnnstan.estimators.regressor import BNNRegressor
from bnnstan.files import PathLike
from bnnstan.model.spec import options_in
from bnnstan.posterior import storage
from bnnstan.posterior.fit import Fit


def load(path: PathLike) -> BNNRegressor | BNNClassifier:
    """The model in a file that `save` wrote. Its Stan program is compiled if the cache lacks it."""
    model = restore(*storage.read(path))
    # Does the one-off work now, so that the first prediction is as quick as the rest.
    _ = model.fit_.noise
    return model


def restore(
    fit: Fit, saved: dict[str, Any], targets: storage.Targets | None = None
) -> BNNRegressor | BNNClassifier:
    # Nothing in a file chooses where data go, or how many threads run.
    parameters = with_tuples(saved["parameters"]) | dict.fromkeys(options_in("machine"))
    if parameters.get("stan_file") is not None:
        # A refit must use the saved program, not whatever file now has its name.
        parameters["stan_file"] = fit.design.program
    model = (BNNClassifier if fit.design.target.kind == "class" else BNNRegressor)(**parameters)
    model._adopt(fit, saved, targets)
    return model
