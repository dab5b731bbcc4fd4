"""What all methods take, what they return, and how their chains are run."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from bnnstan.parallel import Advance, Result, map_threads


@dataclass(frozen=True)
class Settings:
    """None leaves a choice to the method."""

    effort: float = 1.0
    chains: int | None = None
    warmup: int | None = None
    draws: int | None = None
    max_depth: int | None = None
    step_size: float | None = None
    leapfrog_steps: int | None = None
    full_rank: bool = False
    minibatch: bool | None = None
    workers: int = 1
    threads_per_chain: int | None = None
    progress: bool | None = False

    def scaled(self, steps: float, least: int = 20) -> int:
        """A default number of steps, scaled by the effort."""
        return max(least, math.ceil(steps * self.effort))

    def threads(self, chains: int) -> int:
        """Threads within each chain: by default, the cores that the chains leave idle."""
        return self.threads_per_chain or max(1, self.workers // chains)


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
    # A step that overflows is undone, so the warning would only alarm.
    chain = np.errstate(over="ignore", invalid="ignore")(chain)
    # BLAS threads would compete with the chains, and their number changes how sums round.
    with threadpool_limits(1):
        at_once = max(1, settings.workers // settings.threads(chains))
        return map_threads(chain, streams, at_once, label, chains * steps, settings.progress)
