"""The continuous ranked probability score of any distribution, from its CDF."""

from collections.abc import Callable

import numpy as np

Cdf = Callable[[np.ndarray, np.ndarray], np.ndarray]

# As shares of a row's score: how far the trapezoid rule may be off on a piece (Simpson's, which is used,
# is far closer), and how much of the score a piece may leave undecided between its ends.
_ROUGH, _UNDECIDED = 5e-4, 0.03


def crps(cdf: Cdf, y: np.ndarray, lowest: np.ndarray, highest: np.ndarray, step: int) -> np.ndarray:
    """The integral of F(t)² from `lowest` to y, plus that of (1 - F(t))² from y to `highest`.

    `cdf(t, rows)` is F. With a `step` of 1 it is constant between whole numbers, and the integral is a sum.
    Pieces are halved until Simpson's rule holds on them. Both integrands are monotone, so none hides a peak.
    """
    count = len(y)
    rows, is_above = np.tile(np.arange(count), 2), np.repeat([0.0, 1.0], count)
    split = np.ceil(y) if step else y
    length = np.r_[split - lowest, highest - split].clip(0)
    is_wanted = np.r_[lowest < y, highest > y]
    total = np.zeros(count)
    if step:
        # A sum runs over t = start, ..., start + length - 1, and halves evenly.
        length = np.where(length > 0, 2 ** np.ceil(np.log2(length.clip(1))), 0)
        if (fraction := split - y).any():
            chance = cdf(split - 1, np.arange(count))
            total += fraction * ((1 - chance) ** 2 * is_wanted[count:] - chance**2 * is_wanted[:count])
    start = np.r_[split - length[:count], split]
    rows, is_above, start, length = (
        each[is_wanted & (length > 0)] for each in (rows, is_above, start, length)
    )
    left, right = ((cdf(at, rows) - is_above) ** 2 for at in (start, start + length))
    for _ in range(200):
        is_single = length == step
        total += np.bincount(rows[is_single], step * left[is_single], count)
        if is_single.all():
            break
        rows, is_above, start, length, left, right = (
            each[~is_single] for each in (rows, is_above, start, length, left, right)
        )
        middle = (cdf(start + length / 2, rows) - is_above) ** 2
        coarse, fine = length * (left + right) / 2, length * (left + 2 * middle + right) / 4
        at_least = (total + np.bincount(rows, length * (middle + np.minimum(left, right)) / 2, count))[rows]
        is_done = (np.abs(fine - coarse) <= _ROUGH * at_least) & (
            length * np.abs(left - right) <= _UNDECIDED * at_least
        )
        is_done |= ~(length > 1e-13 * np.abs(start)) | ~np.isfinite(fine)
        # The trapezoid rule's error goes with its step squared, so it can be carried to a step of 0 or 1.
        piece = fine + (fine - coarse) * (1 - (2 * step / length) ** 2) / 3 + step * (left - right) / 2
        total += np.bincount(rows[is_done], piece[is_done], count)
        rest, length = ~is_done, length / 2
        start = np.r_[start[rest], (start + length)[rest]]
        left, right = np.r_[left[rest], middle[rest]], np.r_[middle[rest], right[rest]]
        rows, is_above, length = (np.tile(each[rest], 2) for each in (rows, is_above, length))
    return total
