"""A fitted model: all that predictions need, and all that a saved file holds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, partial
from typing import Any

import numpy as np

from bnnstan.data.inputs import Observations
from bnnstan.engine.model import Model
from bnnstan.errors import InputError
from bnnstan.model.design import Design
from bnnstan.posterior.latent import LatentMixture, Shape, read_shape
from bnnstan.posterior.mixture import Mixture

Edit = Callable[[dict[str, np.ndarray]], dict[str, np.ndarray]]
"""Changes Stan's per-row data, for any rows that it is given."""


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
    def noise(self) -> Shape | None:
        """None unless the program gives its noise's CDF."""
        return read_shape(self._model, self.positions, self.design.target)

    def generate(
        self,
        want: str,
        names: Sequence[str],
        codes: np.ndarray,
        y: np.ndarray | None = None,
        draws: np.ndarray | None = None,
        seeds: np.ndarray | None = None,
        censoring: np.ndarray | None = None,
        edit: Edit | None = None,
    ) -> list[np.ndarray]:
        """Generated quantities by draw and row. The draws take turns over the ways to fill unknown cells."""
        draws = np.arange(len(self.positions)) if draws is None else draws
        seeds = draws if seeds is None else seeds
        completions = self.design.encoder.completions(codes)
        results: list[np.ndarray] = []
        for turn in np.unique(draws % len(completions)):
            mine = draws % len(completions) == turn
            rows = self.design.rows(completions[turn], y, None, censoring)
            instance = self._model.bind(edit(rows) if edit else rows, **{want: 1})
            values = instance.write(self.positions[draws[mine]], names, seeds[mine])
            if mine.all():
                return [values[name] for name in names]
            results = results or [np.empty((len(draws), *values[name].shape[1:])) for name in names]
            for result, name in zip(results, names, strict=True):
                result[mine] = values[name]
        return results

    def log_likelihood(
        self, codes: np.ndarray, y: np.ndarray, censoring: np.ndarray | None = None
    ) -> np.ndarray:
        """Each draw's log density of each y in the user's units, or its log probability where y is discrete,
        on a bound or censored."""
        target, is_censored = (
            self.design.target,
            np.zeros(len(y), bool) if censoring is None else censoring != 0,
        )
        if is_censored.any() and not self.design.program.inputs & {"y_lower", "censored"}:
            raise InputError(f"{self.design.program.name} has no likelihood for censored rows.")
        encoded, slope = target.encode(y), target.log_slope(y)
        if is_censored.any():
            lower, upper = target.cell(y, censoring)
            slope = np.where(is_censored, np.where(lower < upper, 0.0, -np.inf), slope)
        encoded = np.where(np.isfinite(slope), encoded, target.highest)
        return self.generate("want_log_lik", ["log_lik"], codes, encoded, censoring=censoring)[0] + slope

    def replicate(self, codes: np.ndarray, draws: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        """A random y for each of `draws` and each row, on the program's scale."""
        return self.design.target.snap(self.generate("want_y_rep", ["y_rep"], codes, None, draws, seeds)[0])

    def mixture(self, codes: np.ndarray, edit: Edit | None = None) -> Mixture:
        generate = partial(self.generate, edit=edit)
        if self.noise is None:
            # Imported late, since it needs SciPy, which would be half of a small prediction's time.
            from bnnstan.posterior.other_families import OtherFamily

            return OtherFamily(self.design, generate, codes, len(self.positions))
        return LatentMixture.of(generate("want_location", self.noise.outputs, codes), self.noise)

    def means(self, codes: np.ndarray, edit: Edit | None = None, of_log: bool = False) -> np.ndarray:
        """The mean of y, or of its log, by draw and row. Classes add an axis, of their probabilities."""
        target, generate = self.design.target, partial(self.generate, edit=edit)
        if target.kind == "class":
            if "class_probability" in self.design.program.outputs:
                return generate("want_location", ["class_probability"], codes)[0]
            places = (np.full(len(codes), place) for place in target.levels)
            return np.exp(np.dstack([generate("want_log_lik", ["log_lik"], codes, y)[0] for y in places]))
        mixture = self.mixture(codes, edit)
        if not of_log:
            return mixture.moments()[0]
        if not isinstance(mixture, LatentMixture):
            raise InputError("The mean of log y needs a Stan program that generates its noise's CDF.")
        return mixture.log_means()
