"""The target: which values it can take, and how a Stan program is given them."""

from dataclasses import dataclass

import numpy as np

from bnnstan.data.scaling import centre_and_spread


@dataclass(frozen=True)
class Outcome:
    """The map between the user's y and the Stan program's."""

    name: str
    centre: float
    spread: float
    is_log: bool
    highest: float
    """The largest training value, on the program's scale."""

    @classmethod
    def fit(cls, name: str, y: np.ndarray, is_log: bool, standardise: bool) -> "Outcome":
        values = np.log(y) if is_log else y
        centre, spread = centre_and_spread(values) if standardise else (0.0, 1.0)
        return cls(name, centre, spread, is_log, float(values.max() - centre) / spread)

    def encode(self, y: np.ndarray) -> np.ndarray:
        if self.is_log:
            y = np.log(y, out=np.full(y.shape, -np.inf), where=y > 0)
        return (y - self.centre) / self.spread

    def decode(self, values: np.ndarray) -> np.ndarray:
        y = self.centre + self.spread * values
        with np.errstate(over="ignore"):
            return np.exp(y) if self.is_log else y

    def log_slope(self, y: np.ndarray) -> np.ndarray:
        """What `encode` adds to a log density."""
        return -np.log(self.spread * (np.where(y > 0, y, np.inf) if self.is_log else np.ones_like(y)))
