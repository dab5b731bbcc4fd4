"""From an optimum, which overfits, to where the posterior's mass is: self-tuning microcanonical dynamics."""

import math

import numpy as np

from bnnstan.engine.model import Gradient, Model, count
from bnnstan.execution.threads import Advance
from bnnstan.methods.common import Settings
from bnnstan.methods.microcanonical import Particle
from bnnstan.methods.vi import variational_start
from bnnstan.methods.warm_start import warm_start
from bnnstan.model.roles import shapes_noise

# The squared energy error of a step, per dimension. It sets the step size, and so the bias.
_ENERGY_VARIANCE = 0.03
# A step is undone if its energy error is this many times the usual one.
_ERROR_LIMIT = 10
_LONGEST_MEMORY = 300
_RESCALE_EVERY, _RESCALE_WINDOW = 25, 300
_FORGET_AT = (50, 100, 200, 400)
_FULL_EFFORT_ROWS = 2000


def memory(dimension: int) -> float:
    return min(_LONGEST_MEMORY, max(10, dimension / 2))


def largest_error(dimension: int) -> float:
    # With few dimensions the step is a large part of the posterior's width, and the bias grows.
    return _ERROR_LIMIT * math.sqrt(_ENERGY_VARIANCE * dimension * min(1, dimension / 300))


def share_of_steps(model: Model) -> float:
    """More rows leave less doubt about the function, so fewer passes over them are needed."""
    return min(1, math.sqrt(_FULL_EFFORT_ROWS / max(1, count(model.rows))))


def settle(
    gradient: Gradient,
    start: np.ndarray,
    held: np.ndarray,
    steps: int,
    rng: np.random.Generator,
    advance: Advance,
) -> tuple[Particle, float]:
    """A particle with tuned scales, and its step size. The `held` coordinates wait until half-way."""
    particle, limit = Particle(gradient, start, memory(len(start)), rng), largest_error(len(start))
    mean_square, age = particle.slope**2, 0
    log_size, late_log_sizes = math.log(0.1), []
    for step in range(steps):
        advance(1)
        if step % _RESCALE_EVERY == 0 and step < 0.85 * steps:
            # Under a Gaussian, the mean squared gradient is the precision.
            particle.rescale(~(held & (step < steps / 2)) / np.sqrt(mean_square + 1))
        error = particle.step(math.exp(log_size), limit)
        log_size += max(0.01, 1 / (step + 5)) * max(-5, 1 - (_ERROR_LIMIT * error / limit) ** 2)
        # Forgetting lets go of the huge gradients that a poor start has.
        age = 0 if step in _FORGET_AT else age + 1
        mean_square += (particle.slope**2 - mean_square) / min(_RESCALE_WINDOW, 1 + age / 4)
        if step >= 0.85 * steps - 1:
            late_log_sizes.append(log_size)
    return particle, math.exp(np.mean(late_log_sizes))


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
    start = warm_start(model, settings.scaled(3000), rng, lambda _: advance(0))
    if model.dimension < 2:
        return start, np.ones_like(start)
    steps = settings.scaled(2000 * share_of_steps(model), least=100)
    particle, _ = settle(
        model.gradient(threads), start, shapes_noise(model), steps, rng, lambda _: advance(0)
    )
    return particle.position, particle.scale
