"""Rows to fit and rows to test on."""

import hashlib
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from bnnstan.estimators.regressor import BNNRegressor
from bnnstan.posterior.scores import score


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

    def score(self, model: BNNRegressor) -> dict[str, float]:
        predictive = model.predict_distribution(self.X_test)
        figures = score(predictive, self.y_test, self.test_weights)
        figures["epistemic_sd"] = predictive.epistemic_std.mean()
        figures["aleatoric_sd"] = predictive.aleatoric_std.mean()
        if self.truth is not None:
            figures["mse_true"] = np.mean((predictive.mean - self.truth) ** 2)
            is_covered = predictive.level_needed(self.y_test) < 0.95
            thirds = np.array_split(np.argsort(self.X_test.iloc[:, 0].to_numpy(), kind="stable"), 3)
            for name, rows in zip(("left", "middle", "right"), thirds, strict=True):
                figures[f"coverage_95_{name}"] = is_covered[rows].mean()
        return figures
