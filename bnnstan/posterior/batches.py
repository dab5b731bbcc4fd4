"""What the predictions of a number and of a class share: work in batches, and scores from the likelihood."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from bnnstan.errors import InputError
from bnnstan.execution.threads import map_threads
from bnnstan.model.outcome import Outcome
from bnnstan.posterior.fit import Fit

# Draws times rows: a batch stays in the CPU's cache.
_BATCH_CELLS = 60_000


def tails_of(level: float) -> tuple[float, float]:
    if not 0 < level < 1:
        raise InputError(f"The level must be between 0 and 1, such as 0.95, not {level}.")
    return (1 - level) / 2, (1 + level) / 2


def credible_interval(draws: np.ndarray, level: float) -> np.ndarray:
    """The two ends, over the first axis."""
    # Sorting first is several times quicker than NumPy's own partitioning.
    ordered = np.sort(np.ascontiguousarray(np.moveaxis(draws, 0, -1)))
    place = np.array(tails_of(level)) * (len(draws) - 1)
    below, above = (ordered[..., index.astype(int)] for index in (np.floor(place), np.ceil(place)))
    return np.moveaxis(below + place % 1 * (above - below), -1, 0)


class Batched:
    """Work is done on demand, in batches, so memory stays bounded."""

    def __init__(self, fit: Fit, codes: np.ndarray, workers: int = 1, index: pd.Index | None = None) -> None:
        self._fit, self._codes, self._workers, self._index = fit, codes, workers, index
        self._target = fit.design.target
        self._draws = math.prod(fit.chains_and_draws)

    def __len__(self) -> int:
        return len(self._codes)

    @property
    def outcome(self) -> Outcome:
        """What kind of target this is, with its bounds or labels."""
        return self._target

    @property
    def outside(self) -> np.ndarray:
        """True for a row with a value beyond its column's training range, an unseen category or a new gap."""
        return self._fit.design.encoder.outside(self._codes)

    def _log_density(self, y: np.ndarray, censoring: np.ndarray) -> np.ndarray:
        from scipy.special import logsumexp

        total = self._map(
            lambda rows: logsumexp(
                self._fit.log_likelihood(self._codes[rows], y[rows], censoring[rows]), axis=0
            )
        )
        return total - math.log(self._draws)

    def _sample(self, size: int, random_state: Any) -> np.ndarray:
        rng = np.random.default_rng(random_state)
        draws, entropy = np.resize(rng.permutation(self._draws), size), rng.integers(2**63)

        def simulate(rows: slice) -> np.ndarray:
            seeds = np.random.default_rng([entropy, rows.start]).integers(2**32, size=size)
            return self._target.decode(self._fit.replicate(self._codes[rows], draws, seeds))

        return self._map(simulate)

    def _map(self, work: Callable[[slice], np.ndarray]) -> np.ndarray:
        """Joins the batches' results along their last axis."""
        step = max(16, _BATCH_CELLS // self._draws)
        batches = [slice(start, start + step) for start in range(0, len(self), step)]
        # The first batch runs alone, since it fills the fit's caches.
        first = work(batches[0])
        others = map_threads(lambda rows, _: work(rows), batches[1:], self._workers)
        return np.concatenate([first, *others], axis=-1)
