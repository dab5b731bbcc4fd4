"""Draws for methods that only optimise."""

import numpy as np

from bnnstan.engine.model import Model

_PROBE_LENGTH = 1e-5


def point_draws(model: Model, optimum: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Copies of `optimum`, in which any linear coefficients follow their Laplace approximation.

    The last layer is integrated out, and moves with beta, since it can imitate the linear columns in part.
    """
    positions = np.tile(optimum, (count, 1))
    part = np.flatnonzero(np.isin(model.coordinates, ["beta", "W_out", "b_out"]))
    is_beta = model.coordinates[part] == "beta"
    if not is_beta.any():
        return positions
    gradient = model.gradient()
    slope = gradient(optimum)[1]
    nudged = (optimum + _PROBE_LENGTH * (np.arange(model.dimension) == place) for place in part)
    curvature = np.array([(slope - gradient(each)[1])[part] for each in nudged]) / _PROBE_LENGTH
    # Training stops short of the mode, so a direction may curve the wrong way.
    sizes, directions = np.linalg.eigh((curvature + curvature.T) / 2)
    covariance = (directions / np.abs(sizes).clip(1e-6)) @ directions.T
    factor = np.linalg.cholesky(covariance[np.ix_(is_beta, is_beta)])
    noise = rng.standard_normal((count, len(factor)))
    positions[:, part] += (noise - noise.mean(axis=0)) @ np.linalg.solve(factor, covariance[is_beta])
    return positions
