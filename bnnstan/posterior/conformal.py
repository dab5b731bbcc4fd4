"""Split-conformal intervals (Lei et al. 2018), with residuals scaled by each row's predictive spread.

MAPIE does the same, but keeps its state in Python objects, which the netCDF file cannot hold.
"""

import math

import numpy as np
import pandas as pd

from bnnstan.data.inputs import Observations
from bnnstan.errors import InputError
from bnnstan.posterior.mixture import Mixture

_ONE_SD_TAIL = 0.1587


def centre_and_spread(mixture: Mixture) -> np.ndarray:
    """The median, and half the central 68% interval. Unlike the mean and sd, they always exist."""
    low, middle, high = (mixture.quantile(each) for each in (_ONE_SD_TAIL, 0.5, 1 - _ONE_SD_TAIL))
    # Only counts can have no spread, and theirs is then under half a step.
    return np.array([middle, np.where(high > low, (high - low) / 2, 0.5)])


def threshold(scores: np.ndarray, level: float) -> float:
    """Of sorted scores. It is infinite if they are too few for the level."""
    # Rounded first, or 20 * 0.9 would be just above 18.
    rank = math.ceil(round((len(scores) + 1) * level, 9))
    return float(scores[max(1, rank) - 1]) if rank <= len(scores) else math.inf


def require_unseen(training: Observations, training_rows: int, codes: np.ndarray, y: np.ndarray) -> None:
    """Training rows have small residuals, so calibrating on them would give intervals that are too narrow."""
    seen, given = (
        pd.util.hash_pandas_object(pd.DataFrame(np.c_[each] + 0.0), index=False)
        for each in ((training.codes, training.y), (codes, y))
    )
    # A large table keeps only some of its rows. In one with repeated rows, some recur by chance.
    found, kept_share = given.isin(seen), len(seen) / training_rows
    share = min(1, found.mean() / kept_share)
    if found.sum() >= 3 and found.mean() > 0.1 * kept_share + seen.duplicated(keep=False).mean():
        raise InputError(
            f"About {share:.0%} of these rows were used to fit the model. Calibrate on rows it has not seen."
        )
