"""BNNRegressor: for a target that is a number, a count or a rating."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from bnnstan.data import inputs
from bnnstan.errors import DataWarning, InputError
from bnnstan.estimators.base import BNNEstimator
from bnnstan.estimators.parameters import with_parameters
from bnnstan.execution.threads import thread_count
from bnnstan.model.spec import Spec
from bnnstan.model.target import as_values
from bnnstan.posterior.predictive import Predictive


@with_parameters()
class BNNRegressor(RegressorMixin, BNNEstimator):
    """Bayesian neural-network regression on a Stan program. Every option has a default.

    Attributes
    ----------
    idata_ : ArviZ data, as the installed ArviZ reads it from the saved file.
    schema_ : table of how each column is read, and why.
    settings_ : dict of what was used, with every default resolved.
    notes_ : list of how the target is modelled, of what was done to the data, and of dropped chains.
    """

    def to_spec(self) -> Spec:
        """The options, checked."""
        spec = super().to_spec()
        if spec.outcome == "class":
            raise InputError("The outcome 'class' is BNNClassifier's.")
        return spec

    def predict(self, X: Any) -> np.ndarray:
        """The predictive mean. For a rating with labels, it is the mean position among them, from 0."""
        return self.predict_distribution(X).mean

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² of the predictive mean. `scores` has those that judge the whole distribution."""
        if labels := self._checked_fit().design.target.labels:
            y = as_values(y, len(y), labels)
        return super().score(X, y, sample_weight)

    def calibrate(self, X: Any, y: Any) -> Self:
        """Make the prediction intervals split-conformal, from rows that were not used to fit."""
        codes, values, censoring = self._held_out(X, y)
        fit, target = self.fit_, self.fit_.design.target
        if censoring is not None and censoring.any():
            raise InputError(
                "Censored rows cannot calibrate intervals, since their errors are unknown. Leaving them out "
                "would bias the rest, so calibrate on rows that were all followed to the end."
            )
        inputs.require_usable_target(values, target.name, target.is_log)
        # Training rows have small residuals, so they would give intervals that are too narrow.
        if (share := self._seen_share(codes, values, censoring)) is None:
            message = "This model holds no training data, so it cannot check that these rows are new to it."
            warnings.warn(message, DataWarning, stacklevel=2)
        elif share:
            raise InputError(
                f"About {share:.0%} of these rows were used to fit the model. Calibrate on new rows."
            )
        if len(values) < 19:
            warnings.warn(f"With {len(values)} rows, 95% intervals are infinite.", DataWarning, stacklevel=2)
        residuals = Predictive(fit, codes, thread_count(self.n_jobs)).scaled_residuals(values)
        used = fit.used | {"conformal_rows": len(values)}
        self.fit_ = replace(fit, conformal_scores=np.sort(residuals), used=used)
        return self
