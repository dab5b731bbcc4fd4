"""Putting features and the target on the scale that the priors assume."""

from dataclasses import dataclass

import numpy as np

# In robust standard deviations. No Gaussian value lies this far out.
_EXTREME = 6.0


def centre_and_spread(values: np.ndarray) -> tuple[float, float]:
    """Mean and sd, with extreme values pulled in so that one of them cannot flatten the rest."""
    # Of distinct values too, or a column of mostly zeros would have no spread.
    for sample in (values, np.unique(values)):
        low, high = np.quantile(sample, [0.05, 0.95], method="nearest")
        if high > low:
            values = values.clip(low - 1.5 * (high - low), high + 1.5 * (high - low))
            break
    return float(values.mean()), float(values.std()) or 1.0


def soften_extremes(standardised: np.ndarray) -> np.ndarray:
    """Unchanged within six standard deviations, and logarithmic beyond."""
    beyond = np.maximum(np.abs(standardised) - _EXTREME, 0)
    return standardised.clip(-_EXTREME, _EXTREME) + np.sign(standardised) * np.log1p(beyond)


def rounding_error(values: np.ndarray) -> float:
    """The sd of rounding to the target's steps if one value is common, as in ratings and counts; else 0."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < 2 or counts.max() < max(5, 0.1 * len(values)):
        return 0.0
    return float(np.sort(np.abs(distinct - distinct[counts.argmax()]))[1] / np.sqrt(12))


@dataclass(frozen=True)
class Target:
    """The map between the user's y and the Stan program's."""

    name: str
    centre: float
    spread: float
    is_log: bool
    highest: float
    """The largest training value, on the program's scale."""

    @classmethod
    def fit(cls, name: str, y: np.ndarray, is_log: bool, standardise: bool) -> "Target":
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
