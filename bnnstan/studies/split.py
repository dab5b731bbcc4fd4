"""Rows to fit and rows to test on."""

import hashlib
import warnings
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bnnstan.estimators.base import BNNEstimator
from bnnstan.estimators.refits import Sample, exposure_of, some
from bnnstan.posterior.baselines import with_baselines
from bnnstan.posterior.held_out import predicted


@dataclass(frozen=True)
class Split:
    X: pd.DataFrame
    y: pd.Series
    X_test: pd.DataFrame
    y_test: pd.Series
    weights: np.ndarray | None = None
    test_weights: np.ndarray | None = None
    truth: np.ndarray | None = None
    """In a simulation, the true mean of each test row."""

    most_shown: ClassVar[int] = 3000
    """Test rows in figures and in a saved model."""

    def digest(self) -> str:
        digest = hashlib.sha256()
        for part in vars(self).values():
            table = pd.DataFrame(part)
            digest.update(repr(list(table.dtypes.items())).encode())
            digest.update(pd.util.hash_pandas_object(table, index=False).to_numpy())
        return digest.hexdigest()

    def score(self, model: BNNEstimator) -> dict[str, Any]:
        figures = model.scores(self.X_test, self.y_test, self.test_weights)
        if model.fit_.design.target.kind == "class":
            return figures
        predictive = model.predict_distribution(self.X_test)
        figures["epistemic_sd"] = predictive.epistemic_std.mean()
        figures["aleatoric_sd"] = predictive.aleatoric_std.mean()
        if self.truth is not None:
            figures["mse_true"] = np.mean((predictive.mean - self.truth) ** 2)
            is_covered = predictive.level_needed(self.y_test) < 0.95
            thirds = np.array_split(np.argsort(self.X_test.iloc[:, 0].to_numpy(), kind="stable"), 3)
            for name, rows in zip(("left", "middle", "right"), thirds, strict=True):
                figures[f"coverage_95_{name}"] = is_covered[rows].mean()
        return figures


@dataclass(frozen=True)
class CheckedSplit(Split):
    """Gives what a verdict needs beside its scores."""

    clusters: np.ndarray | None = None
    diagnoses: bool = False

    def score(self, model: BNNEstimator) -> dict[str, Any]:
        fit, kept = model.fit_, some(np.arange(len(self.y_test)), self.most_shown)
        with warnings.catch_warnings(action="ignore"):
            train = Sample.of(self.X, self.y, self.weights).read_by(model)
            test = Sample.whole(self.X_test, self.y_test, self.test_weights).take(kept).read_by(model)
        rows = replace(predicted(fit, test), clusters=None if self.clusters is None else self.clusters[kept])
        return super().score(model) | {
            "held_out": with_baselines(rows, fit.design.encoder, train, test, exposure_of(model), False),
            "problems": model.diagnostics().problems if self.diagnoses else (),
        }
