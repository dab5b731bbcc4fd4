"""Training on unlabelled real data with the self-consistency loss (Schmitt et al. 2024)."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from bayesflow.experimental.self_consistency import SelfConsistencyLoss, SemiSupervisedEstimator
from keras import ops

from bnnstan.amortized.networks import fit_online
from bnnstan.amortized.neural_posterior import NeuralPosterior
from bnnstan.amortized.trust import log_joint
from bnnstan.engine.model import Model

_SETS, _DRAWS = 8, 16
_RATE = 0.001


class WeightedLoss(SelfConsistencyLoss):
    """BayesFlow's loss, with a weight."""

    def __init__(self, weight: float) -> None:
        super().__init__(_DRAWS)
        self.weight = weight

    def _sc_loss(self, log_marginal_likelihood: Any) -> Any:
        # One far draw can give a set a variance of millions, which would drown out all other sets.
        return self.weight * ops.mean(ops.log1p(ops.var(log_marginal_likelihood, axis=1)))


def fit_semi_supervised(
    posterior: NeuralPosterior,
    labelled: Callable[[np.random.Generator], dict[str, np.ndarray]],
    real: Sequence[Model],
    packed: np.ndarray,
    weight: float,
    steps: int,
    rng: np.random.Generator,
    progress: bool | None,
) -> None:
    def stan_density(values: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        by_set = zip(
            np.asarray(numbers)[::_DRAWS, 0],
            np.split(posterior.positions(np.asarray(values)), _SETS),
            strict=True,
        )
        levels = np.array([log_joint(real[int(number)], positions) for number, positions in by_set])
        # Only differences within a set count, and those must survive single precision.
        return np.nan_to_num(levels - levels.max(axis=1, keepdims=True)).clip(-1e6).ravel().astype(np.float32)

    def joint(inference_variables: Any, number: Any, **_: Any) -> Any:
        # The draws carry no gradient, so only Stan's values are needed.
        shape = jax.ShapeDtypeStruct(inference_variables.shape[:1], np.float32)
        return jax.pure_callback(stan_density, shape, inference_variables, number)

    def batch(rng: np.random.Generator) -> dict[str, Any]:
        numbers = rng.integers(len(real), size=_SETS)
        unlabelled = {"summary_variables": packed[numbers], "number": numbers[:, None].astype(np.float32)}
        return {"labelled": labelled(rng), "unlabelled": unlabelled}

    # Stan's density already holds the prior.
    both = SemiSupervisedEstimator(
        {"prior": lambda **_: ops.zeros(()), "likelihood": joint, "posterior": posterior.network}
    )
    both.built = True
    losses = {
        "estimator_metrics": {"labelled": ["posterior"]},
        "composite_metrics": {"unlabelled": WeightedLoss(weight)},
    }
    fit_online(both, batch, steps, _RATE, rng, progress, **losses)
