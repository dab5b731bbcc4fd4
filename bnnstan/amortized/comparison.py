"""Amortized model comparison with an evidential output (Radev et al. 2021), and the meta-uncertainty
of its probabilities (Schmitt et al. 2023). BayesFlow has neither."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import jax
import keras
import numpy as np
import pandas as pd
from jax.scipy.special import digamma, gammaln
from scipy.special import softmax

from bnnstan.amortized import networks
from bnnstan.amortized.data_sets import Layout, nearest_in_size, sizes_of, split_table
from bnnstan.amortized.estimator import training_steps
from bnnstan.amortized.files import write_network
from bnnstan.amortized.simulator import Simulator
from bnnstan.data import inputs
from bnnstan.errors import InputError
from bnnstan.estimators.fitting import draw_seed
from bnnstan.files import PathLike
from bnnstan.model.design import Design
from bnnstan.model.spec import Spec
from bnnstan.posterior.predictive import tails_of

Candidate = PathLike | tuple[PathLike, Mapping[str, Any]]

NOISE_MODELS: dict[str, Candidate] = {
    "gaussian": ("sine_noise.stan", {"heavy_tails": 0, "changing_noise": 0}),
    "student_t": ("sine_noise.stan", {"heavy_tails": 1, "changing_noise": 0}),
    "heteroscedastic": ("sine_noise.stan", {"heavy_tails": 0, "changing_noise": 1}),
}

_STEPS, _RATE = 8000, 0.003
# The probabilities alone do not fix the total evidence. A larger penalty would cost them their calibration.
_PENALTY = 0.01
_META_SETS, _META_NEAREST, _META_DRAWS = 2000, 500, 1000


def evidential_network(models: int, set_shape: tuple[int, ...]) -> keras.Model:
    """Its outputs are Dirichlet concentrations of 1 or more."""
    sets = keras.Input(set_shape)
    log_evidence = keras.layers.Dense(models)(keras.activations.silu(networks.SetSummary()(sets)))
    return keras.Model(sets, 1 + keras.ops.exp(keras.ops.minimum(log_evidence, 10)))


def evidential_loss(is_true: Any, concentrations: Any) -> Any:
    """The log loss, and the KL divergence of the evidence for wrong models from none at all."""
    log_loss = -jax.numpy.log((is_true * concentrations).sum(axis=-1) / concentrations.sum(axis=-1))
    wrong = is_true + (1 - is_true) * concentrations
    total = wrong.sum(axis=-1, keepdims=True)
    divergence = gammaln(total[:, 0]) - gammaln(float(wrong.shape[-1]))
    divergence += ((wrong - 1) * (digamma(wrong) - digamma(total)) - gammaln(wrong)).sum(axis=-1)
    return log_loss + _PENALTY * divergence


def meta_draws(simulated: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draws from a logistic-normal that is fitted to rows of probabilities."""
    ratios = np.log(simulated[:, 1:] / simulated[:, :1])
    draws = rng.multivariate_normal(ratios.mean(axis=0), np.atleast_2d(np.cov(ratios.T)), count)
    return softmax(np.pad(draws, [(0, 0), (1, 0)]), axis=1)


@dataclass(frozen=True, eq=False)
class ModelComparison:
    """A trained network. `train_comparison` and `load` give one."""

    design: Design
    """The first model's, for reading tables."""
    layout: Layout
    network: keras.Model
    names: list[str]
    simulated: np.ndarray
    """Probabilities for new simulations, by true model, set and model."""
    sizes: np.ndarray
    """Their rows, by true model and set."""
    settings: dict[str, Any]

    def compare(self, X: Any, y: Any, groups: Any = None, level: float = 0.9) -> pd.DataFrame:
        """For each group, each model's probability under equal priors, and the evidential `uncertainty`.

        `<model>_lower` and `_upper` are the meta-uncertainty: where a new set of that size would put it.
        """
        tails = tails_of(level)
        labels, sets = split_table(self.design, X, inputs.as_vector(y, len(X), "y"), groups)
        sizes = np.array([len(each.y) for each in sets])
        if (outside := (sizes < self.layout.fewest) | (sizes > self.layout.most)).any():
            raise InputError(
                f"Group {labels[outside][0]!r} has {sizes[outside][0]} rows, but the network was trained "
                f"for {self.layout.fewest} to {self.layout.most}."
            )
        concentrations = self.concentrations(self.layout.pack_observed(self.design, sets))
        total = concentrations.sum(axis=1)
        probabilities = concentrations / total[:, None]
        result = pd.DataFrame(probabilities, labels, self.names).assign(uncertainty=len(self.names) / total)
        by_size = {size: self._meta_draws(size) for size in set(sizes.tolist())}
        bounds = np.array(
            [
                np.quantile(
                    by_size[size], tails, axis=0, weights=np.repeat(own, _META_DRAWS), method="inverted_cdf"
                )
                for size, own in zip(sizes.tolist(), probabilities, strict=True)
            ]
        )
        for place, name in enumerate(self.names):
            result[f"{name}_lower"], result[f"{name}_upper"] = bounds[:, :, place].T
        return result

    def calibration(self, bins: int = 5) -> pd.DataFrame:
        """On new simulations: how often a model was the true one, by the probability that it was given."""
        is_true = np.broadcast_to(np.eye(len(self.names))[:, None], self.simulated.shape)
        pairs = pd.DataFrame({"probability": self.simulated.ravel(), "was_true": is_true.ravel()})
        grouped = pairs.groupby(
            pd.cut(pairs["probability"], np.linspace(0, 1, bins + 1)).rename("bin"), observed=True
        )
        return grouped.mean().assign(count=grouped.size())

    def save(self, path: PathLike) -> None:
        """One netCDF file, for `bnnstan.amortized.load`. It holds no rows of the table."""
        arrays, facts = {"simulated": self.simulated, "sizes": self.sizes}, {"models": self.names}
        write_network(path, self.design, self.layout, self.network, arrays, settings=self.settings, **facts)

    def concentrations(self, packed: np.ndarray) -> np.ndarray:
        return networks.in_chunks(self._compiled, packed).astype(float)

    @cached_property
    def _compiled(self) -> Any:
        return jax.jit(lambda packed: self.network(packed))

    def _meta_draws(self, size: int) -> np.ndarray:
        """Under each true model in turn."""
        rng, by_model = np.random.default_rng(0), zip(self.simulated, self.sizes, strict=True)
        return np.concatenate(
            [
                meta_draws(own[nearest_in_size(sizes, size, _META_NEAREST)], _META_DRAWS, rng)
                for own, sizes in by_model
            ]
        )


def train_comparison(
    X: Any,
    groups: Any = None,
    *,
    models: Mapping[str, Candidate] = NOISE_MODELS,
    sizes: tuple[int, int] | None = None,
    effort: float = 1.0,
    random_state: Any = None,
    progress: bool | None = None,
) -> ModelComparison:
    """Train on data sets that each model simulates at inputs taken from `X`.

    A model is a Stan file that takes `y_raw`, or a pair of one and its data. The default ones are the sine
    curve with Gaussian, Student-t and input-dependent noise. The other arguments are those of `train`.
    """
    steps, seed = training_steps(_STEPS, effort), draw_seed(random_state)
    if len(models) < 2:
        raise InputError("A comparison needs at least two models.")
    pairs = [each if isinstance(each, tuple) else (each, None) for each in models.values()]
    simulators = [
        Simulator.of_program(Spec(stan_file=file, stan_data=data), X, None, groups, sizes, seed)
        for file, data in pairs
    ]
    rng = np.random.default_rng(seed)
    design, layout, each = simulators[0].design, simulators[0].layout(rng), -(-networks.BATCH // len(models))
    is_true = np.repeat(np.eye(len(models), dtype=np.float32), each, axis=0)

    def batch(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        return np.concatenate([simulator.simulate(each, layout, rng)[1] for simulator in simulators]), is_true

    with networks.seeded(seed):
        network = evidential_network(len(models), layout.shape(design))
        networks.fit_online(network, batch, steps, _RATE, rng, progress, loss=evidential_loss)
    settings = {"steps": steps, "seed": seed}
    trained = ModelComparison(design, layout, network, list(models), np.empty(0), np.empty(0), settings)
    packed = [simulator.simulate(_META_SETS, layout, rng, shares_inputs=False)[1] for simulator in simulators]
    concentrations = np.array([trained.concentrations(own) for own in packed])
    simulated = concentrations / concentrations.sum(axis=-1, keepdims=True)
    return replace(trained, simulated=simulated, sizes=np.array([sizes_of(own) for own in packed]))
