"""Sampling with the weights confined to a small subspace (Izmailov et al. 2020; Dold et al. 2024).

The density is the program's own on that subspace. Parameters outside the network are sampled in full.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import binom

from bnnstan.engine.model import Gradient, Model, count
from bnnstan.errors import StanError
from bnnstan.execution.threads import Advance
from bnnstan.methods.common import Chain, Draws, Settings, run_chains
from bnnstan.methods.early_stopping import Referee, train_network
from bnnstan.methods.microcanonical import Landscape
from bnnstan.methods.minibatch import plain_estimate
from bnnstan.methods.optimiser import Adam, climb, end_of, step_count
from bnnstan.methods.walker import Walker, as_chain
from bnnstan.methods.warm_start import learning_rates
from bnnstan.model.roles import is_prior_scale, is_weight, shapes_noise, sizes_noise

_TRAINING_STEPS, _WARMUP_STEPS, _SAMPLING_STEPS = 2500, 500, 1000


@dataclass(frozen=True)
class Options(Settings):
    early_stopping: bool | None = None
    subspace: str = "pca"
    rank: int = 10
    temperature: float = 1.0


def _principal_directions(offsets: np.ndarray, rank: int) -> np.ndarray:
    """Orthonormal rows."""
    _, sizes, directions = np.linalg.svd(offsets, full_matrices=False)
    return directions[sizes > 1e-9 * sizes[0]][:rank]


def _curve_points(
    model: Model, start: np.ndarray, rank: int, steps: int, rng: np.random.Generator, advance: Advance
) -> np.ndarray:
    """Control points of a Bézier curve, trained so that the density is high all along it."""
    gradient, degrees = plain_estimate(model, rng), np.arange(rank + 1)
    blends = iter(binom.pmf(degrees, rank, rng.random((steps, 1))))

    def along_curve(points: np.ndarray) -> tuple[float, np.ndarray]:
        blend = next(blends)
        level, slope = gradient(blend @ points)
        return level, np.outer(blend, slope)

    rule = Adam(np.tile(learning_rates(model, start, frees_noise=False), (rank + 1, 1)))
    return end_of(climb(along_curve, np.tile(start, (rank + 1, 1)), rule, steps, advance))


def restricted(gradient: Gradient, origin: np.ndarray, basis: np.ndarray) -> Gradient:
    def in_subspace(z: np.ndarray) -> tuple[float, np.ndarray]:
        level, slope = gradient(origin + z @ basis)
        return level, basis @ slope

    return in_subspace


def sample_subspace(
    model: Model,
    origin: np.ndarray,
    basis: np.ndarray,
    settings: Options,
    lengths: tuple[int, int, int],
    rng: np.random.Generator,
    advance: Advance,
) -> Chain:
    """`lengths` are the warm-up, the draws and the thinning."""
    warmup, draws, thinning = lengths
    weight = model.data(model.rows)["likelihood_weight"] / settings.temperature
    tempered = replace(model, constants={**model.constants, "likelihood_weight": weight})
    gradient, start = restricted(tempered.gradient(), origin, basis), np.zeros(len(basis))
    if len(basis) < 2:
        raise StanError("The subspace has under two dimensions. Raise the rank, or use another method.")
    walker = Walker(Landscape.of_function(gradient, len(basis)), start, rng, advance)
    walker.walk(warmup)
    chain = as_chain([walker.walk(thinning) for _ in range(draws)])
    return replace(chain, positions=origin + chain.positions @ basis)


def run(model: Model, settings: Options, seed: int) -> Draws:
    confined = is_weight(model) & (model.coordinates != "b_out")
    if not confined.any():
        raise StanError("subspace needs weights named W_*, and this program has none. Use nuts.")
    chains, rank, kind = settings.chains or 4, settings.rank, settings.subspace
    training = step_count(model, replace(settings, warmup=None), _TRAINING_STEPS)
    # More rows leave less doubt about the function, so fewer passes over them are needed.
    share = min(1, math.sqrt(2000 / max(1, count(model.rows))))
    draws = settings.independent_draws(chains)
    warmup = settings.warmup or settings.scaled(_WARMUP_STEPS * share, least=100)
    thinning = math.ceil(settings.scaled(_SAMPLING_STEPS * share) / draws)

    def chain(rng: np.random.Generator, advance: Advance) -> Chain:
        referee = Referee(model, settings.early_stopping, True, rng)
        train_network(referee, training, rng, advance)
        origin, points = referee.best + referee.noise_shift, np.array(referee.states)
        if kind == "bezier":
            points = _curve_points(referee.fitted, referee.best, rank, training, rng, lambda _: advance(0))
            origin = np.where(confined, points.mean(axis=0), origin)
        # The subspace was found on the fitted rows, so sampling the noise there would shrink it.
        fixed = is_prior_scale(model) | ((shapes_noise(model) | sizes_noise(model)) & referee.holds_out)
        own = np.arange(model.dimension) == np.flatnonzero(~confined & ~fixed)[:, None]
        basis = np.vstack([_principal_directions((points - origin) * confined, rank), own])
        sampled = sample_subspace(
            referee.fitted, origin, basis, settings, (warmup, draws, thinning), rng, advance
        )
        return replace(sampled, positions=referee.with_refitted_noise(sampled.positions))

    results = run_chains(chain, chains, training + warmup + draws * thinning, "subspace", settings, seed)
    used = {"chains": chains, "warmup": warmup, "draws": draws, "subspace": kind, "rank": rank}
    return Draws(results, used | {"temperature": settings.temperature})
