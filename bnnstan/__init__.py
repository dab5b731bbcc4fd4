"""Bayesian neural-network regression, with the model written in Stan."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bnnstan import data, plots
    from bnnstan.errors import BnnstanError, DataWarning, InputError, StanError, StanWarning
    from bnnstan.estimators.classifier import BNNClassifier
    from bnnstan.estimators.loading import load
    from bnnstan.estimators.regressor import BNNRegressor
    from bnnstan.posterior.predictive import Predictive
    from bnnstan.report.model import write_report
    from bnnstan.studies.evaluation import compare, evaluate
    from bnnstan.studies.recommendation import recommend

__version__ = "0.3.0"
__all__ = [
    "BNNClassifier",
    "BNNRegressor",
    "BnnstanError",
    "DataWarning",
    "InputError",
    "Predictive",
    "StanError",
    "StanWarning",
    "compare",
    "data",
    "evaluate",
    "load",
    "plots",
    "recommend",
    "write_report",
]

# Imported on first use, so that `bnnstan --help` does not wait for pandas and scikit-learn.
_HOMES = {
    "BNNRegressor": "estimators.regressor",
    "BNNClassifier": "estimators.classifier",
    "load": "estimators.loading",
    "evaluate": "studies.evaluation",
    "compare": "studies.evaluation",
    "recommend": "studies.recommendation",
    "write_report": "report.model",
    "Predictive": "posterior.predictive",
}


def __getattr__(name: str) -> Any:
    if name in ("amortized", "data", "plots"):
        return import_module(f"bnnstan.{name}")
    if name in __all__:
        return getattr(import_module(f"bnnstan.{_HOMES.get(name, 'errors')}"), name)
    raise AttributeError(f"module 'bnnstan' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
