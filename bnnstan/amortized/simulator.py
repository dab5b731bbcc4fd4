"""Data sets simulated by the Stan program: parameters from its prior, and targets from its `y_rep`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bnnstan import limits
from bnnstan.amortized.data_sets import Layout, split_table
from bnnstan.data import inputs
from bnnstan.data.inputs import Observations
from bnnstan.data.scaling import centre_and_spread
from bnnstan.engine.model import Model
from bnnstan.errors import InputError, StanError
from bnnstan.execution.threads import thread_count
from bnnstan.methods import nuts
from bnnstan.model.design import Design
from bnnstan.model.kinds import is_count
from bnnstan.model.preparation import prepare
from bnnstan.model.roles import is_weight
from bnnstan.model.spec import Spec
from bnnstan.posterior.consistency import check_consistency
from bnnstan.posterior.diagnostics import convergence

_PRIOR_DRAWS = 25_000
# Binding the program to a set's inputs costs more than simulating on them, so several sets share them.
_SETS_PER_BINDING = 16


def _sample_prior(model: Model, seed: int) -> np.ndarray:
    settings = nuts.Options(effort=0.02, warmup=500, draws=_PRIOR_DRAWS, workers=thread_count(None))
    advice = "Amortized inference simulates from the prior, so every parameter needs a proper one."
    try:
        positions = nuts.run(model, settings, seed).positions
    except StanError as error:
        raise StanError(f"{advice} {error}") from None
    if not convergence(positions[:, ::10])[0].max() < 1.02 or np.abs(positions).max() > 1e12:
        raise StanError(f"{advice} NUTS did not converge on this prior.")
    return positions.reshape(-1, model.dimension)


@dataclass(frozen=True)
class Simulator:
    design: Design
    real: Sequence[Observations]
    """The program has no model of the inputs, so simulations take theirs from these."""
    sizes: tuple[int, int]
    prior: np.ndarray
    """Unconstrained draws."""

    @classmethod
    def of_program(
        cls,
        spec: Spec,
        X: Any,
        y: Any,
        groups: Any,
        sizes: tuple[int, int] | None,
        seed: int,
    ) -> "Simulator":
        design = prepare(spec, inputs.as_table(X), y).design
        real = split_table(design, X, y, groups)[1]
        if sizes is None and groups is None:
            raise InputError("Give groups, or the smallest and largest data set as sizes.")
        sizes = sizes or (min(len(each.y) for each in real), max(len(each.y) for each in real))
        if np.shape(sizes) != (2,) or not all(map(is_count, sizes)) or sizes[0] > sizes[1]:
            raise InputError(
                f"sizes must be the smallest and largest number of rows, such as (20, 100), not {sizes!r}."
            )
        limits.require_within(sizes[1], limits.AMORTIZED_ROWS, "rows in the largest data set")
        design.program.compile(executable=True)
        empty = design.model()
        if is_weight(empty).any():
            raise InputError(
                "A network's weights are not identified, so they cannot be amortized. Use BNNRegressor."
            )
        limits.require_within(empty.dimension, limits.AMORTIZED_PARAMETERS, "parameters to amortize")
        check_consistency(design.model(max(real, key=lambda each: len(each.y))))
        return cls(design, real, (int(sizes[0]), int(sizes[1])), _sample_prior(empty, seed))

    def layout(self, rng: np.random.Generator) -> Layout:
        targets = [self._on_shared_inputs(rng, 20)[2].ravel() for _ in range(100)]
        return Layout(*self.sizes, *centre_and_spread(np.concatenate(targets)))

    def simulate(
        self, count: int, layout: Layout, rng: np.random.Generator, shares_inputs: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each set's parameters, and the packed sets."""
        each = _SETS_PER_BINDING if shares_inputs else 1
        parts = [self._on_shared_inputs(rng, each) for _ in range(-(-count // each))]
        packed = [layout.pack(self.design.encoder.features(codes), targets) for _, codes, targets in parts]
        return np.concatenate([part[0] for part in parts])[:count], np.concatenate(packed)[:count]

    def _on_shared_inputs(
        self, rng: np.random.Generator, count: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        codes = self.real[int(rng.integers(len(self.real)))].codes
        size = int(rng.integers(self.sizes[0], self.sizes[1] + 1))
        codes = codes[rng.choice(len(codes), size, replace=size > len(codes))]
        positions = self.prior[rng.integers(len(self.prior), size=count)]
        rows = self.design.rows(codes)
        bound = Model(self.design.program, rows, self.design.constants).bind(rows, want_y_rep=1)
        targets = bound.write(positions, ["y_rep"], rng.integers(2**32, size=count))["y_rep"]
        if not np.isfinite(targets).all():
            raise StanError("The prior gives a y_rep that is not finite. Narrow the priors.")
        return positions, codes, targets
