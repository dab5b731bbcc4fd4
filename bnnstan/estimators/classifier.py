"""BNNClassifier: for a target of two or more classes."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from bnnstan.estimators.base import BNNEstimator
from bnnstan.estimators.parameters import with_parameters
from bnnstan.model.spec import Spec, options_in


@with_parameters(without=options_in("target"))
class BNNClassifier(ClassifierMixin, BNNEstimator):
    """Bayesian neural-network classification on a Stan program. Every option has a default.

    Attributes
    ----------
    classes_ : array of the labels, sorted.
    idata_ : ArviZ data, as the installed ArviZ reads it from the saved file.
    schema_ : table of how each column is read, and why.
    settings_ : dict of what was used, with every default resolved.
    notes_ : list of what was done to the data, and of dropped chains.
    """

    def to_spec(self) -> Spec:
        """The options, checked."""
        return Spec(**self.get_params(), outcome="class")

    @property
    def classes_(self) -> np.ndarray:
        return np.array(self._checked_fit().design.target.labels)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's probability of each of `classes_`. `predict_distribution` has their intervals."""
        return self.predict_distribution(X).probabilities

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class."""
        return self.classes_[self.predict_proba(X).argmax(axis=1)]
