"""Monte Carlo dropout (Gal and Ghahramani 2016). Dropping a unit zeroes a row of the next weight matrix,
so the Stan program needs no change."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from bnnstan.engine.model import Gradient, Model
from bnnstan.errors import StanError
from bnnstan.execution.threads import Advance
from bnnstan.methods.common import Chain, Draws, Settings, run_approximation
from bnnstan.methods.early_stopping import Referee, train_network
from bnnstan.methods.optimiser import step_count

_STEPS = 7000
# The masks' noise shortens Adam's steps, so they start longer.
_RATE_SHARE = 1.2
_FED_BY_INPUTS = ("W_in", "W_direct", "W_level")


class Masks:
    def __init__(self, model: Model, rate: float) -> None:
        self._rate = rate
        # For each coordinate, the unit that feeds it, or 0 if it is never dropped.
        self._units = np.zeros(model.dimension, int)
        # Constraining the coordinates' own numbers shows where each one lands.
        for name, values in model.constrain(np.arange(model.dimension)[None] / model.dimension).items():
            # A table's columns are too few and too unlike to drop.
            if name.startswith("W_") and name not in _FED_BY_INPUTS and values.ndim > 2:
                rows = np.rint(values * model.dimension).astype(int).reshape(-1, values.shape[-1])
                if not np.array_equal(np.sort(rows, axis=None), np.flatnonzero(model.coordinates == name)):
                    raise StanError(f"dropout needs unconstrained weights, but {name} has bounds or a scale.")
                self._units[rows] = self._units.max() + 1 + np.arange(len(rows))[:, None]
        self._count = self._units.max()
        if not self._count:
            raise StanError("dropout needs a weight matrix named W_*, and this program has none.")

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        factors = (rng.random((count, self._count + 1)) >= self._rate) / (1 - self._rate)
        factors[:, 0] = 1
        return factors[:, self._units]

    def apply(self, position: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        return position * self.draw(count, rng)

    def around(self, gradient: Gradient, rng: np.random.Generator) -> Gradient:
        def masked(position: np.ndarray) -> tuple[float, np.ndarray]:
            mask = self.draw(1, rng)[0]
            level, slope = gradient(position * mask)
            return level, slope * mask

        return masked


@dataclass(frozen=True)
class Options(Settings):
    early_stopping: bool | None = None
    dropout_rate: float = 0.002


def run(model: Model, settings: Options, seed: int) -> Draws:
    rate = settings.dropout_rate
    steps, masks = step_count(model, settings, _STEPS), Masks(model, rate)

    def network(draws: int, rng: np.random.Generator, advance: Advance) -> Chain:
        referee = Referee(model, settings.early_stopping, True, rng)
        train_network(referee, steps, rng, advance, partial(masks.around, rng=rng), masks.apply, _RATE_SHARE)
        return Chain(referee.draws(draws, rng, masks.apply), traces=referee.traces("lp"))

    return run_approximation(network, 4, steps, "dropout", settings, seed, dropout_rate=rate)
