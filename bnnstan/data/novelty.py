"""Rows whose values are each familiar, but which together are unlike any training row.

Only summaries are kept: a covariance, and which pairs of coarse bins no training row fell in.
"""

import itertools
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from bnnstan.data.columns import Column
from bnnstan.data.scaling import blurred_summaries

_COLUMNS, _PAIRS, _SAMPLE = 40, 100, 20_000
_BINS, _MOST_LEVELS = 6, 64
# An empty pair of bins is telling only if independent columns would have put this many rows in it.
_EXPECTED_ROWS = 8
_FALSE_ALARMS = 0.003


@dataclass(frozen=True)
class Novelty:
    """Columns are known by their places among the encoder's."""

    numeric: list[int] = field(default_factory=list)
    centres: list[float] = field(default_factory=list)
    whitening: list[list[float]] = field(default_factory=list)
    reach: float = 0.0
    """The squared Mahalanobis distance beyond which a row is new."""
    edges: list[list[float]] = field(default_factory=list)
    """Of each column's bins."""
    empty: list[list[int]] = field(default_factory=list)
    """Two columns, and a bin of each."""

    def flags(self, codes: np.ndarray) -> np.ndarray:
        is_new = np.zeros(len(codes), bool)
        if self.numeric:
            is_new |= _distances(codes[:, self.numeric], self.centres, self.whitening) > self.reach
        bins = {
            at: _binned(codes[:, at], self.edges[at]) for at in {at for own in self.empty for at in own[:2]}
        }
        for (first, second), own in itertools.groupby(self.empty, lambda own: own[:2]):
            keys = _key(*np.array(list(own)).T[2:])
            is_new |= np.isin(_key(bins[first], bins[second]), keys, kind="table")
        return is_new


def fit_novelty(columns: list[Column], codes: np.ndarray) -> Novelty:
    """No row of `codes` is flagged, and few others like them are."""
    inputs = [at for at, own in enumerate(columns) if not own.is_passed and len(own.levels) <= _MOST_LEVELS]
    sample = codes[:: len(codes) // _SAMPLE + 1]
    edges = [_edges(own, sample[:, at]) if at in inputs[:_COLUMNS] else [] for at, own in enumerate(columns)]
    empty = _empty_pairs(codes, sample, edges)
    binned = {at for own in empty for at in own[:2]}
    edges = [own if at in binned else [] for at, own in enumerate(edges)]
    numeric = [at for at in inputs if columns[at].kind != "category" and not columns[at].has_gaps][:_COLUMNS]
    if len(numeric) < 2 or len(codes) < 3 * len(numeric) + 10:
        return Novelty(edges=edges, empty=empty)
    values, rows = codes[:, numeric], len(codes)
    centres, spreads = values.mean(axis=0), values.std(axis=0)
    spreads[spreads == 0] = 1
    standardised = (values - centres) / spreads
    variances, directions = np.linalg.eigh(standardised.T @ standardised / rows)
    # The floor lets a column that is the sum of others be rounded differently later.
    whitening = directions / np.sqrt(variances.clip(0) + 1e-3) / spreads[:, None]
    farthest = _distances(values, centres, whitening).max()
    # A row pulls the covariance towards itself, so it would have lain farther out had it been new.
    left_out = farthest / max(1 - (farthest + 1) / rows, 0.25)
    reach = left_out * (1.2 + 20 / rows)
    return Novelty(numeric, centres.tolist(), whitening.tolist(), float(reach), edges, empty)


def _distances(values: np.ndarray, centres: ArrayLike, whitening: ArrayLike) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.square((values - centres) @ np.asarray(whitening)).sum(axis=1)


def _edges(column: Column, codes: np.ndarray) -> list[float]:
    if column.kind == "category":
        return (np.arange(len(column.levels) - 1) + 0.5).tolist()
    if not len(known := codes[~np.isnan(codes)]):
        return []
    distinct = np.unique(known)
    if len(distinct) <= _BINS:
        return (0.618 * distinct[:-1] + 0.382 * distinct[1:]).tolist() if len(known) > 20 else []
    return np.unique(blurred_summaries(known, 2 if len(known) < 150 else _BINS - 1)[3]).tolist()


def _binned(codes: np.ndarray, edges: list[float]) -> np.ndarray:
    """Gaps have a bin of their own."""
    return np.where(np.isnan(codes), len(edges) + 1, np.searchsorted(edges, codes)).astype(np.int32)


def _key(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first * (_MOST_LEVELS + 1) + second


def _tabulate(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows in each pair of bins, and how many independence would put there."""
    shape = (first.max() + 1, second.max() + 1)
    counts = np.bincount(first * shape[1] + second, minlength=shape[0] * shape[1]).reshape(shape)
    return counts, np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(first)


def _empty_pairs(codes: np.ndarray, sample: np.ndarray, edges: list[list[float]]) -> list[list[int]]:
    bins = {at: _binned(sample[:, at], own) for at, own in enumerate(edges) if own}
    promise = {}
    for pair in itertools.combinations(bins, 2):
        counts, expected = _tabulate(*(bins[at] for at in pair))
        if (strength := expected[(counts <= 1) & (expected >= _EXPECTED_ROWS)].sum()) > 0:
            promise[pair] = strength
    pairs = sorted(sorted(promise, key=promise.__getitem__)[-_PAIRS:])
    bins = {at: _binned(codes[:, at], edges[at]) for at in {at for pair in pairs for at in pair}}
    found, alone = [], np.zeros(len(codes))
    for first, second in pairs:
        counts, expected = _tabulate(bins[first], bins[second])
        for one, other in np.argwhere((counts == 0) & (expected >= _EXPECTED_ROWS)).tolist():
            found.append(([first, second, one, other], expected[one, other]))
        alone = np.maximum(alone, np.where(counts == 1, expected, 0)[bins[first], bins[second]])
    # A row that is alone in a pair of bins would have been flagged had it been new (Good 1953).
    needed = np.sort(alone)[-1 - int(_FALSE_ALARMS * len(codes))]
    return [own for own, expected in found if expected > needed]
