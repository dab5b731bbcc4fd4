"""Uncertainty about the linear coefficients, for methods whose own draws would understate it."""

import numpy as np

from bnnstan.engine.model import Model

_PROBE_LENGTH = 1e-5


def with_laplace_beta(
    model: Model, optimum: np.ndarray, positions: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """`positions`, with any linear coefficients drawn from their Laplace approximation at `optimum`.

    The last layer is integrated out, and moves with beta, since it can imitate the linear columns in part.
    """
    part = np.flatnonzero(np.isin(model.coordinates, ["beta", "W_out", "W_direct", "b_out"]))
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
    noise = rng.standard_normal((len(positions), len(factor)))
    if len(noise) > 1:
        noise -= noise.mean(axis=0)
    positions = np.where(model.coordinates == "beta", optimum, positions)
    positions[:, part] += noise @ np.linalg.solve(factor, covariance[is_beta])
    return positions
