"""From a briefly trained network to where the posterior's mass is."""

import math

import numpy as np

from bnnstan.engine.model import Model, count
from bnnstan.execution.threads import Advance
from bnnstan.methods.common import Settings
from bnnstan.methods.microcanonical import Landscape
from bnnstan.methods.vi import variational_start
from bnnstan.methods.walker import Walker
from bnnstan.methods.warm_start import warm_start
from bnnstan.model.roles import shapes_noise

_MINIBATCH_ROWS = 400
_ADAM_PER_ROW, _MOST_ADAM = 0.4, 2000
_HELD_SHARE = 0.6
_HOT = 1.0


def takes_batches(model: Model) -> bool:
    return count(model.rows) >= _MINIBATCH_ROWS and model.batch_count > 1


def usual_steps(model: Model) -> float:
    """The most that one of four chains takes. Few rows make steps cheap, and the posterior hard to cross."""
    rows = max(50, count(model.rows))
    # A very wide table's steps are dear, and it supports little beyond a few columns' effects.
    share = max(0.3, min(1, 8000 / model.dimension))
    return share * max(60_000 * (50 / rows) ** 0.5, min(16_000, 1_400 * rows**0.25))


def start_steps(model: Model, settings: Settings) -> int:
    """Of Adam. Few, since a chain is slow to leave a start that fits the noise."""
    return math.ceil(
        min(1, max(0.3, settings.effort)) * min(_MOST_ADAM, 30 + _ADAM_PER_ROW * count(model.rows))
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
        position = warm_start(model, start_steps(model, settings), rng, lambda _: advance(0), is_brief=True)
    walker, first = Walker(landscape, position, rng, advance), max(1, round(_HELD_SHARE * steps))
    walker.pace = _HOT
    walker.walk(first, shapes_noise(model))
    walker.walk(max(1, steps - first))
    walker.pace = 1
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
