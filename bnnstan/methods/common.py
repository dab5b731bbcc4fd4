"""What all methods take, what they return, and how their chains are run."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from bnnstan.execution.cluster import on_dask
from bnnstan.execution.threads import Advance, Result, map_threads

_INDEPENDENT_DRAWS = 400


@dataclass(frozen=True)
class Settings:
    """What every method takes. Each adds its own in a subclass named Options. None leaves a choice open."""

    effort: float = 1.0
    chains: int | None = None
    warmup: int | None = None
    draws: int | None = None
    scheduler: str | None = None
    workers: int = 1
    threads_per_chain: int | None = None
    progress: bool | None = False

    def scaled(self, steps: float, least: int = 20) -> int:
        """A default number of steps, scaled by the effort."""
        return max(least, math.ceil(steps * self.effort))

    def independent_draws(self, chains: int) -> int:
        """For each chain of a method that is not a sampler."""
        return self.draws or max(1, _INDEPENDENT_DRAWS // chains)

    def threads(self, chains: int) -> int:
        """Threads within each chain: by default, the cores that the chains leave idle."""
        return self.threads_per_chain or (1 if self.scheduler else max(1, self.workers // chains))


@dataclass(frozen=True)
class Chain:
    positions: np.ndarray
    """Unconstrained, a row for each draw."""
    stats: dict[str, np.ndarray] = field(default_factory=dict)
    """One value for each draw, under ArviZ's names."""
    traces: dict[str, np.ndarray] = field(default_factory=dict)
    """Series that follow an optimiser, such as the ELBO."""


@dataclass(frozen=True)
class Draws:
    chains: Sequence[Chain]
    used: dict[str, Any]
    """The settings as they were applied."""
    is_markov: bool = True
    """False for independent draws from an approximation, which have no R-hat or ESS."""
    notes: Sequence[str] = ()

    @property
    def positions(self) -> np.ndarray:
        return np.stack([chain.positions for chain in self.chains])

    def stacked(self, kind: str) -> dict[str, np.ndarray]:
        """The chains' "stats" or "traces", with a row for each chain."""
        series = [getattr(chain, kind) for chain in self.chains]
        return {name: np.stack([each[name] for each in series]) for name in series[0]}


def run_chains(
    chain: Callable[[np.random.Generator, Advance], Result],
    chains: int,
    steps: int,
    label: str,
    settings: Settings,
    seed: int,
) -> list[Result]:
    """Each chain has its own random stream, so the number of workers does not change the result."""
    streams = np.random.default_rng(seed).spawn(chains)

    def guarded(rng: np.random.Generator, advance: Advance = lambda _: None) -> Result:
        # A step that overflows is undone, so the warning would only alarm.
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            return chain(rng, advance)

    # BLAS threads would compete with the chains, and their number changes how sums round.
    def remote(rng: np.random.Generator) -> Result:
        with threadpool_limits(1):
            return guarded(rng)

    if settings.scheduler:
        results = dict(on_dask(remote, streams, settings.scheduler))
        return [results[number] for number in range(chains)]
    with threadpool_limits(1):
        at_once = max(1, settings.workers // settings.threads(chains))
        return map_threads(guarded, streams, at_once, label, chains * steps, settings.progress)


def run_approximation(
    fit: Callable[[int, np.random.Generator, Advance], Chain],
    usual_chains: int,
    steps: int,
    label: str,
    settings: Settings,
    seed: int,
    **used: Any,
) -> Draws:
    """An equal mixture of independent fits. Each `fit` is told how many draws to give."""
    chains = settings.chains or usual_chains
    draws = settings.independent_draws(chains)
    results = run_chains(partial(fit, draws), chains, steps, label, settings, seed)
    return Draws(results, {"chains": chains, "iterations": steps, "draws": draws, **used}, is_markov=False)
