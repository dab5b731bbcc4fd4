"""Estimates of the gradient from one block of rows at a time."""

import itertools
from collections.abc import Iterator

import numpy as np

from bnnstan.engine.model import Gradient, Model


def _shuffled_passes(blocks: int, rng: np.random.Generator) -> Iterator[int]:
    # Over a whole pass the blocks' errors cancel, which independent picks would not.
    return itertools.chain.from_iterable(rng.permutation(blocks).tolist() for _ in itertools.count())


def plain_estimate(model: Model, rng: np.random.Generator, is_small: bool = False) -> Gradient:
    """From the model's blocks or, if `is_small`, its batches."""
    gradient = model.batch_gradient() if is_small else model.gradient()
    order = _shuffled_passes(gradient.count, rng)
    return lambda position: gradient(position, [next(order)])
