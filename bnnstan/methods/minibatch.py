"""Estimates of the gradient from one block of rows at a time."""

import itertools
from collections.abc import Iterator

import numpy as np

from bnnstan.engine.model import Gradient, Model


def _shuffled_passes(blocks: int, rng: np.random.Generator) -> Iterator[int]:
    # Over a whole pass the blocks' errors cancel, which independent picks would not.
    return itertools.chain.from_iterable(rng.permutation(blocks).tolist() for _ in itertools.count())


def plain_estimate(model: Model, rng: np.random.Generator) -> Gradient:
    gradient, order = model.gradient(), _shuffled_passes(model.block_count, rng)
    return lambda position: gradient(position, [next(order)])


class AnchoredEstimate:
    """With control variates (Baker et al. 2019): the exact gradient at a nearby anchor, plus one block's
    change since then. The anchor follows the chain, once for each pass over the blocks."""

    def __init__(self, model: Model, position: np.ndarray, rng: np.random.Generator) -> None:
        self._gradient, self._order = model.gradient(), _shuffled_passes(model.block_count, rng)
        # Single precision halves the largest array; the rounding is far below the blocks' own noise.
        self._slopes = np.empty((model.block_count, model.dimension), np.float32)
        self._levels = np.empty(model.block_count)
        self._calls = 0
        self._anchor_at(position)

    def _anchor_at(self, position: np.ndarray) -> None:
        for block in range(len(self._levels)):
            self._levels[block], self._slopes[block] = self._gradient(position, [block])
        self._level, self._slope = self._levels.mean(), self._slopes.mean(axis=0, dtype=float)
        self._latest = position

    def precision(self) -> np.ndarray:
        """The likelihood's curvature in each coordinate, from how the blocks' gradients differ."""
        return self._slopes.var(axis=0, dtype=float) / len(self._levels)

    def __call__(self, position: np.ndarray) -> tuple[float, np.ndarray]:
        if self._calls and self._calls % len(self._levels) == 0:
            self._anchor_at(self._latest)
        self._calls += 1
        block = next(self._order)
        level, slope = self._gradient(position, [block])
        if np.isfinite(level):
            self._latest = position
        return self._level + level - self._levels[block], self._slope + slope - self._slopes[block]
