"""CmdStan's No-U-Turn sampler (Hoffman and Gelman 2014)."""

from dataclasses import dataclass

import numpy as np

from bnnstan.engine.cmdstan import open_cmdstan
from bnnstan.engine.model import Model
from bnnstan.execution.threads import Advance
from bnnstan.methods.common import Chain, Draws, Settings, run_chains
from bnnstan.methods.settling import settled_start


def nuts_arguments(model: Model, warmup: int, draws: int, max_depth: int) -> list[str]:
    # A warm start needs less time to settle than Stan's default buffers allow for.
    buffer = warmup // 6
    # A few correlated draws would give a worse metric than the units that come with the start.
    metric = "diag_e" if warmup > model.dimension else "unit_e"
    return [
        *("sample", f"num_warmup={warmup}", f"num_samples={draws}"),
        *(
            "adapt",
            f"init_buffer={buffer}",
            f"term_buffer={buffer}",
            f"window={max(1, buffer)}",
            "save_metric=1",
        ),
        *("algorithm=hmc", "engine=nuts", f"max_depth={max_depth}", f"metric={metric}", "stepsize=0.1"),
    ]


@dataclass(frozen=True)
class Options(Settings):
    start: str = "adam"
    max_depth: int = 8
    """On a network nearly every trajectory reaches the limit, so the depth sets the cost."""


def run(model: Model, settings: Options, seed: int, starts: np.ndarray | None = None) -> Draws:
    """With `starts`, each chain begins at one of its rows, and skips the warm start."""
    chains = settings.chains or 4
    warmup = settings.warmup or settings.scaled(150)
    draws = settings.draws or settings.scaled(150)
    max_depth = settings.max_depth

    def chain(rng: np.random.Generator, advance: Advance) -> Chain:
        if starts is None:
            start, units = settled_start(
                model, settings, settings.threads(chains), rng, advance, settings.start
            )
        else:
            start, units = rng.choice(starts), None
        with open_cmdstan(model, settings.threads(chains)) as cmdstan:
            output = cmdstan.run(nuts_arguments(model, warmup, draws, max_depth), start, rng, advance, units)
            return Chain(output.positions, output.stats)

    results = run_chains(chain, chains, warmup + draws, "nuts", settings, seed)
    return Draws(results, {"chains": chains, "warmup": warmup, "draws": draws, "max_depth": max_depth})
