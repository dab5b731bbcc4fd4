"""The networks, and the one way they are trained."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import bayesflow
import keras
import numpy as np
from keras import ops

from bnnstan.errors import BnnstanError
from bnnstan.execution.threads import progress_bar

BATCH = 128
_SUMMARIES = 32
_WIDTH, _ROW_WIDTH = 64, 48
_CHUNK = 64


class SetSummary(bayesflow.networks.SummaryNetwork):
    """A deep set that ignores padding, which BayesFlow's own does not.

    The rows are read twice. The second reading knows the first one's summary, so it can look at residuals.
    """

    def __init__(self) -> None:
        super().__init__()
        # The layers that see every row set the cost, and hard_silu needs no exponential.
        self.first, self.second = (_layers([_ROW_WIDTH] * 2, "hard_silu") for _ in range(2))
        self.context = [*_layers([2 * _WIDTH]), *_layers([2 * _ROW_WIDTH], None)]
        self.last = [*_layers([4 * _WIDTH, 2 * _WIDTH]), *_layers([_SUMMARIES], None)]

    def call(self, x: Any, **_: Any) -> Any:
        return self.narrow(self.pool(x))

    def narrow(self, pooled: Any) -> Any:
        """To what bears on the parameters."""
        return _through(self.last, pooled)

    def pool(self, x: Any) -> Any:
        """All that both readings found. A wrong shape shows here, even if it changes no parameter."""
        present = x[..., :1]
        size = ops.maximum(ops.sum(present, axis=1), 1)

        def pooled(rows: Any) -> Any:
            return ops.concatenate([4 * ops.sum(rows * present, axis=1) / size, ops.log(size) - 3], axis=-1)

        rows = _through(self.first, 2 * x)
        early = pooled(rows)
        gain, shift = ops.split(_through(self.context, early)[:, None], 2, axis=-1)
        late = pooled(_through(self.second, rows * (1 + gain) + shift))
        return ops.concatenate([early, late], axis=-1)


def _layers(widths: list[int], activation: str | None = "silu") -> list[Any]:
    return [keras.layers.Dense(width, activation) for width in widths]


def _through(layers: list[Any], values: Any) -> Any:
    flat = ops.reshape(values, (-1, values.shape[-1]))
    for layer in layers:
        flat = layer(flat)
    return ops.reshape(flat, (*values.shape[:-1], -1))


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Keras takes its seeds from the global generators, which are the user's."""
    states = random.getstate(), np.random.get_state()
    keras.utils.set_random_seed(seed % 2**32)
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


class _Batches(keras.utils.PyDataset):
    def __init__(self, make: Callable[[np.random.Generator], Any], count: int, seed: int) -> None:
        super().__init__()
        self._make, self._count, self._seed = make, count, seed

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> Any:
        return self._make(np.random.default_rng([self._seed, index]))


def fit_online(
    network: keras.Model,
    make_batch: Callable[[np.random.Generator], Any],
    steps: int,
    rate: float,
    rng: np.random.Generator,
    progress: bool | None,
    **losses: Any,
) -> None:
    """Every batch is newly simulated, so nothing can be overfitted."""
    schedule = keras.optimizers.schedules.CosineDecay(
        rate / 50, steps, warmup_target=rate, warmup_steps=steps // 30
    )
    network.compile(optimizer=keras.optimizers.Adam(schedule, beta_2=0.99, global_clipnorm=1.0), **losses)
    with progress_bar("training", steps, progress) as bar:
        ticks = keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: bar.update())
        batches = _Batches(make_batch, steps, int(rng.integers(2**31)))
        keras.Model.fit(network, batches, shuffle=False, verbose=0, callbacks=[ticks])
    if not all(np.isfinite(each).all() for each in network.get_weights()):
        raise BnnstanError("Training diverged. Narrow the priors, or lower self_consistency.")


def in_chunks(compiled: Callable[..., Any], *arrays: np.ndarray, size: int = _CHUNK) -> np.ndarray:
    """In padded chunks of one shape, so that JAX compiles once and memory stays bounded."""
    results = []
    for start in range(0, len(arrays[0]), size):
        parts = [each[start : start + size] for each in arrays]
        padded = (np.resize(each, (size, *each.shape[1:])).astype(np.float32) for each in parts)
        results.append(np.asarray(compiled(*padded))[: len(parts[0])])
    return np.concatenate(results)
