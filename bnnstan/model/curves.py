"""The inputs that are amounts: their ranks, on which Stan builds each one's curve, and their ranges."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bnnstan.data.encoder import Encoder
from bnnstan.data.scaling import soften_extremes

_RANK_POINTS = 33
_MARGIN = 0.002
_LINEAR_SHARE = 0.3
_KS = 1.0
_MS = 1.0


def most_harmonics(rows: int, amounts: int) -> int:
    """More rows resolve finer curves. A wide table shares a budget, since each cosine costs as much as an input."""
    return int(min(24, round(0.55 * _KS * rows ** (1 / 3)), max(1, 2.2 * _MS * rows**0.5 // max(1, amounts))))


@dataclass(frozen=True)
class Curve:
    place: int
    """Among the network's inputs."""
    harmonics: int
    points: list[float]
    """Standardised values at evenly spaced ranks. They lie between and just beyond the rows' own values."""


def _rank_points(distinct: np.ndarray, counts: np.ndarray) -> list[float]:
    """A rank blends three orders, so that neither a heap of ties nor a long gap takes up all of a curve."""
    orders = [np.cumsum(counts) - counts / 2, np.arange(len(distinct)), soften_extremes(distinct)]
    by_row, by_value, by_size = ((each - each[0]) / (each[-1] - each[0]) for each in orders)
    rank = (1 - _LINEAR_SHARE) * (by_row + by_value) / 2 + _LINEAR_SHARE * by_size
    points = np.interp(np.linspace(0, 1, _RANK_POINTS), rank, distinct)
    points[[0, -1]] += _MARGIN * (points[[0, -1]] - points[[1, -2]]) * _RANK_POINTS
    return points.tolist()


def standardised(encoder: Encoder, codes: np.ndarray) -> np.ndarray:
    """The network's inputs, with extreme values as they are."""
    wanted = encoder.is_network
    return (encoder.raw_features(codes) - np.array(encoder.centres)[wanted]) / np.array(encoder.spreads)[
        wanted
    ]


def find_curves(encoder: Encoder, codes: np.ndarray) -> list[Curve]:
    tallies = [np.unique(values, return_counts=True) for values in standardised(encoder, codes).T]
    amounts = {place: tally for place, tally in enumerate(tallies) if len(tally[0]) > 2}
    most = most_harmonics(len(codes), len(amounts))
    return [
        Curve(place, min(most, len(tally[0]) - 1), _rank_points(*tally)) for place, tally in amounts.items()
    ]


def curve_constants(curves: list[Curve]) -> dict[str, Any]:
    points = np.reshape([each.points for each in curves], (-1, _RANK_POINTS)).T
    return {
        "R": len(curves),
        "amount": [each.place + 1 for each in curves],
        "harmonics": [each.harmonics for each in curves],
        "rank_points": _RANK_POINTS,
        "rank_point": soften_extremes(points).tolist(),
    }


def curve_rows(curves: list[Curve], encoder: Encoder, codes: np.ndarray) -> dict[str, np.ndarray]:
    if not curves:
        return {"X_beyond": np.empty((len(codes), 0))}
    values = standardised(encoder, codes)[:, [each.place for each in curves]]
    low, high = np.transpose([(each.points[0], each.points[-1]) for each in curves])
    return {"X_beyond": (values - values.clip(low, high)).clip(-1e12, 1e12)}
