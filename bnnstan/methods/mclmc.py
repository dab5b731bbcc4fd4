"""An ensemble of preconditioned microcanonical Langevin chains, after Sommer et al. (2025).

Each chain goes on until its predictions have stopped changing, or its steps run out.
"""

import math
from dataclasses import dataclass

import numpy as np

from bnnstan.engine.bridge import Instance
from bnnstan.engine.model import Model, count, take
from bnnstan.errors import InputError, StanError
from bnnstan.execution.threads import Advance
from bnnstan.methods.common import Chain, Draws, Settings, run_chains
from bnnstan.methods.microcanonical import Landscape
from bnnstan.methods.settling import settled_walker, takes_batches, usual_steps
from bnnstan.methods.walker import Record, Walker, as_chain

_CHAINS, _TOTAL_DRAWS = 4, 200
# A chain takes at least this share of its steps. Each further round makes it this much longer.
_LEAST_SHARE, _GROWTH = 0.35, 1.3
_WARMUP_SHARE, _LEAST_WARMUP = 0.4, 600
# The mean squared change in a row's log density. It is about that of the row's mean, in noise sds.
_STEADY = 0.015
_PROBE_ROWS = 200


@dataclass(frozen=True)
class Options(Settings):
    start: str = "adam"
    minibatch: bool | None = None


@dataclass(frozen=True)
class _Plan:
    warmup: int
    draws: int
    thinning: int
    most_steps: int
    has_fixed_warmup: bool


def _make_plan(model: Model, settings: Options, chains: int, batches: int) -> _Plan:
    most = settings.scaled(usual_steps(model), least=200)
    usual_warmup = _WARMUP_SHARE * _LEAST_SHARE * most
    warmup = settings.warmup or max(min(most, _LEAST_WARMUP), math.ceil(usual_warmup))
    draws = settings.draws or max(20, _TOTAL_DRAWS // chains)
    thinning = math.ceil((_LEAST_SHARE * most - usual_warmup) / draws)
    # With a common factor, every draw would lean toward the same last few batches.
    while math.gcd(thinning, batches) > 1:
        thinning += 1
    return _Plan(warmup, draws, thinning, warmup + math.ceil(most - usual_warmup), bool(settings.warmup))


def _change(probe: Instance, records: list[Record]) -> float:
    """How far the predictions of the earlier and the later draws differ."""
    chosen = np.array(
        [records[each][0] for each in np.linspace(0, len(records) - 1, min(60, len(records))).astype(int)]
    )
    earlier, later = (
        np.logaddexp.reduce(half, axis=0) - math.log(len(half))
        for half in np.array_split(probe.write(chosen, ["log_lik"])["log_lik"], 2)
    )
    return float(np.mean(np.minimum((later - earlier) ** 2, 1)))


def _sample(model: Model, walker: Walker, plan: _Plan, steady: float) -> list[Record]:
    some = take(model.rows, slice(None, None, math.ceil(max(1, count(model.rows)) / _PROBE_ROWS)))
    probe = model.bind(some, want_log_lik=1)
    records = [walker.walk(plan.thinning) for _ in range(plan.draws)]
    while (left := plan.most_steps - walker.particle.steps) >= plan.thinning:
        if count(some) and len(records) > 1 and _change(probe, records) < steady:
            break
        more = math.ceil(min(left, (_GROWTH - 1) * walker.particle.steps) / plan.thinning)
        records += [walker.walk(plan.thinning) for _ in range(more)]
        # The warm-up keeps its share of a longer chain.
        dropped = 0 if plan.has_fixed_warmup else int(_WARMUP_SHARE * more)
        records = records[dropped:]
    return records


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


def run(model: Model, settings: Options, seed: int) -> Draws:
    if model.dimension < 2:
        raise StanError("mclmc needs at least two parameters. Use nuts for this program.")
    is_minibatch = takes_batches(model) if settings.minibatch is None else settings.minibatch
    if is_minibatch and model.batch_count < 2:
        raise InputError(f"{count(model.rows):,} rows are too few for minibatches. Leave minibatch unset.")
    chains = settings.chains or _CHAINS
    plan = _make_plan(model, settings, chains, model.batch_count if is_minibatch else 1)

    def chain(rng: np.random.Generator, advance: Advance) -> tuple[Chain, int]:
        if is_minibatch:
            landscape = Landscape.batched(model.batch_gradient(), rng)
        else:
            landscape = Landscape.exact(model.gradient(settings.threads(chains)))
        walker = settled_walker(model, settings, landscape, plan.warmup, settings.start, rng, advance)
        records = _sample(model, walker, plan, _STEADY / settings.effort)
        advance(max(0, plan.most_steps - walker.particle.steps))
        kept = np.linspace(len(records) - 1, 0, plan.draws).round().astype(int)[::-1]
        return as_chain([records[each] for each in kept]), walker.particle.steps

    results, steps = zip(*run_chains(chain, chains, plan.most_steps, "mclmc", settings, seed), strict=True)
    stuck = find_stuck(list(results), count(model.rows), plan.thinning)
    if len(stuck) == chains:
        raise StanError(
            f"Every chain was stuck: {stuck[0]}. Check the Stan program for hard edges, or try nuts."
        )
    used = {
        "chains": chains,
        "dropped_chains": len(stuck),
        "warmup": plan.warmup,
        "draws": plan.draws,
        "gradients": sum(steps),
        "minibatch": is_minibatch,
    }
    return Draws(
        [chain for number, chain in enumerate(results) if number not in stuck],
        used,
        notes=[f"Chain {number + 1} of {chains} was dropped: {reason}." for number, reason in stuck.items()],
    )
