"""Neural posterior estimation for one Stan program."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from bnnstan.amortized import networks, trust
from bnnstan.amortized.data_sets import Layout, sizes_of
from bnnstan.amortized.files import write_network
from bnnstan.amortized.inferences import Inferences, infer_each
from bnnstan.amortized.neural_posterior import NeuralPosterior
from bnnstan.amortized.self_consistency import fit_semi_supervised
from bnnstan.amortized.simulator import Simulator
from bnnstan.errors import InputError
from bnnstan.estimators.fitting import draw_seed
from bnnstan.estimators.regressor import BNNRegressor
from bnnstan.files import PathLike
from bnnstan.model.design import Design
from bnnstan.model.kinds import AMOUNT
from bnnstan.model.spec import Spec

_STEPS, _RATE = 20_000, 0.003
_KEPT_PRIOR_DRAWS = 1000
_CALIBRATION_SETS, _CALIBRATION_DRAWS = 1000, 199


@dataclass(frozen=True, eq=False)
class Estimator:
    """A trained network. `train` and `load` give one."""

    design: Design
    layout: Layout
    posterior: NeuralPosterior
    check: trust.SummaryCheck
    ranks: np.ndarray
    """Of simulated sets' true parameters among the network's draws."""
    settings: dict[str, Any]

    def infer(self, X: Any, y: Any, *, refit: bool = True, random_state: Any = None) -> BNNRegressor:
        """The posterior of one data set, as a fitted model. Its `settings_` hold the checks."""
        return self.infer_groups(X, y, None, refit=refit, random_state=random_state)[0]

    def infer_groups(
        self,
        X: Any,
        y: Any,
        groups: Any,
        *,
        refit: bool = True,
        correct: bool = True,
        random_state: Any = None,
        progress: bool | None = None,
    ) -> Inferences:
        """A posterior for each group of rows.

        The draws are corrected by importance sampling, and a group that fails a check is refitted by NUTS.
        `refit=False` only marks it. `correct=False` keeps the network's own draws.
        """
        return infer_each(self, X, y, groups, refit, correct, draw_seed(random_state), progress)

    def calibration(self) -> pd.DataFrame:
        """Simulation-based calibration (Talts et al. 2018) of the uncorrected draws, on new simulations."""
        shares = (self.ranks + 0.5) / (_CALIBRATION_DRAWS + 1)
        bins = [np.histogram(each, 20, (0, 1))[0] for each in shares.T]
        columns = {
            f"coverage_{level}": np.mean(np.abs(shares - 0.5) < level / 200, axis=0) for level in (50, 95)
        }
        columns["p_uniform"] = stats.chisquare(bins, axis=1).pvalue
        names = pd.Series(self.design.model().coordinates)
        numbered = names + "[" + (names.groupby(names).cumcount() + 1).astype(str) + "]"
        return pd.DataFrame(
            columns, pd.Index(names.where(~names.duplicated(keep=False), numbered), name="parameter")
        )

    def save(self, path: PathLike) -> None:
        """One netCDF file, for `bnnstan.amortized.load`. It holds no rows of the table."""
        arrays = {"prior": self.posterior.prior, "ranks": self.ranks, **asdict(self.check)}
        write_network(path, self.design, self.layout, self.posterior.network, arrays, settings=self.settings)


def training_steps(usual: int, effort: float) -> int:
    AMOUNT.require("effort", effort)
    return max(20, math.ceil(usual * effort))


def _with_checks(
    simulator: Simulator,
    layout: Layout,
    posterior: NeuralPosterior,
    settings: dict[str, Any],
    rng: np.random.Generator,
) -> Estimator:
    """With what its checks need to know of new simulations."""
    summaries, sizes = [], []
    for _ in range(trust.SIMULATED_SETS // _CALIBRATION_SETS):
        positions, packed = simulator.simulate(_CALIBRATION_SETS, layout, rng, shares_inputs=False)
        summaries.append(posterior.summarise(packed))
        sizes.append(sizes_of(packed))
    noise = rng.standard_normal((_CALIBRATION_SETS, _CALIBRATION_DRAWS, posterior.prior.shape[1]))
    ranks = np.sum(posterior.propose(summaries[-1], noise)[0] < positions[:, None], axis=1)
    check = trust.SummaryCheck.of_simulations(np.concatenate(summaries), np.concatenate(sizes))
    return Estimator(simulator.design, layout, posterior, check, ranks, settings)


def train(
    stan_file: PathLike,
    X: Any,
    y: Any = None,
    groups: Any = None,
    *,
    sizes: tuple[int, int] | None = None,
    stan_data: Mapping[str, Any] | None = None,
    schema: Mapping[str, Any] | None = None,
    self_consistency: float = 0.0,
    effort: float = 1.0,
    random_state: Any = None,
    progress: bool | None = None,
) -> Estimator:
    """Train on data sets that the program simulates at inputs taken from `X`.

    `sizes` are the fewest and most rows of a data set; by default, those of the `groups`.
    `self_consistency` is the weight λ of the self-consistency loss on the real groups, and needs `y`.
    `effort` multiplies the steps, and `schema` is as for BNNRegressor.
    """
    steps, seed = training_steps(_STEPS, effort), draw_seed(random_state)
    if not (isinstance(self_consistency, Real) and 0 <= self_consistency < math.inf):
        raise InputError(f"self_consistency must be 0 or more, not {self_consistency!r}.")
    if self_consistency and y is None:
        raise InputError("The self-consistency loss is computed on real data, so it needs y.")
    simulator = Simulator.of_program(
        Spec(stan_file=stan_file, stan_data=stan_data, schema=schema), X, y, groups, sizes, seed
    )
    rng = np.random.default_rng(seed)
    design, layout = simulator.design, simulator.layout(rng)
    prior = rng.choice(simulator.prior, _KEPT_PRIOR_DRAWS, replace=False)
    real = [each for each in simulator.real if layout.fewest <= len(each.y) <= layout.most]
    if self_consistency and not real:
        raise InputError("No group's size is within sizes, so there is nothing for self-consistency to use.")

    def labelled(rng: np.random.Generator) -> dict[str, np.ndarray]:
        positions, packed = simulator.simulate(networks.BATCH, layout, rng)
        return {"inference_variables": posterior.standardise(positions), "summary_variables": packed}

    with networks.seeded(seed):
        posterior = NeuralPosterior(prior, layout.shape(design))
        # Self-consistency judges the network by its own draws, which must be sensible first.
        later = steps // 2 if self_consistency else 0
        networks.fit_online(posterior.network, labelled, steps - later, _RATE, rng, progress)
        if later:
            models, packed = [design.model(each) for each in real], layout.pack_observed(design, real)
            fit_semi_supervised(posterior, labelled, models, packed, self_consistency, later, rng, progress)

    settings = {"steps": steps, "self_consistency": float(self_consistency), "seed": seed}
    return _with_checks(simulator, layout, posterior, settings, rng)
