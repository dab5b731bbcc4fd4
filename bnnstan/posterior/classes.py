"""The predicted probabilities of classes, or of a rating's levels."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bnnstan.errors import InputError
from bnnstan.posterior.batches import Batched, credible_interval


class Probabilities(Batched, ABC):
    """Arrays have a column for each of `labels`."""

    @abstractmethod
    def _chances(self, rows: slice) -> np.ndarray:
        """By draw, label and row."""

    @property
    def labels(self) -> list[Any]:
        """The classes, or the levels in their order."""
        return self._target.labels or self._target.levels

    @cached_property
    def probabilities(self) -> np.ndarray:
        return self._map(lambda rows: self._chances(rows).mean(axis=0)).T

    def probability_draws(self) -> np.ndarray:
        """By posterior draw, row and label."""
        return self._map(self._chances).transpose(0, 2, 1)

    def probability_interval(self, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """The central credible interval of each probability."""
        lower, upper = self._map(lambda rows: credible_interval(self._chances(rows), level))
        return lower.T, upper.T

    def positions(self, y: Any) -> np.ndarray:
        """Each label's place among `labels`."""
        given = np.full(len(self), y, object) if np.ndim(y) == 0 else np.asarray(y, object).ravel()
        if len(given) != len(self):
            raise InputError(f"y has {len(given)} values, but the table has {len(self)} rows.")
        places = pd.Series(given, dtype=object).map({label: place for place, label in enumerate(self.labels)})
        if places.isna().any():
            known = ", ".join(map(repr, self.labels[:20]))
            raise InputError(f"{given[places.isna()][0]!r} is none of the model's labels, which are {known}.")
        return places.to_numpy(int)

    def _label_names(self, prefix: str) -> list[str]:
        return [
            f"{prefix}_{label:.15g}" if isinstance(label, float) else f"{prefix}_{label}"
            for label in self.labels
        ]


class ClassPredictive(Probabilities):
    """For each row, the probability of each class, and how sure that is."""

    @property
    def most_likely(self) -> np.ndarray:
        return np.array(self.labels)[self.probabilities.argmax(axis=1)]

    def logpmf(self, y: Any) -> np.ndarray:
        """The log probability of each row's label."""
        return self._log_density(self.positions(y).astype(float), np.zeros(len(self), int))

    def sample(self, size: int = 1, random_state: Any = None) -> np.ndarray:
        """`size` simulated labels (rows) for all table rows (columns), each from one posterior draw."""
        return np.array(self.labels)[self._sample(size, random_state).astype(int)]

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """The most likely class, then each class's probability, then the ends of its credible interval."""

        def summarise(rows: slice) -> np.ndarray:
            chances = self._chances(rows)
            return np.vstack([chances.mean(axis=0), *credible_interval(chances, level)])

        names = [name for prefix in ("probability", "lower", "upper") for name in self._label_names(prefix)]
        values = self._map(summarise)
        table = pd.DataFrame(values.T, self._index, names).assign(outside=self.outside)
        table.insert(0, "prediction", np.array(self.labels)[values[: len(self.labels)].argmax(axis=0)])
        return table

    def _chances(self, rows: slice) -> np.ndarray:
        return self._fit.means(self._codes[rows]).transpose(0, 2, 1)
