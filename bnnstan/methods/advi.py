"""CmdStan's automatic differentiation variational inference (Kucukelbir et al. 2017)."""

from dataclasses import dataclass

import numpy as np

from bnnstan.engine.cmdstan import open_cmdstan
from bnnstan.engine.model import Model
from bnnstan.execution.threads import Advance
from bnnstan.methods.common import Chain, Draws, Settings, run_approximation
from bnnstan.methods.settling import settled_start
from bnnstan.model.roles import has_ample_rows

_ELBO_POINTS = 100
# CmdStan divides each step by a running size that includes the step's own gradient. A gradient from one
# draw is so skewed that this makes every sd 4% too large; from five draws, 0.6%.
_GRADIENT_DRAWS = 5
_PROBES, _PROBE_LENGTH = 8, 1e-4
# With about as many weights as rows, the best mean-field fit inflates the noise many times over. A smaller
# unit keeps the means near the warm start, while the sds, which move on a log scale, still adapt freely.
_MEAN_FIELD_REACH = 0.1


def _units(model: Model, position: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each parameter, the sd of the round Gaussian that best fits it here: 1 / sqrt(mean curvature).

    ADVI starts with sd 1 in every coordinate, which in any larger unit would wreck a trained network.
    """
    gradient, units = model.gradient(), np.empty(model.dimension)
    slope = gradient(position)[1]
    for name in np.unique(model.coordinates):
        own = model.coordinates == name
        directions = rng.choice([-1, 1], (_PROBES, model.dimension)) * own
        bends = [(slope - gradient(position + _PROBE_LENGTH * each)[1]) @ each for each in directions]
        units[own] = max(1, abs(np.mean(bends)) / (_PROBE_LENGTH * own.sum())) ** -0.5
    return units


@dataclass(frozen=True)
class Options(Settings):
    full_rank: bool = False


def run(model: Model, settings: Options, seed: int) -> Draws:
    chains = settings.chains or 4
    iterations = settings.warmup or settings.scaled(2000, least=_ELBO_POINTS)
    family = "fullrank" if settings.full_rank else "meanfield"
    # Full rank moves a whole row of the Cholesky factor at each step, so its steps must be smaller.
    eta = min(1.0, 3 / np.sqrt(model.dimension)) if settings.full_rank else 1.0
    reach = 1.0 if settings.full_rank or has_ample_rows(model) else _MEAN_FIELD_REACH
    # The tolerance is never met, since the stopping rule fires early on a noisy ELBO.
    arguments = [
        *("variational", f"algorithm={family}", f"iter={iterations}", f"eta={eta}", "adapt", "engaged=0"),
        *("tol_rel_obj=1e-300", f"eval_elbo={max(1, iterations // _ELBO_POINTS)}", "elbo_samples=10"),
        f"grad_samples={_GRADIENT_DRAWS}",
    ]

    def chain(draws: int, rng: np.random.Generator, advance: Advance) -> Chain:
        start, _ = settled_start(model, settings, settings.threads(chains), rng, advance)
        with open_cmdstan(model, settings.threads(chains)) as cmdstan:
            units = reach * _units(model, start, rng)
            output = cmdstan.run([*arguments, f"output_samples={draws}"], start, rng, advance, units)
            # The first row is the approximation's mean, not a draw. CmdStan's entropy is in its own units.
            return Chain(output.positions[1:], traces={"elbo": output.elbo + np.log(units).sum()})

    return run_approximation(chain, chains, iterations, "advi", settings, seed, family=family)
