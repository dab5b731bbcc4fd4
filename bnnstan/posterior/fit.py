"""A fitted model: all that predictions need, and all that a saved file holds."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from bnnstan.data.inputs import Observations
from bnnstan.engine.model import Model
from bnnstan.model.design import Design
from bnnstan.posterior.mixture import NOISE_GRID, LocationScaleMixture, Mixture, Noise, SampledMixture

_REPEATS = 25


@dataclass(frozen=True, eq=False)
class Fit:
    design: Design
    parameters: dict[str, np.ndarray]
    """By chain, draw and the parameter's own dimensions."""
    stats: dict[str, np.ndarray]
    traces: dict[str, np.ndarray]
    used: dict[str, Any]
    is_markov: bool
    notes: list[str]
    training: Observations | None
    """The training rows, or a random part of them if they are many."""
    training_rows: int
    coefficients: np.ndarray | None = None
    """Of the linear term, in the user's units, by chain, draw and term."""
    conformal_scores: np.ndarray | None = None
    """Sorted. With them, prediction intervals are conformal."""

    def __getstate__(self) -> dict[str, Any]:
        # The cached handles into the compiled program mean nothing in another process.
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def chains_and_draws(self) -> tuple[int, int]:
        chains, draws, *_ = next(iter(self.parameters.values())).shape
        return chains, draws

    @cached_property
    def _model(self) -> Model:
        return self.design.model()

    @cached_property
    def positions(self) -> np.ndarray:
        """A row for each draw, chain after chain."""
        pooled = {name: value.reshape(-1, *value.shape[2:]) for name, value in self.parameters.items()}
        return self._model.unconstrain(pooled)

    @cached_property
    def noise(self) -> Noise | None:
        if not self.design.program.is_location_scale:
            return None
        instance = self._model.bind(self._model.rows, G=len(NOISE_GRID), grid=NOISE_GRID)
        return Noise(*instance.write(self.positions, ["noise_mean", "noise_variance", "noise_cdf"]).values())

    def _generate(
        self,
        want: str,
        names: Sequence[str],
        codes: np.ndarray,
        y: np.ndarray | None = None,
        draws: np.ndarray | None = None,
        seeds: np.ndarray | None = None,
    ) -> list[np.ndarray]:
        """Generated quantities by draw and row. The draws take turns over the ways to fill unknown cells."""
        draws = np.arange(len(self.positions)) if draws is None else draws
        seeds = draws if seeds is None else seeds
        completions = self.design.encoder.completions(codes)
        results = [np.empty((len(draws), len(codes))) for _ in names]
        for turn, completed in enumerate(completions):
            mine = draws % len(completions) == turn
            instance = self._model.bind(self.design.rows(completed, y), **{want: 1})
            values = instance.write(self.positions[draws[mine]], names, seeds[mine])
            for result, name in zip(results, names, strict=True):
                result[mine] = values[name]
        return results

    def log_likelihood(self, codes: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Each draw's log density of each y, in the user's units."""
        target = self.design.target
        slope = target.log_slope(y)
        possible = np.isfinite(slope)
        encoded = np.where(possible, target.encode(y), target.highest)
        return np.where(
            possible, self._generate("want_log_lik", ["log_lik"], codes, encoded)[0] + slope, -np.inf
        )

    def replicate(self, codes: np.ndarray, draws: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        """A random y for each of `draws` and each row, on the program's scale."""
        return self._generate("want_y_rep", ["y_rep"], codes, draws=draws, seeds=seeds)[0]

    def mixture(self, codes: np.ndarray) -> Mixture:
        if self.noise is not None:
            location, scale = self._generate("want_location", ["location", "scale"], codes)
            return LocationScaleMixture(location, scale, self.noise)
        # A row at a time and with fixed seeds, so that no row's result depends on the others.
        seeds = np.arange(_REPEATS * len(self.positions))
        values = [self.replicate(row[None], seeds % len(self.positions), seeds) for row in codes]
        return SampledMixture(np.hstack(values).reshape(_REPEATS, -1, len(codes)))
