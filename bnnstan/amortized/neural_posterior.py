"""BayesFlow's posterior network, in the Stan program's unconstrained coordinates."""

from functools import cached_property
from typing import Any

import bayesflow
import jax
import numpy as np

from bnnstan.amortized.networks import SetSummary, in_chunks

_SUBNET = {"widths": (64, 64), "activation": "silu", "dropout": None}
_DRAWS_AT_ONCE = 4096


class NeuralPosterior:
    """`summarise` and `propose` compile the weights in, so they come after training or loading."""

    def __init__(self, prior: np.ndarray, set_shape: tuple[int, ...]) -> None:
        """The network works in standard deviations of the `prior` draws."""
        self.prior, self._centre, self._spread = prior, prior.mean(axis=0), prior.std(axis=0)
        self._summary = SetSummary()
        self._flow = bayesflow.networks.CouplingFlow(depth=4, subnet_kwargs=dict(_SUBNET))
        self.network = bayesflow.BasicEstimator(
            inference_network=self._flow, summary_network=self._summary, standardize=None
        )
        self.network.build({"inference_variables": (1, prior.shape[1]), "summary_variables": (1, *set_shape)})

    def standardise(self, positions: np.ndarray) -> np.ndarray:
        return ((positions - self._centre) / self._spread).astype(np.float32)

    def positions(self, standardised: np.ndarray) -> np.ndarray:
        return self._centre + self._spread * standardised

    def summarise(self, packed: np.ndarray) -> np.ndarray:
        return in_chunks(self._compiled["pool"], packed)

    def propose(self, summaries: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Positions by set and draw, from standard normal `noise`, and their log density up to a constant."""
        sets, draws, dimension = noise.shape
        conditions = np.repeat(in_chunks(self._compiled["narrow"], summaries), draws, axis=0)
        both = in_chunks(
            self._compiled["draw"], noise.reshape(-1, dimension), conditions, size=_DRAWS_AT_ONCE
        )
        both = both.reshape(sets, draws, -1).astype(float)
        return self.positions(both[..., :-1]), both[..., -1]

    @cached_property
    def _compiled(self) -> dict[str, Any]:
        def draw(noise: Any, conditions: Any) -> Any:
            return jax.numpy.column_stack(self._flow(noise, conditions, inverse=True, density=True))

        return {
            "pool": jax.jit(self._summary.pool),
            "narrow": jax.jit(self._summary.narrow),
            "draw": jax.jit(draw),
        }
