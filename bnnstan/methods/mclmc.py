"""An ensemble of warm-started, preconditioned microcanonical Langevin chains, after Sommer et al. (2025)."""

import logging
import math
from dataclasses import dataclass

import numpy as np

from bnnstan.engine.model import Model, count
from bnnstan.errors import InputError, StanError
from bnnstan.execution.threads import Advance
from bnnstan.methods.common import Chain, Draws, Settings, run_chains
from bnnstan.methods.microcanonical import Particle, sample
from bnnstan.methods.minibatch import AnchoredEstimate
from bnnstan.methods.settling import largest_error, memory, settle, share_of_steps
from bnnstan.methods.vi import variational_start
from bnnstan.methods.warm_start import train, warm_start
from bnnstan.model.roles import shapes_noise

_START_STEPS, _WARMUP_STEPS, _SAMPLING_STEPS = 1000, 2500, 3000
_TOTAL_DRAWS = 400
_FEW_CHAINS_ROWS, _MINIBATCH_ROWS = 4000, 20_000
_FEWEST_BLOCKS = 10
_MINIBATCH_START, _MINIBATCH_STEP, _MINIBATCH_MEMORY = 25_000, 2.0, 100

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Options(Settings):
    start: str = "adam"
    minibatch: bool | None = None


@dataclass(frozen=True)
class _Plan:
    """The steps of one chain."""

    start: int
    warmup: int
    draws: int
    thinning: int

    @property
    def steps(self) -> int:
        return self.start + self.warmup + self.draws * self.thinning


def find_stuck(chains: list[Chain], rows: int, thinning: int) -> dict[int, str]:
    """The chains to drop, each with the reason."""
    levels = np.array([chain.stats["lp"].mean() for chain in chains])
    wander = np.median([chain.stats["lp"].std() for chain in chains])
    stuck = {}
    for number, chain in enumerate(chains):
        shortfall = np.median(levels) - levels[number]
        if chain.stats["undone_steps"].mean() > thinning / 2:
            stuck[number] = "most of its steps failed"
        elif shortfall > max(0.5 * rows, 10 * wander):
            stuck[number] = f"its log density was {shortfall:.0f} below the median chain's"
    return stuck


def _start(
    model: Model,
    settings: Options,
    steps: int,
    is_minibatch: bool,
    rng: np.random.Generator,
    advance: Advance,
) -> np.ndarray:
    if settings.start == "vi":
        advance(steps)
        return variational_start(model, settings, rng, advance)[0]
    if not is_minibatch:
        return warm_start(model, steps, rng, advance)
    # A minibatch chain stays near its start, so the optimiser must learn the noise too.
    first = steps // 2
    return train(model, warm_start(model, first, rng, advance), steps - first, rng, advance, frees_noise=True)


def _exact_chain(
    model: Model, start: np.ndarray, plan: _Plan, threads: int, rng: np.random.Generator, advance: Advance
) -> Chain:
    particle, size = settle(model.gradient(threads), start, shapes_noise(model), plan.warmup, rng, advance)
    return sample(particle, size, largest_error(model.dimension), plan.draws, plan.thinning, advance)


def _minibatch_chain(
    model: Model, start: np.ndarray, plan: _Plan, rng: np.random.Generator, advance: Advance
) -> Chain:
    """Noisy gradients hide the energy error, so the step is fixed. Unit speed drains the heat they add."""
    estimate = AnchoredEstimate(model, start, rng)
    particle = Particle(estimate, start, min(_MINIBATCH_MEMORY, memory(model.dimension)), rng)
    size = min(_MINIBATCH_STEP, 0.2 * math.sqrt(model.dimension))
    for step in range(plan.warmup):
        advance(1)
        if step % model.block_count == 0:
            particle.rescale(1 / np.sqrt(estimate.precision() + 1))
        particle.step(size, math.inf)
    chain = sample(particle, size, math.inf, plan.draws, plan.thinning, advance)
    del chain.stats["energy_error"]
    return chain


def _make_plan(model: Model, settings: Options, chains: int, is_minibatch: bool) -> _Plan:
    blocks = model.block_count
    if is_minibatch:
        start = _MINIBATCH_START * math.sqrt(max(1, blocks / 80))
        warmup, sampling = max(1000.0, blocks), max(2000.0, 4 * blocks)
    else:
        share = share_of_steps(model)
        start, warmup, sampling = _START_STEPS * blocks, _WARMUP_STEPS * share, _SAMPLING_STEPS * share
    sampling = settings.scaled(sampling)
    # A large table leaves little to average over, and every draw costs time in each prediction.
    total_draws = _TOTAL_DRAWS // 2 if is_minibatch else _TOTAL_DRAWS
    draws = settings.draws or min(sampling, max(20, total_draws // chains))
    warmup = settings.warmup or settings.scaled(warmup, least=50)
    return _Plan(settings.scaled(start), warmup, draws, math.ceil(sampling / draws))


def run(model: Model, settings: Options, seed: int) -> Draws:
    if model.dimension < 2:
        raise StanError("mclmc needs at least two parameters. Use nuts for this program.")
    is_minibatch = count(model.rows) > _MINIBATCH_ROWS if settings.minibatch is None else settings.minibatch
    if is_minibatch and model.block_count < _FEWEST_BLOCKS:
        raise InputError(f"{count(model.rows):,} rows are too few for minibatches. Leave minibatch unset.")
    # Chains end on different networks, and the fewer the rows, the more that disagreement matters.
    chains = settings.chains or (8 if count(model.rows) < _FEW_CHAINS_ROWS else 4)
    plan = _make_plan(model, settings, chains, is_minibatch)
    if is_minibatch:
        _log.info("The table is large, so mclmc takes its gradients from one block of rows at a time.")

    def chain(rng: np.random.Generator, advance: Advance) -> Chain:
        start = _start(model, settings, plan.start, is_minibatch, rng, advance)
        if is_minibatch:
            return _minibatch_chain(model, start, plan, rng, advance)
        return _exact_chain(model, start, plan, settings.threads(chains), rng, advance)

    results = run_chains(chain, chains, plan.steps, "mclmc", settings, seed)
    stuck = find_stuck(results, count(model.rows), plan.thinning)
    if len(stuck) == chains:
        raise StanError(
            f"Every chain was stuck: {stuck[0]}. Check the Stan program for hard edges, or try nuts."
        )
    used = {
        "chains": chains,
        "dropped_chains": len(stuck),
        "warmup": plan.warmup,
        "draws": plan.draws,
        "gradients": chains * plan.steps,
        "minibatch": is_minibatch,
    }
    return Draws(
        [chain for number, chain in enumerate(results) if number not in stuck],
        used,
        notes=[f"Chain {number + 1} of {chains} was dropped: {reason}." for number, reason in stuck.items()],
    )
