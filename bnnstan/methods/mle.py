"""Maximum likelihood: one network and no prior. It is the ANN-MLE of Hosseini and Karimi (2026)."""

from dataclasses import dataclass, replace

import numpy as np

from bnnstan.engine.model import Gradient, Model, take
from bnnstan.execution.threads import Advance
from bnnstan.methods.common import Chain, Draws, Settings, run_approximation
from bnnstan.methods.early_stopping import Referee, train_network
from bnnstan.methods.optimiser import step_count

_STEPS = 4000


@dataclass(frozen=True)
class Options(Settings):
    early_stopping: bool | None = None


def run(model: Model, settings: Options, seed: int) -> Draws:
    steps = step_count(model, settings, _STEPS)

    def without_prior(posterior: Gradient) -> Gradient:
        # The density with no rows is the prior, so this works whatever priors a program has.
        prior = replace(model, rows=take(model.rows, slice(0))).gradient()

        def likelihood(position: np.ndarray) -> tuple[float, np.ndarray]:
            (level, slope), (prior_level, prior_slope) = posterior(position), prior(position)
            return level - prior_level, slope - prior_slope

        return likelihood

    def network(draws: int, rng: np.random.Generator, advance: Advance) -> Chain:
        referee = Referee(model, settings.early_stopping, True, rng)
        train_network(referee, steps, rng, advance, without_prior)
        return Chain(referee.draws(draws, rng), traces=referee.traces("log_likelihood"))

    return run_approximation(network, 1, steps, "mle", settings, seed)
