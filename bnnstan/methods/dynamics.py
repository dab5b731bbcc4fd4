"""The inner loop of microcanonical Langevin dynamics (Robnik et al. 2023), compiled and free of the GIL.

It uses no fast math, with which one seed gave results that differed from process to process.
"""

import math
from typing import Any

import numpy as np

from bnnstan.execution.loops import compile_loop

_REFRESH_EVERY = 4
_HANDLE_BYTES = 8


@compile_loop
def kick(velocity: np.ndarray, slope: np.ndarray, scale: np.ndarray, time: float) -> float:
    """Turns the unit velocity toward the scaled slope, and returns the kinetic energy gained."""
    along = squared = 0.0
    for i in range(len(velocity)):
        along += velocity[i] * slope[i] * scale[i]
        squared += (slope[i] * scale[i]) ** 2
    steepness, freedom = math.sqrt(squared) + 1e-100, len(velocity) - 1
    delta = time * steepness / freedom
    zeta = math.exp(-delta)
    cosine = min(1.0, max(-1 + 1e-12, along / steepness))
    length = 1 + cosine + (1 - cosine) * zeta * zeta
    kept, uphill = 2 * zeta / length, (1 - zeta) * (1 + zeta + cosine * (1 - zeta)) / (length * steepness)
    for i in range(len(velocity)):
        velocity[i] = kept * velocity[i] + uphill * slope[i] * scale[i]
    return freedom * (delta + math.log(length / 2))


@compile_loop
def _scatter(velocity: np.ndarray, noise: float, rng: np.random.Generator) -> None:
    squared = 0.0
    for i in range(len(velocity)):
        velocity[i] += noise * rng.standard_normal()
        squared += velocity[i] ** 2
    shrink = 1 / math.sqrt(squared)
    for i in range(len(velocity)):
        velocity[i] *= shrink


@compile_loop
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@compile_loop
def leapfrog(
    gradient: Any,
    handles: int,
    count: int,
    threads: int,
    order: np.ndarray,
    age: int,
    position: np.ndarray,
    velocity: np.ndarray,
    slope: np.ndarray,
    scale: np.ndarray,
    size: float,
    memory: float,
    largest_error: float,
    fastest: float,
    rng: np.random.Generator,
    squares: np.ndarray,
    errors: np.ndarray,
) -> tuple[int, float]:
    """One step for each entry of `order`, with the gradient of `count` instances from that one on.

    `gradient` has the bridge's signature, and `slope` ends in the log density as its output does. The
    state is changed in place, and no entry of the velocity exceeds `fastest`.
    `squares` sums the squared slopes, and `errors` gets each step's energy
    error, or infinity if it was undone. Returns the bridge's status, and the summed log densities.
    """
    dimension, levels = len(position), 0.0
    trial, trial_slope, heading = np.empty(dimension), np.empty(dimension + 1), np.empty(dimension)
    noise = math.sqrt(math.expm1(2 * _REFRESH_EVERY / memory) / dimension)
    for step in range(len(order)):
        gained = kick(velocity, slope, scale, size / 2)
        for i in range(dimension):
            velocity[i] = heading[i] = min(fastest, max(-fastest, velocity[i]))
        if (age + step) % _REFRESH_EVERY == 0:
            # Noise added in mid-flight, as in BAOAB (Leimkuhler and Matthews 2013), cancels most of
            # the widening that long steps cause. Added between steps, it does not.
            _scatter(velocity, noise, rng)
        for i in range(dimension):
            trial[i] = position[i] + size / 2 * (heading[i] + velocity[i]) * scale[i]
        first = handles + _HANDLE_BYTES * order[step]
        status = gradient(first, count, threads, trial.ctypes.data, trial_slope.ctypes.data)
        if status > 1:
            return status, levels
        errors[step] = math.inf
        if status == 0:
            gained += kick(velocity, trial_slope, scale, size / 2)
            errors[step] = gained - (trial_slope[-1] - slope[-1])
        if abs(errors[step]) < largest_error:
            _copy(trial, position)
            _copy(trial_slope, slope)
        else:
            errors[step] = math.inf
            # Reversed, and scattered a little, or it could bounce between two walls for ever.
            for i in range(dimension):
                velocity[i] = -heading[i]
            _scatter(velocity, 0.3 / math.sqrt(dimension), rng)
        levels += slope[-1]
        for i in range(dimension):
            squares[i] += slope[i] ** 2
    return 0, levels
