"""Split-conformal intervals (Lei et al. 2018), with residuals scaled by each row's predictive spread.

MAPIE does the same, but keeps its state in Python objects, which the netCDF file cannot hold.
"""

import math

import numpy as np
import pandas as pd

from bnnstan.data.inputs import Observations
from bnnstan.posterior.fit import Fit
from bnnstan.posterior.link import Link
from bnnstan.posterior.mixture import Mixture

_ONE_SD_TAIL = 0.1587


def _link(fit: Fit) -> Link:
    return Link.identity(1) if fit.noise is None else fit.noise.link


def _centre_and_spread(fit: Fit, mixture: Mixture) -> tuple[np.ndarray, np.ndarray]:
    """The median, and half the central 68% interval. Unlike the mean and sd, they always exist.
    They are on the latent scale, where a skewed target is about symmetric."""
    low, middle, high = (
        _link(fit).to_latent(mixture.quantile(p)) for p in (_ONE_SD_TAIL, 0.5, 1 - _ONE_SD_TAIL)
    )
    # Only counts can have no spread, and theirs is then under half a step.
    return middle, np.where(high > low, (high - low) / 2, 0.5)


def scaled_residuals(fit: Fit, mixture: Mixture, y: np.ndarray) -> np.ndarray:
    """How many spreads an interval must reach from the centre to hold y."""
    target, (centre, spread) = fit.design.target, _centre_and_spread(fit, mixture)
    lower, upper = (_link(fit).to_latent(target.encode(end)) for end in target.cell(y))
    return np.maximum(lower - centre, centre - upper).clip(0) / spread


def interval(fit: Fit, mixture: Mixture, level: float) -> np.ndarray:
    assert fit.conformal_scores is not None
    target, (centre, spread) = fit.design.target, _centre_and_spread(fit, mixture)
    reach = np.array([[-1], [1]]) * threshold(fit.conformal_scores, level) * spread
    lower, upper = _link(fit).from_latent(centre + reach)
    if mixture.is_whole:
        lower, upper = np.ceil(lower - 1e-9), np.floor(upper + 1e-9)
        lower = np.where(
            mixture.cdf(np.full(len(lower), -1.0), np.arange(len(lower))) > 0, lower, lower.clip(0)
        )
    return target.snap(target.decode(np.array([lower, upper])))


def threshold(scores: np.ndarray, level: float) -> float:
    """Of sorted scores. It is infinite if they are too few for the level."""
    # Rounded first, or 20 * 0.9 would be just above 18.
    rank = math.ceil(round((len(scores) + 1) * level, 9))
    return float(scores[max(1, rank) - 1]) if rank <= len(scores) else math.inf


def seen_share(training: Observations, training_rows: int, codes: np.ndarray, y: np.ndarray) -> float:
    """About what share of these rows were fitted. It is 0 if no more of them recur than chance explains."""
    seen, given = (
        pd.util.hash_pandas_object(pd.DataFrame(np.c_[each] + 0.0), index=False)
        for each in ((training.codes, training.y), (codes, y))
    )
    found, kept_share = given.isin(seen), len(seen) / training_rows
    # A large table keeps only some of its rows. In one with repeated rows, some recur by chance, unless
    # the target is so finely measured that equal rows must be copies.
    is_fine = len(np.unique(training.y)) > seen.nunique() / 2 > 10
    chance = 0 if is_fine else seen.duplicated(keep=False).mean()
    if found.sum() >= 3 and found.mean() > 0.1 * kept_share + chance:
        return min(1.0, found.mean() / kept_share)
    return 0.0
