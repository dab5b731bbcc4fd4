"""The mixture of a program that gives no noise CDF: for each row, the most exact one that it allows."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from bnnstan.errors import StanError
from bnnstan.model.design import Design
from bnnstan.posterior.counts import AddedMasses, LogMass, NegativeBinomials
from bnnstan.posterior.mixture import Mixture, Moments, overall
from bnnstan.posterior.sampled import SampledMixture

Attempt = tuple[Mixture, np.ndarray, np.ndarray] | None
"""A mixture, its rows, and whether it holds in each."""

_REPEATS = 25
# Each value costs a pass through the program.
_MOST_VALUES = 400
_CHECKED_DRAWS = 4


@dataclass(frozen=True)
class StatedCdf(Mixture):
    """Of a program that generates y_cdf."""

    at: Callable[[np.ndarray, np.ndarray], np.ndarray]
    stated: Moments
    has_steps: bool
    design: Design

    @property
    def is_whole(self) -> bool:
        return self.has_steps

    @cached_property
    def _centre_and_spread(self) -> tuple[np.ndarray, np.ndarray]:
        centre, spread = overall(*self.stated)
        return self.design.target.encode(centre), spread / self.design.target.spread

    def moments(self) -> Moments:
        return self.stated

    def draw_cdf(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        # Stan's integers have 32 bits.
        finite = np.floor(values).clip(-2e9, 2e9) if self.has_steps else values.clip(-1e300, 1e300)
        return np.where(np.isinf(values), values > 0, self.at(finite, rows))


@dataclass(frozen=True)
class OtherFamily(Mixture):
    design: Design
    generate: Callable[..., list[np.ndarray]]
    """`Fit.generate`."""
    codes: np.ndarray
    draws: int

    def moments(self) -> Moments:
        if self._stated is not None:
            return self._stated
        means, variances = self._by_part(lambda mixture: np.array(mixture.moments()))
        return means, variances

    def quantile(self, probability: float) -> np.ndarray:
        return self._by_part(lambda mixture: mixture.quantile(probability))

    def cdf(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        cdf = np.empty(len(rows))
        for mixture, points, own in self._split(rows):
            cdf[points] = mixture.cdf(values[points], own)
        return cdf

    def draw_cdf(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        cdf = np.empty((self.draws, len(rows)))
        for mixture, points, own in self._split(rows):
            cdf[:, points] = mixture.draw_cdf(values[points], own)
        return cdf

    @property
    def is_whole(self) -> bool:
        return all(mixture.is_whole for mixture, _, _ in self._parts)

    @cached_property
    def _stated(self) -> Moments | None:
        target = self.design.target
        if "y_mean" not in self.design.program.outputs or target.is_log:
            return None
        means, variances = self.generate("want_location", ["y_mean", "y_variance"], self.codes)
        return target.decode(means), variances * target.spread**2

    @cached_property
    def _few_draws(self) -> np.ndarray:
        return np.linspace(0, self.draws - 1, _CHECKED_DRAWS).astype(int)

    @cached_property
    def _gives_counts(self) -> bool:
        program, target = self.design.program, self.design.target
        if "y_raw" not in program.inputs or target.is_log:
            return False
        return not np.any(self.generate("want_y_rep", ["y_rep"], self.codes, None, self._few_draws)[0] % 1)

    @cached_property
    def _parts(self) -> list[tuple[Mixture, np.ndarray, np.ndarray]]:
        """Mixtures, each with the rows that it serves and their places in it."""
        attempts: list[Callable[[np.ndarray], Attempt]] = [self._from_stated_cdf]
        if self._gives_counts:
            attempts = [partial(self._added, 0, 2), self._negative_binomials, *attempts]
            attempts += [partial(self._added, lowest, _MOST_VALUES) for lowest in (0, 1)]
        parts, rows = [], np.arange(len(self.codes))
        for attempt in attempts:
            # A program may reject a value that is not in its support.
            with suppress(StanError), np.errstate(all="ignore"):
                if len(rows) and (found := attempt(rows)):
                    mixture, tried, holds = found
                    parts.append((mixture, tried[holds], np.flatnonzero(holds)))
                    rows = np.setdiff1d(rows, tried[holds])
        if len(rows):
            parts.append((self._sampled(rows), rows, np.arange(len(rows))))
        return [part for part in parts if len(part[1])]

    def _by_part(self, work: Callable[[Mixture], np.ndarray]) -> np.ndarray:
        with np.errstate(all="ignore"):
            results = np.concatenate([work(mixture)[..., own] for mixture, _, own in self._parts], axis=-1)
        return results[..., np.argsort(np.concatenate([rows for _, rows, _ in self._parts]))]

    def _split(self, rows: np.ndarray) -> Iterator[tuple[Mixture, np.ndarray, np.ndarray]]:
        for mixture, served, own in self._parts:
            if (points := np.isin(rows, served)).any():
                yield mixture, points, own[np.searchsorted(served, rows[points])]

    def _at(self, want: str, name: str, rows: np.ndarray, draws: np.ndarray | None = None) -> LogMass:
        return lambda values, own: self.generate(want, [name], self.codes[rows[own]], values, draws)[0]

    def _log_mass(self, rows: np.ndarray, draws: np.ndarray | None = None) -> LogMass:
        return self._at("want_log_lik", "log_lik", rows, draws)

    def _added(self, lowest: int, most: int, rows: np.ndarray) -> Attempt:
        # A few draws show cheaply which rows are worth the work.
        rows = rows[AddedMasses.add_up(self._log_mass(rows, self._few_draws), len(rows), lowest, most)[1]]
        if not len(rows):
            return None
        mixture, holds = AddedMasses.add_up(self._log_mass(rows), len(rows), lowest, _MOST_VALUES)
        return mixture, rows, holds

    def _negative_binomials(self, rows: np.ndarray) -> Attempt:
        few = NegativeBinomials(*self._count_moments(rows, self._few_draws))
        holds = np.all(
            (few.means >= 0) & (few.variances > 0.999 * few.means) & (few.variances < np.inf), axis=0
        )
        centre, spread = np.where(holds, [few.means.mean(axis=0), few.variances.mean(axis=0) ** 0.5], 0)
        log_mass = self._log_mass(rows, self._few_draws)
        for values in (0 * centre, centre, centre + 2 * spread + 3):
            values = values.round().clip(0, 2e9)
            own = log_mass(values, np.arange(len(rows)))
            holds &= np.isclose(few.log_mass(values), own, rtol=1e-6, atol=1e-5).all(axis=0)
        if not len(rows := rows[holds]):
            return None
        return NegativeBinomials(*self._count_moments(rows)), rows, np.ones(len(rows), bool)

    def _count_moments(self, rows: np.ndarray, draws: np.ndarray | None = None) -> Moments:
        """As stated or else, if the row is negative binomial, from the ratios of its first three masses."""
        if self._stated is not None:
            means, variances = (
                each[slice(None) if draws is None else draws][:, rows] for each in self._stated
            )
            return means, variances
        logs = [
            self._log_mass(rows, draws)(np.full(len(rows), k), np.arange(len(rows))) for k in (0.0, 1.0, 2.0)
        ]
        first, second = np.exp(np.diff(logs, axis=0))
        dispersion = 1 / (1 + first - 2 * second)
        return first * dispersion, first * dispersion**2

    def _from_stated_cdf(self, rows: np.ndarray) -> Attempt:
        if "y_cdf" not in self.design.program.outputs or self._stated is None:
            return None
        has_steps = "y_raw" in self.design.program.integers or self.design.target.kind == "count"
        stated = self._stated[0][:, rows], self._stated[1][:, rows]
        mixture = StatedCdf(self._at("want_cdf", "y_cdf", rows), stated, has_steps, self.design)
        return mixture, rows, np.ones(len(rows), bool)

    def _sampled(self, rows: np.ndarray) -> Mixture:
        # A row at a time and with fixed seeds, so that no row's result depends on the others.
        seeds = np.arange(_REPEATS * self.draws)
        values = [
            self.generate("want_y_rep", ["y_rep"], row[None], None, seeds % self.draws, seeds)[0]
            for row in self.codes[rows]
        ]
        return SampledMixture(
            np.hstack(values).reshape(_REPEATS, -1, len(rows)), self._log_mass(rows), self.design.target
        )
