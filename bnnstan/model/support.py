"""Reading from a target's training values which values it can take. docs/models.md gives the rules."""

import numpy as np

MOST_LEVELS = 50
# Relative. Arithmetic leaves errors below this, and no one measures so finely.
RESIDUE = 1e-13

_FEW_LEVELS = 12
_WIDEST_COUNT_GAP = 5
_TIDIED_VALUES = 1000


def is_whole(values: np.ndarray) -> bool:
    return not np.any(values % 1)


def without_residue(y: np.ndarray) -> np.ndarray:
    """Values that differ only as 0.1 + 0.2 and 0.3 do become one, and 0.3 - 0.1 - 0.2 becomes 0."""
    values, place = np.unique(y, return_inverse=True)
    values[np.abs(values) < RESIDUE * np.quantile(np.abs(y), 0.99) / 100] = 0
    if len(values) <= _TIDIED_VALUES:
        values = np.array([float(f"{value:.14g}") for value in values])
    return values[place]


def read_kind(y: np.ndarray) -> str:
    values, counts = np.unique(y, return_counts=True)
    if _is_rating(values, counts):
        return "ordinal"
    # Prices are whole numbers too, but so far apart that their steps do not matter.
    if is_whole(values) and len(values) > 1 and np.median(np.diff(values)) <= _WIDEST_COUNT_GAP:
        return "count"
    return "positive" if values[0] >= 0 else "real"


def _is_rating(values: np.ndarray, counts: np.ndarray) -> bool:
    """Few values, and a top one so common that a higher one would have been seen."""
    rows = counts.sum()
    if values.tolist() == [0, 1]:
        return True
    if not 2 <= len(values) <= min(_FEW_LEVELS, rows / 5):
        return False
    if is_whole(values) and np.median(np.diff(values)) == 1:
        # Counts begin at zero and thin out at the top.
        return bool(counts[-1] >= max(3, (0.08 if values[0] == 0 else 0.005) * rows))
    return bool(counts.min() >= 2 and rows >= 10 * len(values))


def read_bounds(y: np.ndarray, kind: str) -> tuple[float | None, float | None]:
    values, counts = np.unique(y, return_counts=True)
    lower, upper = (0.0 if values[0] >= 0 else None), None
    if _is_heaped(counts) and not (kind == "count" and lower == 0):
        lower = float(values[0])
    if _is_heaped(counts[::-1]):
        upper = float(values[-1])
    elif kind == "positive" and 0.8 < values[-1] <= 1 and len(y) >= 30:
        upper = 1.0
    elif values[0] >= 0 and values[-1] == 100 and counts[-1] >= max(3, counts[-2:].max()):
        upper = 100.0
    return lower, upper


def _is_heaped(counts: np.ndarray) -> bool:
    """The first value holds far more rows than its neighbours do."""
    return len(counts) > 5 and bool(counts[0] >= max(5, 0.02 * counts.sum(), 4 * counts[1:6].max()))
