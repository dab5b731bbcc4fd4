"""Deep ensembles (Lakshminarayanan et al. 2017): an equal mixture of independently started optima."""

from dataclasses import dataclass

import numpy as np

from bnnstan.engine.model import Model
from bnnstan.execution.threads import Advance
from bnnstan.methods.common import Chain, Draws, Settings, run_approximation
from bnnstan.methods.early_stopping import Referee, train_network
from bnnstan.methods.optimiser import step_count

_STEPS = 2500


@dataclass(frozen=True)
class Options(Settings):
    early_stopping: bool | None = None


def run(model: Model, settings: Options, seed: int) -> Draws:
    steps = step_count(model, settings, _STEPS)

    def member(draws: int, rng: np.random.Generator, advance: Advance) -> Chain:
        referee = Referee(model, settings.early_stopping, True, rng)
        train_network(referee, steps, rng, advance)
        return Chain(referee.draws(draws, rng), traces=referee.traces("lp"))

    return run_approximation(member, 8, steps, "ensemble", settings, seed)
