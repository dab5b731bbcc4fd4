"""From a briefly trained network to where the posterior's mass is."""

import math

import numpy as np

from bnnstan.engine.model import Model, count
from bnnstan.execution.threads import Advance
from bnnstan.methods.common import Settings
from bnnstan.methods.early_stopping import Referee
from bnnstan.methods.microcanonical import Landscape
from bnnstan.methods.minibatch import plain_estimate
from bnnstan.methods.optimiser import Adam, climb
from bnnstan.methods.vi import variational_start
from bnnstan.methods.walker import Walker
from bnnstan.methods.warm_start import learning_rates, untrained, warm_start
from bnnstan.model.roles import is_weight, shapes_noise

_MINIBATCH_ROWS = 400
_ADAM_PER_ROW, _MOST_ADAM, _JUDGED_ROWS = 1.5, 1200, 4000
_HELD_SHARE = 0.6
# In log density for each row.
_DEAREST_SHIFT = 2.0


def takes_batches(model: Model) -> bool:
    return count(model.rows) >= _MINIBATCH_ROWS and model.batch_count > 1


def usual_steps(model: Model) -> float:
    """The most that a chain takes."""
    rows = max(50, count(model.rows))
    if rows < _MINIBATCH_ROWS:
        # Few rows make steps cheap, and the posterior hard to cross.
        steps = 60_000 * (50 / rows) ** 0.95
    else:
        # More rows first leave less to explore, and then support more detail.
        to_explore, to_learn = 420_000 / rows**0.5, 1_400 * rows**0.25
        steps = min(max(to_explore, to_learn), 16_000 * max(1, rows / 50_000) ** 0.3)
    # A very wide table's steps are dear, and it supports little beyond a few columns' effects.
    return steps * max(0.3, min(1, 8000 / model.dimension))


def _trained(model: Model, settings: Settings, rng: np.random.Generator, advance: Advance) -> np.ndarray:
    """A chain is slow to leave a start that fits the noise, so held-out rows say when Adam stops."""
    rows = count(model.rows)
    steps = math.ceil(min(1, settings.effort) * min(_MOST_ADAM, 200 + _ADAM_PER_ROW * rows)) + 30
    referee = Referee(model, bool(is_weight(model).any()) and 4 <= rows < _JUDGED_ROWS, True, rng)
    start = untrained(model, rng, advance)
    rule = Adam(learning_rates(model, start, frees_noise=False, frees_scales=True))
    referee.watch(
        climb(plain_estimate(referee.fitted, rng, is_small=True), start, rule, steps, advance), steps
    )
    if not referee.noise_shift.any():
        return referee.best
    # The held-out rows' noise is the better start, unless the program's prior all but rules it out.
    gradient, shifted = model.gradient(), referee.best + referee.noise_shift
    return (
        shifted if gradient(shifted)[0] > gradient(referee.best)[0] - _DEAREST_SHIFT * rows else referee.best
    )


def settled_walker(
    model: Model,
    settings: Settings,
    landscape: Landscape,
    steps: int,
    start: str,
    rng: np.random.Generator,
    advance: Advance,
) -> Walker:
    if start == "vi":
        position = variational_start(model, settings, rng, advance)[0]
    else:
        position = _trained(model, settings, rng, lambda _: advance(0))
    walker, first = Walker(landscape, position, rng, advance), max(1, round(_HELD_SHARE * steps))
    walker.walk(first, shapes_noise(model))
    walker.walk(max(1, steps - first))
    return walker


def settled_start(
    model: Model,
    settings: Settings,
    threads: int,
    rng: np.random.Generator,
    advance: Advance,
    kind: str = "adam",
) -> tuple[np.ndarray, np.ndarray]:
    """A start for CmdStan's methods, and each coordinate's scale there. Progress bars do not count this."""
    if kind == "vi":
        return variational_start(model, settings, rng, advance)

    def silently(_: int) -> None:
        advance(0)

    if model.dimension < 2:
        return warm_start(model, settings.scaled(1000), rng, silently), np.ones(1)
    exact, steps = (
        Landscape.exact(model.gradient(threads)),
        settings.scaled(usual_steps(model) / 2, least=200),
    )
    landscape = Landscape.batched(model.batch_gradient(), rng) if takes_batches(model) else exact
    walker = settled_walker(model, settings, landscape, steps, kind, rng, silently)
    if not walker.is_exact:
        # The batches' noise is part of the scales that they give.
        walker = Walker(exact, walker.particle.position, rng, silently)
        walker.walk(max(100, steps // model.batch_count // 2))
    return walker.particle.position, walker.scale
