"""CmdStan's automatic differentiation variational inference (Kucukelbir et al. 2017)."""

import numpy as np

from bnnstan.engine.cmdstan import open_cmdstan
from bnnstan.engine.model import Model
from bnnstan.methods.common import Chain, Draws, Settings, run_chains
from bnnstan.methods.warm_start import warm_start
from bnnstan.parallel import Advance

# ADVI starts with sd 1 in every coordinate, which would wreck a trained network. Measuring
# the weights in this small unit makes that start a tight ball around the warm start.
_STEP_SCALE = 0.003
_ELBO_POINTS = 100


def run(model: Model, settings: Settings, seed: int) -> Draws:
    chains = settings.chains or 2
    iterations = settings.warmup or settings.scaled(10_000, least=_ELBO_POINTS)
    draws = settings.draws or 400 // chains or 1
    family = "fullrank" if settings.full_rank else "meanfield"
    # Full rank moves a whole row of the Cholesky factor at each step, so its steps must be smaller.
    eta = min(1.0, 3 / np.sqrt(model.dimension)) if settings.full_rank else 1.0
    # The tolerance is never met, since the stopping rule fires early on a noisy ELBO.
    arguments = [
        *("variational", f"algorithm={family}", f"iter={iterations}", f"eta={eta}", "adapt", "engaged=0"),
        *("tol_rel_obj=1e-300", f"eval_elbo={max(1, iterations // _ELBO_POINTS)}", "elbo_samples=10"),
        f"output_samples={draws}",
    ]
    rescaled = model.with_constants(step_scale=_STEP_SCALE)

    def chain(rng: np.random.Generator, advance: Advance) -> Chain:
        start = warm_start(model, settings.scaled(6000), rng, lambda _: advance(0))
        output = cmdstan.run(arguments, rescaled.unconstrain(model.constrain(start[None]))[0], rng, advance)
        # The first row is the approximation's mean, not a draw.
        return Chain(
            model.unconstrain(rescaled.constrain(output.positions[1:])), traces={"elbo": output.elbo}
        )

    with open_cmdstan(rescaled, settings.threads(chains)) as cmdstan:
        results = run_chains(chain, chains, iterations, "advi", settings, seed)
    used = {"chains": chains, "iterations": iterations, "draws": draws, "family": family}
    return Draws(results, used, is_markov=False)
