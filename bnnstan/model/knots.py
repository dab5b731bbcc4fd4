"""Where the default program's link may bend: its knots, each with the share of the rows at or below it."""

import numpy as np

Knots = tuple[np.ndarray, np.ndarray]

_KNOTS = 32
# Shares of the way from a bound to the nearest row. The link can steepen there, as a logarithm does.
_APPROACH = np.array([0.0, 0.01, 0.1, 0.4])
_LOG_KNOTS, _LOG_REACH = 64, 20.0


def _shares(y: np.ndarray, places: np.ndarray) -> np.ndarray:
    return (np.searchsorted(np.sort(y), places, side="right") + 0.5) / (len(y) + 1)


def _spread_over(y: np.ndarray) -> np.ndarray:
    """Close together where rows are many, yet with no long gap in a tail. None is a row's own value."""
    from scipy.special import ndtri

    values, counts = np.unique(y, return_counts=True)
    if len(values) == 1:
        return values[0] + np.array([-0.1, 0.1]) * (abs(values[0]) or 1)
    ranks = np.cumsum(counts) - counts / 2
    low, middle, high = np.quantile(values, [0.25, 0.5, 0.75])
    even = ndtri(ranks / len(y)) + np.arcsinh((values - middle) / (high - low))
    places = np.interp(np.linspace(even[0], even[-1], _KNOTS), even, values)
    places[[0, -1]] += 0.1 * (places[[0, -1]] - places[[1, -2]])
    return np.unique(places)


def continuous_knots(y: np.ndarray, lower: float | None, upper: float | None) -> Knots:
    low, high = -np.inf if lower is None else lower, np.inf if upper is None else upper
    inside = y[(low < y) & (y < high)]
    if not len(inside):
        inside = np.array([np.unique(y).mean()])
    places = _spread_over(inside)
    ends = []
    for end, bound, nearest in ((0, low, inside.min()), (-1, high, inside.max())):
        if np.isfinite(bound):
            margin = min(abs(places[end] - nearest), 0.1 * abs(nearest - bound))
            places[end] = nearest + np.sign(bound - nearest) * margin
            ends.append([bound] if np.any(y == bound) else bound + _APPROACH * (places[end] - bound))
    places = np.unique(np.concatenate([places, *ends]))
    shares = _shares(y, places)
    # A gap beside a mass gets the share of half a row.
    if np.any(y == low):
        shares[0] -= 0.5 / (len(y) + 1)
    if np.any(y == high):
        shares[-1] = shares[-2] + 0.5 / (len(y) + 1)
    return places, shares


def log_knots(y: np.ndarray) -> Knots:
    wide = np.geomspace(y.min() / _LOG_REACH, y.max() * _LOG_REACH, _LOG_KNOTS)
    # However narrow the rows' range is, the link needs knots within it to find their spread.
    places = np.unique(np.r_[0, wide, np.exp(_spread_over(np.log(y))[::4])])
    return places, _shares(y, places)


def count_knots(y: np.ndarray) -> Knots:
    """Half-way between whole numbers."""
    first = y.min() + (0.5 if y.min() == 0 else -0.5)
    inner = np.floor(_spread_over(y)[1:-1]) + 0.5
    places = np.unique(np.r_[first, inner, max(y.max() + 0.5, first + 1)].clip(first))
    return places, _shares(y, places)


def level_knots(y: np.ndarray, levels: np.ndarray) -> Knots:
    """Half-way between levels, and on the first and the last."""
    places = np.r_[levels[0], (levels[1:] + levels[:-1]) / 2, levels[-1]]
    shares = _shares(y, places)
    shares[[0, -1]] = shares[1] / 2, (1 + shares[-2]) / 2
    return places, shares
