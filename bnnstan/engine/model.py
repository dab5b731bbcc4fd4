"""A program with its training data: all that an inference method sees."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bnnstan.engine.bridge import Instance, MeanGradient, Shapes
from bnnstan.engine.program import Program

Rows = Mapping[str, np.ndarray]
Gradient = Callable[[np.ndarray], tuple[float, np.ndarray]]

# Rows times units of the widest layer. A block's autodiff tape then stays in the CPU's cache.
_BLOCK_CELLS = 24_000
# A minibatch grows with the parameters, or handling those would be most of a step's cost.
_BATCH_ROWS, _COORDINATES_PER_ROW = 200, 30

_DEFAULTS = {
    "contract_v1": 1,
    "likelihood_weight": 1.0,
    "prior_weight": 1.0,
    "want_location": 0,
    "want_log_lik": 0,
    "want_y_rep": 0,
    "want_cdf": 0,
    "G": 0,
    "grid": np.empty(0),
}


def take(rows: Rows, index: slice | np.ndarray) -> dict[str, np.ndarray]:
    return {name: values[index] for name, values in rows.items()}


def count(rows: Rows) -> int:
    return len(rows["case_weight"])


@dataclass(frozen=True, eq=False)
class Model:
    program: Program
    rows: Rows
    """Stan data with one entry for each row."""
    constants: Mapping[str, Any]
    """All other Stan data."""

    def __reduce__(self) -> tuple[Any, ...]:
        # Without the cached handles into the compiled program, which mean nothing in another process.
        return Model, (self.program, self.rows, self.constants)

    def data(self, rows: Rows, **changes: Any) -> dict[str, Any]:
        return {**_DEFAULTS, **self.constants, **rows, "N": count(rows), **changes}

    def bind(self, rows: Rows, **changes: Any) -> Instance:
        return self.program.bind(self.data(rows, **changes))

    @cached_property
    def empty(self) -> Instance:
        """The program with no rows: its parameters and their prior."""
        return self.bind(take(self.rows, slice(0)))

    @cached_property
    def shapes(self) -> Shapes:
        return self.empty.shapes()

    @cached_property
    def coordinates(self) -> np.ndarray:
        """The name of the parameter behind each unconstrained coordinate."""
        return np.array(self.empty.coordinates())

    @property
    def dimension(self) -> int:
        return len(self.coordinates)

    @cached_property
    def block_count(self) -> int:
        block_rows = max(128, _BLOCK_CELLS // max([24, *self.constants.get("width", ())]))
        return max(1, math.ceil(count(self.rows) / block_rows))

    @property
    def batch_count(self) -> int:
        return max(1, round(count(self.rows) / max(_BATCH_ROWS, self.dimension / _COORDINATES_PER_ROW)))

    def block_data(self, blocks: int | None = None) -> Iterator[dict[str, Any]]:
        """The rows in even blocks. Each has the whole prior and its likelihood scaled up, so that
        their mean is the posterior and any one of them is a minibatch, whatever a program's priors."""
        blocks = blocks or self.block_count
        weight = self.data(self.rows)["likelihood_weight"] * blocks
        for start in range(blocks):
            yield self.data(take(self.rows, slice(start, None, blocks)), likelihood_weight=weight)

    @cached_property
    def blocks(self) -> list[Instance]:
        return [self.program.bind(data) for data in self.block_data()]

    @cached_property
    def batches(self) -> list[Instance]:
        """Smaller blocks, for steps that each see one."""
        return [self.program.bind(data) for data in self.block_data(self.batch_count)]

    def gradient(self, threads: int = 1) -> MeanGradient:
        """A function from a position to its log density and gradient, for one caller at a time."""
        return MeanGradient(self.blocks, self.dimension, threads)

    def batch_gradient(self) -> MeanGradient:
        return MeanGradient(self.batches, self.dimension)

    def constrain(self, positions: np.ndarray) -> dict[str, np.ndarray]:
        """Each parameter that has any entries, with a row for each position."""
        return self.empty.write(positions, [name for name, shape in self.shapes.items() if math.prod(shape)])

    def unconstrain(self, parameters: Mapping[str, np.ndarray]) -> np.ndarray:
        present = [parameters[name] for name, shape in self.shapes.items() if math.prod(shape)]
        return self.empty.unconstrain(
            np.hstack([value.reshape(len(value), -1, order="F") for value in present])
        )
