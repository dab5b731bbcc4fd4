"""Checks on a network's draws, and what replaces draws that fail them."""

from dataclasses import dataclass, replace

import jax
import numpy as np
from arviz_stats.base import array_stats
from bayesflow.metrics.functional import maximum_mean_discrepancy
from scipy.special import softmax

from bnnstan.amortized.data_sets import nearest_in_size
from bnnstan.amortized.networks import in_chunks
from bnnstan.engine.model import Model
from bnnstan.methods import nuts
from bnnstan.methods.common import Draws
from bnnstan.methods.warm_start import ranked_optima

SIMULATED_SETS = 9000
_WHITENING_SETS, _REFERENCE_SETS, _NEAREST = 3000, 300, 1500
_STARTS, _START_GAP = 6, 4.0

_each_alone = jax.jit(jax.vmap(maximum_mean_discrepancy, in_axes=(0, None)))


def log_joint(model: Model, positions: np.ndarray) -> np.ndarray:
    gradient = model.gradient()
    return np.nan_to_num([gradient(each)[0] for each in positions], nan=-np.inf, neginf=-np.inf)


def smoothed_weights(log_ratios: np.ndarray) -> tuple[np.ndarray, float]:
    """Pareto-smoothed importance weights, and Pareto k (Vehtari et al. 2024)."""
    if not np.isfinite(log_ratios).any():
        return np.full(len(log_ratios), 1 / len(log_ratios)), np.inf
    log_ratios = np.nan_to_num(
        log_ratios - np.max(log_ratios[np.isfinite(log_ratios)]), nan=-600, posinf=-600
    )
    log_ratios = log_ratios.clip(-600)
    try:
        with np.errstate(all="ignore"):
            # ArviZ takes log likelihoods, whose negatives are the log ratios.
            log_weights, pareto_k = array_stats.psislw(-log_ratios)
    except ValueError:
        # It refuses a tail of equal ratios: all are equal, or all but a few are zero.
        return softmax(log_ratios), -np.inf if log_ratios.min() > -1e-3 else np.inf
    return softmax(log_weights), float(np.nan_to_num(pareto_k, nan=np.inf, posinf=np.inf))


def resample(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Systematically, which adds less noise than independent picks."""
    places = (np.arange(count) + rng.random()) / count
    return rng.permutation(np.searchsorted(np.cumsum(weights), places).clip(max=len(weights) - 1))


@dataclass(frozen=True)
class SummaryCheck:
    """Whether a set's summary is unlike those of simulated sets, by MMD (Schmitt et al. 2024)."""

    centre: np.ndarray
    whitener: np.ndarray
    """Whitening shows a step off the simulations' thin directions as clearly as one along the others."""
    reference: np.ndarray
    null: np.ndarray
    """The distances of other simulated sets."""
    sizes: np.ndarray
    """Their rows."""

    @classmethod
    def of_simulations(cls, summaries: np.ndarray, sizes: np.ndarray) -> "SummaryCheck":
        known, others = np.split(summaries.astype(float), [_WHITENING_SETS])
        centre, (variances, directions) = known.mean(axis=0), np.linalg.eigh(np.cov(known.T))
        whitener = directions / np.sqrt(np.maximum(variances, 1e-6 * variances[-1]))
        reference = ((known[:_REFERENCE_SETS] - centre) @ whitener).astype(np.float32)
        check = cls(centre, whitener, reference, np.empty(0), sizes[_WHITENING_SETS:])
        return replace(check, null=check._distances(others))

    def _distances(self, summaries: np.ndarray) -> np.ndarray:
        whitened = (summaries - self.centre) @ self.whitener
        return in_chunks(lambda chunk: _each_alone(chunk[:, None], self.reference), whitened, size=256)

    def p_values(self, summaries: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """The share of simulated sets of about that size that lie as far from the reference."""
        nulls = {size: self.null[nearest_in_size(self.sizes, size, _NEAREST)] for size in set(sizes)}
        pairs = zip(self._distances(summaries), sizes, strict=True)
        return np.array([(1 + np.sum(nulls[size] >= far)) / (1 + len(nulls[size])) for far, size in pairs])


def refit(model: Model, candidates: list[np.ndarray], draws: int, seed: int) -> Draws:
    """NUTS, from the best optima that the best few of each kind of candidate lead to."""
    starts = [each for kind in candidates for each in kind[np.argsort(-log_joint(model, kind))[:_STARTS]]]
    with np.errstate(all="ignore"):
        optima = ranked_optima(model.gradient(), starts, np.full(model.dimension, True), lambda _: None)
    near_best = np.array([position for position, level in optima if level >= optima[0][1] - _START_GAP])
    return nuts.run(
        model, nuts.Options(chains=4, warmup=300, draws=draws // 4, max_depth=10), seed, near_best
    )
