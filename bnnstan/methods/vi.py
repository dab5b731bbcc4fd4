"""Gaussian variational inference by Adam: Algorithm 3 of Hosseini and Karimi (2026), with an optional
low-rank part (Ong et al. 2018)."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit

from bnnstan.engine.model import Gradient, Model
from bnnstan.execution.threads import Advance
from bnnstan.methods.common import Chain, Draws, Settings, run_approximation
from bnnstan.methods.early_stopping import Referee
from bnnstan.methods.minibatch import plain_estimate
from bnnstan.methods.optimiser import Adam, climb, step_count
from bnnstan.methods.warm_start import warm_start
from bnnstan.model.roles import natural_units

_STEPS, _START_SHARE = 8000, 0.125
_FIRST_SD = 0.001
_MEAN_RATE, _SCALE_RATE, _FACTOR_RATE = 0.03, 0.007, 0.02


@dataclass(frozen=True)
class Gaussian:
    """The covariance is S (I + F Fᵀ) S, with S = diag(softplus(rho)). With no factors it is mean-field."""

    mean: np.ndarray
    rho: np.ndarray
    factors: np.ndarray
    """Fᵀ: a row for each factor."""

    @classmethod
    def unpack(cls, values: np.ndarray, dimension: int) -> "Gaussian":
        rows = values.reshape(-1, dimension)
        return cls(rows[0], rows[1], rows[2:])

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        own, shared = (rng.standard_normal((count, size)) for size in self.factors.shape[::-1])
        return self.mean + np.logaddexp(0, self.rho) * (own + shared @ self.factors)


def _draw(dimension: int, values: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    return Gaussian.unpack(values, dimension).draw(count, rng)


def elbo_estimate(gradient: Gradient, dimension: int, rng: np.random.Generator) -> Gradient:
    """From one reparameterised draw, with the entropy in closed form."""
    constant = dimension * math.log(2 * math.pi * math.e) / 2

    def estimate(values: np.ndarray) -> tuple[float, np.ndarray]:
        q = Gaussian.unpack(values, dimension)
        scale, noise = np.logaddexp(0, q.rho), rng.standard_normal(dimension)
        entropy, factor_slope = constant + np.log(scale).sum(), q.factors
        if rank := len(q.factors):
            shared, inner = rng.standard_normal(rank), np.eye(rank) + q.factors @ q.factors.T
            noise += shared @ q.factors
            entropy += np.linalg.slogdet(inner)[1] / 2
        level, slope = gradient(q.mean + scale * noise)
        if rank:
            factor_slope = np.outer(shared, scale * slope) + np.linalg.inv(inner) @ q.factors
        rho_slope = (slope * noise + 1 / scale) * expit(q.rho)
        return level + entropy, np.concatenate([slope, rho_slope, factor_slope.ravel()])

    return estimate


def _approximate(
    referee: Referee, steps: int, rank: int, rng: np.random.Generator, advance: Advance
) -> Gaussian:
    """It starts as a narrow Gaussian around a briefly trained network."""
    model, first = referee.fitted, math.ceil(_START_SHARE * steps)
    dimension, units, rest = model.dimension, natural_units(model), max(1, steps - first)
    start = [warm_start(model, first, rng, advance), np.log(np.expm1(_FIRST_SD * units))]
    start += list(0.01 * rng.standard_normal((rank, dimension)))
    rates = np.r_[_MEAN_RATE * units, np.repeat([_SCALE_RATE] + [_FACTOR_RATE] * rank, dimension)]
    objective = elbo_estimate(plain_estimate(model, rng), dimension, rng)
    path = climb(objective, np.concatenate(start), Adam(rates), rest, advance)
    referee.watch(path, rest, partial(_draw, dimension))
    return Gaussian.unpack(referee.best, dimension)


def variational_start(
    model: Model, settings: Settings, rng: np.random.Generator, advance: Advance
) -> tuple[np.ndarray, np.ndarray]:
    """For a sampler: a draw from a mean-field fit, and the fit's sds. Progress bars do not count this."""
    steps = step_count(model, Settings(effort=settings.effort), _STEPS)
    fitted = _approximate(Referee(model, None, False, rng), steps, 0, rng, lambda _: advance(0))
    return fitted.draw(1, rng)[0], np.logaddexp(0, fitted.rho)


@dataclass(frozen=True)
class Options(Settings):
    early_stopping: bool | None = None
    rank: int = 0


def run(model: Model, settings: Options, seed: int) -> Draws:
    steps, rank = step_count(model, settings, _STEPS), min(settings.rank, model.dimension)

    def fit(draws: int, rng: np.random.Generator, advance: Advance) -> Chain:
        referee = Referee(model, settings.early_stopping, False, rng)
        _approximate(referee, steps, rank, rng, advance)
        return Chain(
            referee.draws(draws, rng, partial(_draw, model.dimension)), traces=referee.traces("elbo")
        )

    return run_approximation(fit, 4, steps, "vi", settings, seed, rank=rank)
