"""Applying an estimator to the groups of a table: draws, checks, refits, and the results."""

import warnings
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, cast

import numpy as np
import pandas as pd
import xarray as xr
from threadpoolctl import threadpool_limits

from bnnstan import limits
from bnnstan.amortized import trust
from bnnstan.amortized.data_sets import Layout, sizes_of, split_table
from bnnstan.amortized.neural_posterior import NeuralPosterior
from bnnstan.data.inputs import Observations
from bnnstan.engine.model import Model
from bnnstan.errors import DataWarning, InputError, StanError
from bnnstan.estimators.fitting import assemble
from bnnstan.estimators.loading import restore
from bnnstan.estimators.regressor import BNNRegressor
from bnnstan.execution.threads import Advance, map_threads, thread_count
from bnnstan.files import PathLike, write_whole
from bnnstan.methods.common import Chain, Draws
from bnnstan.model.design import Design
from bnnstan.model.spec import Spec
from bnnstan.posterior.diagnostics import convergence
from bnnstan.posterior.netcdf import netcdf_bytes
from bnnstan.posterior.predictive import tails_of

_DRAWS = 1000
_ALARM_RATE, _PARETO_LIMIT, _FEWEST_EFFECTIVE = 0.05, 0.7, 50
_SETS_AT_ONCE = 256


class Trained(Protocol):
    """What inference needs of a trained network."""

    @property
    def design(self) -> Design: ...
    @property
    def layout(self) -> Layout: ...
    @property
    def posterior(self) -> NeuralPosterior: ...
    @property
    def check(self) -> trust.SummaryCheck: ...


@dataclass(frozen=True, eq=False)
class Inferences(Mapping[Hashable, BNNRegressor]):
    """From each group's label to its fitted model."""

    design: Design
    labels: pd.Index
    sets: Sequence[Observations]
    draws: Sequence[Draws]
    seed: int

    def __len__(self) -> int:
        return len(self.labels)

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.labels)

    def __getitem__(self, label: Hashable) -> BNNRegressor:
        place = self.labels.get_loc(label)
        draws, names = self.draws[place], [column.name for column in self.design.encoder.columns]
        options: dict[str, Any] = {
            "method": "nuts",
            "stan_file": self.design.program,
            "stan_data": self._stan_data,
        }
        fit = assemble(Spec(**options), self.design, draws, self.seed, self.sets[place], list(draws.notes))
        return cast(BNNRegressor, restore(fit, {"parameters": options, "inputs": names, "named": False}))

    @property
    def _stan_data(self) -> dict[str, Any]:
        return {
            name: value for name, value in self.design.constants.items() if name in self.design.program.inputs
        }

    @property
    def checks(self) -> pd.DataFrame:
        """A row for each group. `failed` names the checks that it failed."""
        columns = ["rows", "method", "failed", "mmd_p", "pareto_k", "ess", "r_hat"]
        return pd.DataFrame([each.used for each in self.draws], self.labels).reindex(columns=columns)

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """The checks, then each parameter's mean, sd and credible interval."""
        columns: dict[str, np.ndarray] = {}
        for name, values in self._parameters().items():
            for index in np.ndindex(values.shape[2:]):
                own = values[:, :, *index]
                label = f"{name}[{','.join(str(each + 1) for each in index)}]" if index else name
                figures = (own.mean(axis=1), own.std(axis=1), *np.quantile(own, tails_of(level), axis=1))
                columns |= {
                    f"{label}_{kind}": each
                    for kind, each in zip(("mean", "sd", "lower", "upper"), figures, strict=True)
                }
        return self.checks.join(pd.DataFrame(columns, self.labels))

    def save(self, path: PathLike) -> None:
        """ArviZ netCDF: all draws by `group`, and the checks."""
        coords = {"chain": [0], "draw": np.arange(_DRAWS), "group": [str(label) for label in self.labels]}
        posterior = {
            name: (
                ("chain", "draw", "group", *(f"{name}_dim_{axis}" for axis in range(values.ndim - 2))),
                values.swapaxes(0, 1)[None],
            )
            for name, values in self._parameters().items()
        }
        checks = {name: ("group", np.array(values.tolist())) for name, values in self.checks.items()}
        groups = {
            "posterior": xr.Dataset(posterior, coords),
            "checks": xr.Dataset(checks, {"group": coords["group"]}),
        }
        write_whole(path, netcdf_bytes(xr.DataTree.from_dict(groups)))

    def _parameters(self) -> dict[str, np.ndarray]:
        """By group, draw and their own dimensions."""
        model = self.design.model()
        pooled = model.constrain(
            np.concatenate([each.positions.reshape(-1, model.dimension) for each in self.draws])
        )
        return {name: values.reshape(len(self), _DRAWS, *values.shape[1:]) for name, values in pooled.items()}


@dataclass(frozen=True)
class _Proposal:
    observed: Observations
    positions: np.ndarray
    log_density: np.ndarray
    mmd_p: float
    rng: np.random.Generator


def _refitted(
    model: Model, candidates: list[np.ndarray], used: dict[str, Any], rng: np.random.Generator
) -> Draws:
    draws = trust.refit(model, candidates, _DRAWS, int(rng.integers(2**31)))
    with np.errstate(all="ignore"):
        r_hat, sizes = convergence(draws.positions)
    figures = {"method": "nuts", "ess": float(sizes.min()), "r_hat": float(r_hat.max())}
    return replace(
        draws,
        used=draws.used | used | figures,
        notes=[f"Refitted by NUTS, since it failed: {used['failed']}."],
    )


def _checked(estimator: Trained, proposal: _Proposal, refit: bool, correct: bool) -> Draws:
    model, positions, rng = estimator.design.model(proposal.observed), proposal.positions, proposal.rng
    weights, pareto_k = trust.smoothed_weights(trust.log_joint(model, positions) - proposal.log_density)
    rows, ess = len(proposal.observed.y), float(1 / (weights @ weights))
    passes = {
        "size": estimator.layout.fewest <= rows <= estimator.layout.most,
        "mmd": proposal.mmd_p > _ALARM_RATE,
        "importance": pareto_k <= _PARETO_LIMIT and ess >= _FEWEST_EFFECTIVE,
    }
    failed = " ".join(name for name, passed in passes.items() if not passed)
    used = {"rows": rows, "failed": failed, "mmd_p": float(proposal.mmd_p), "pareto_k": pareto_k}
    if failed and refit:
        try:
            return _refitted(model, [positions, estimator.posterior.prior], used, rng)
        except StanError:
            # One impossible group must not cost all the others their results.
            used["failed"] = failed = f"{failed} refit"
    if correct:
        positions = positions[trust.resample(weights, _DRAWS, rng)]
    notes = [f"These draws may be wrong, since they failed: {failed}."] if failed else []
    return Draws([Chain(positions)], used | {"method": "amortized", "ess": ess}, is_markov=False, notes=notes)


def infer_each(
    estimator: Trained,
    X: Any,
    y: Any,
    groups: Any,
    refit: bool,
    correct: bool,
    seed: int,
    progress: bool | None,
) -> Inferences:
    if y is None:
        raise InputError("Inference needs the target y.")
    design, dimension = estimator.design, estimator.posterior.prior.shape[1]
    labels, sets = split_table(design, X, y, groups)
    limits.require_within(
        len(sets) * _DRAWS * dimension, limits.STORED_VALUES, "draws to hold", "Split the table."
    )
    streams, draws = np.random.default_rng(seed).spawn(len(sets)), []

    def work(proposal: _Proposal, advance: Advance) -> Draws:
        advance(1)
        return _checked(estimator, proposal, refit, correct)

    for start in range(0, len(sets), _SETS_AT_ONCE):
        some, rngs = sets[start : start + _SETS_AT_ONCE], streams[start : start + _SETS_AT_ONCE]
        packed = estimator.layout.pack_observed(design, some)
        summaries = estimator.posterior.summarise(packed)
        proposed = estimator.posterior.propose(
            summaries, np.array([rng.standard_normal((_DRAWS, dimension)) for rng in rngs])
        )
        p_values = estimator.check.p_values(summaries, sizes_of(packed))
        proposals = list(map(_Proposal, some, *proposed, p_values, rngs))
        with threadpool_limits(1):
            label = f"groups {start + 1} to {start + len(some)} of {len(sets)}"
            draws += map_threads(work, proposals, thread_count(None), label, len(some), progress)
    unmended = [each.used for each in draws if refit and each.used["failed"]]
    if doubtful := sum(not used.get("r_hat", np.inf) <= 1.05 for used in unmended):
        message = f"NUTS failed or did not converge on {doubtful} group(s); see the columns failed and r_hat."
        warnings.warn(message, DataWarning, stacklevel=3)
    return Inferences(design, labels, sets, draws, seed)
