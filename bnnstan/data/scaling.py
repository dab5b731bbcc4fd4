"""Putting features and the target on the scale that the priors assume."""

from typing import Any

import numpy as np

# In robust standard deviations. No Gaussian value lies this far out.
_EXTREME = 6.0
_OFFSET = 0.381966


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


def blurred_summaries(values: np.ndarray, count: int) -> tuple[float, float, float, list[float]]:
    """A bound below, the median, a bound above, and `count` values spread as these are. None is a cell.

    People pass saved models on. So each quantile is the mean of five neighbours, and every figure moves
    to a lattice of sixteenths of a standard deviation, which unlike rounding does not depend on the units.
    """
    centre, spread = centre_and_spread(values)
    step, ordered = spread / 16, np.sort(values)

    def cell_of(value: Any) -> Any:
        # Regular data fall on simple fractions of a step, where rounding error would choose the side.
        return np.floor((value - centre) / step - _OFFSET)

    def blurred(value: Any) -> Any:
        return centre + step * (cell_of(value) + _OFFSET + 0.5)

    lowest, highest = blurred(ordered[0]) - step, blurred(ordered[-1]) + step
    if ordered[0] >= 0:
        lowest = max(lowest, 0.0)
    quantiles = blurred(smoothed_quantiles(ordered, count)).clip(lowest)
    median = max(lowest, blurred(smoothed_quantiles(ordered, 1)[0]))
    return float(min(lowest, ordered[0])), float(median), float(max(highest, ordered[-1])), quantiles.tolist()


def smoothed_quantiles(ordered: np.ndarray, count: int) -> np.ndarray:
    """Means of runs of five values that do not overlap, repeated if the values are too few for `count`."""
    runs = min(count, max(1, len(ordered) // 5))
    starts = ((np.arange(runs) + 0.5) * len(ordered) / runs - 2.5).clip(0).astype(int)
    means = np.array([ordered[start : start + 5].mean() for start in starts])
    return means[np.arange(count) * runs // count]
