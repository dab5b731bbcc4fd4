"""CmdStan's static Hamiltonian Monte Carlo, with a fixed step size and number of leapfrog steps.

The static engine fixes the integration time, so its step count explodes when warm-up shrinks the step.
The step size and metric are therefore tuned by NUTS, whose depth limit bounds the count.
"""

import math
from dataclasses import dataclass

import numpy as np

from bnnstan.engine.cmdstan import open_cmdstan
from bnnstan.engine.model import Model
from bnnstan.execution.threads import Advance
from bnnstan.methods.common import Chain, Draws, Settings, run_chains
from bnnstan.methods.nuts import nuts_arguments
from bnnstan.methods.settling import settled_start

# NUTS averages acceptance along a trajectory, while static HMC stakes all on its end.
_STEP_MARGIN = 0.8


@dataclass(frozen=True)
class Options(Settings):
    start: str = "adam"
    step_size: float | None = None
    leapfrog_steps: int = 200


def run(model: Model, settings: Options, seed: int) -> Draws:
    chains = settings.chains or 4
    warmup = settings.warmup or settings.scaled(150)
    draws = settings.draws or settings.scaled(150)
    leapfrog_steps = settings.leapfrog_steps
    tuning_depth = max(3, round(math.log2(leapfrog_steps)))

    def chain(rng: np.random.Generator, advance: Advance) -> Chain:
        start, units = settled_start(model, settings, settings.threads(chains), rng, advance, settings.start)
        with open_cmdstan(model, settings.threads(chains)) as cmdstan:
            tuned = cmdstan.run(nuts_arguments(model, warmup, 1, tuning_depth), start, rng, advance, units)
            tuned_size, metric_file = tuned.tuning()
            step_size = settings.step_size or _STEP_MARGIN * tuned_size
            # CmdStan rounds int_time / stepsize down, so half a step keeps the count off the edge.
            arguments = [
                *("sample", "num_warmup=0", f"num_samples={draws}", "adapt", "engaged=0"),
                *("algorithm=hmc", "engine=static", f"int_time={(leapfrog_steps + 0.5) * step_size}"),
                *(f"metric_file={metric_file}", f"stepsize={step_size}"),
            ]
            output = cmdstan.run(arguments, tuned.positions[-1], rng, advance, units)
            return Chain(output.positions, output.stats | {"n_steps": np.full(draws, leapfrog_steps)})

    results = run_chains(chain, chains, warmup + 1 + draws, "hmc", settings, seed)
    return Draws(
        results, {"chains": chains, "warmup": warmup, "draws": draws, "leapfrog_steps": leapfrog_steps}
    )
