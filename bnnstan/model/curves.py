"""The inputs that are amounts: their ranks, on which Stan builds each one's curve, and their ranges."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bnnstan.data.encoder import Encoder
from bnnstan.data.inputs import Observations
from bnnstan.data.scaling import soften_extremes
from bnnstan.model import screening

_RANKS = np.linspace(0, 1, 33)
_LINEAR_SHARE = 0.3
# A saved model holds the points, so they summarise several rows each, and its ends lie on a lattice.
_ROWS_PER_POINT, _LATTICE, _LATTICE_OFFSET = 10, 64, 0.381966
_MOST_HARMONICS, _MOST_CELLS = 48, 60_000_000
_WIDE_COLUMNS = 100


@dataclass(frozen=True)
class Curve:
    place: int
    """Among the network's inputs."""
    harmonics: int
    points: list[float]
    """Standardised values at evenly spaced ranks. They lie between and just beyond the rows' own values."""

    def cosines(self, inputs: np.ndarray, first: int, last: int) -> np.ndarray:
        """Roughly what Stan will build. They serve only to choose how many it should."""
        ranks = np.interp(inputs[:, self.place], self.points, _RANKS)
        return np.cos(np.pi * np.outer(ranks, np.arange(first, last + 1)))


def _rank_points(distinct: np.ndarray, counts: np.ndarray) -> list[float]:
    """A rank blends three orders, so that neither a heap of ties nor a long gap takes up all of a curve."""
    orders = [np.cumsum(counts) - counts / 2, np.arange(len(distinct)), soften_extremes(distinct)]
    by_row, by_value, by_size = ((each - each[0]) / (each[-1] - each[0]) for each in orders)
    rank = (1 - _LINEAR_SHARE) * (by_row + by_value) / 2 + _LINEAR_SHARE * by_size
    ranks = np.linspace(0, 1, np.clip(counts.sum() // _ROWS_PER_POINT, 2, len(_RANKS)))
    points = np.interp(ranks + 0.01 * ranks * (1 - ranks), rank, distinct)
    cells = np.floor(points[[0, -1]] * _LATTICE - _LATTICE_OFFSET)
    points[[0, -1]] = (cells + np.array([0, 1]) + _LATTICE_OFFSET) / _LATTICE
    return np.interp(_RANKS, ranks, points).tolist()


def standardised(encoder: Encoder, codes: np.ndarray) -> np.ndarray:
    """The network's inputs, with extreme values as they are."""
    wanted = encoder.is_network
    return (encoder.raw_features(codes) - np.array(encoder.centres)[wanted]) / np.array(encoder.spreads)[
        wanted
    ]


def find_curves(
    encoder: Encoder, rows: Observations, column_of: np.ndarray
) -> tuple[list[Curve], np.ndarray]:
    """Each amount's curve, and which columns are leading. `column_of` numbers each input's column from 0."""
    inputs, count = standardised(encoder, rows.codes), len(rows.y)
    tallies = [np.unique(values, return_counts=True) for values in inputs.T]
    # Each starts with all the cosines that its distinct values can tell apart.
    curves = [
        Curve(place, min(_MOST_HARMONICS, len(tally[0]) - 1), _rank_points(*tally))
        for place, tally in enumerate(tallies)
        if len(tally[0]) > 2
    ]
    inputs, y = inputs[: screening.ROWS], rows.y[: screening.ROWS]
    is_leading = np.ones(len(set(column_of)), bool)
    if len(is_leading) >= min(_WIDE_COLUMNS, max(20, count)):
        bowls = [curve.cosines(inputs, 2, 2) for curve in curves]
        owners = np.r_[column_of, column_of[[curve.place for curve in curves]]]
        picked = screening.pick_features(np.hstack([soften_extremes(inputs), *bowls]), y)
        is_leading = np.isin(np.arange(len(is_leading)), owners[picked])
        curves = [
            each if is_leading[column_of[each.place]] else replace(each, harmonics=0) for each in curves
        ]
    return _with_harmonics(curves, inputs, y, count), is_leading


def _with_harmonics(curves: list[Curve], inputs: np.ndarray, y: np.ndarray, rows: int) -> list[Curve]:
    """More rows resolve finer curves. Cosines cost as much as inputs, so the amounts share a budget, and
    only those with signs of fine detail go beyond it."""
    if not (amounts := sum(curve.harmonics > 0 for curve in curves)):
        return curves
    budget = int(min(2.2 * rows**0.5, _MOST_CELLS / rows))
    usual = int(min(8, round(0.55 * rows ** (1 / 3)), max(1, budget // amounts)))
    counts = np.array([min(usual, curve.harmonics) for curve in curves])
    built = [curve.cosines(inputs, 1, own) for curve, own in zip(curves, counts, strict=True)]
    unexplained = screening.residuals(np.hstack([soften_extremes(inputs), *built]), y)
    extra = np.array(
        [
            screening.useful_cosines(
                curve.cosines(inputs, own + 1, min(curve.harmonics, rows // 8)), unexplained
            )
            for curve, own in zip(curves, counts, strict=True)
        ]
    )
    counts += (extra * min(1, min(budget, 100) / 2 / max(1, extra.sum()))).astype(int)
    return [replace(curve, harmonics=int(own)) for curve, own in zip(curves, counts, strict=True)]


def curve_constants(curves: list[Curve]) -> dict[str, Any]:
    points = np.reshape([each.points for each in curves], (-1, len(_RANKS))).T
    return {
        "R": len(curves),
        "amount": [each.place + 1 for each in curves],
        "harmonics": [each.harmonics for each in curves],
        "rank_points": len(_RANKS),
        "rank_point": soften_extremes(points).tolist(),
    }


def curve_rows(curves: list[Curve], encoder: Encoder, codes: np.ndarray) -> dict[str, np.ndarray]:
    if not curves:
        return {"X_beyond": np.empty((len(codes), 0))}
    values = standardised(encoder, codes)[:, [each.place for each in curves]]
    low, high = np.transpose([(each.points[0], each.points[-1]) for each in curves])
    return {"X_beyond": (values - values.clip(low, high)).clip(-1e12, 1e12)}
