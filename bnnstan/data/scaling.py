"""Putting features and the target on the scale that the priors assume."""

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
