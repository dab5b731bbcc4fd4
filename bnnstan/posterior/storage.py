"""A saved model: ArviZ's groups and the whole fit in one file. docs/saved-models.md describes the format."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bnnstan.data.inputs import Observations
from bnnstan.files import PathLike
from bnnstan.model.design import Design
from bnnstan.posterior.conformal import seen_share
from bnnstan.posterior.fit import Fit
from bnnstan.posterior.netcdf import FileKind, Groups, by_name

FORMAT = 3
_FINGERPRINT_DRAWS = 3


def _guarded(groups: Groups) -> list[np.ndarray]:
    # Format 1 has neither of the last two groups.
    return [
        *by_name(groups["posterior"]),
        *by_name(groups.get("coefficients", {})),
        *by_name(groups.get("conformal", {})),
    ]


MODEL_FILE = FileKind("a bnnstan model", FORMAT, "bnnstan_format", "model", _guarded)


@dataclass(frozen=True)
class Targets:
    """What a file says of the training rows without their inputs."""

    y: np.ndarray
    rows: np.ndarray
    censoring: np.ndarray | None
    log_likelihood: np.ndarray
    replicated: np.ndarray
    """Both by chain, draw and row."""

    def seen_share(self, fit: Fit, codes: np.ndarray, y: np.ndarray, censoring: np.ndarray | None) -> float:
        """Of these rows. Its log likelihood under a few draws identifies a row as its inputs would."""
        first = {name: each[:1, :_FINGERPRINT_DRAWS] for name, each in fit.parameters.items()}
        given = replace(fit, parameters=first).log_likelihood(codes, y, censoring)
        # Single precision hides the last digits, which depend on the CPU.
        seen, given = (
            each.T.astype(np.float32).astype(float)
            for each in (self.log_likelihood[0, :_FINGERPRINT_DRAWS], given)
        )
        return seen_share(
            Observations(seen, self.y, np.ones(len(seen)), self.rows), fit.training_rows, given, y
        )


def replicated(fit: Fit, codes: np.ndarray) -> np.ndarray:
    """A random y by chain, draw and row."""
    draws = np.arange(len(fit.positions))
    seeds = np.random.default_rng(fit.used["seed"]).integers(2**32, size=len(draws))
    return fit.design.target.decode(fit.replicate(codes, draws, seeds)).reshape(*fit.chains_and_draws, -1)


def targets_of(fit: Fit, training: Observations) -> Targets:
    log_likelihood = fit.log_likelihood(training.codes, training.y, training.censoring)
    return Targets(
        training.y,
        training.rows,
        training.censoring,
        log_likelihood.reshape(*fit.chains_and_draws, -1),
        replicated(fit, training.codes),
    )


def read(path: PathLike) -> tuple[Fit, dict[str, Any], Targets | None]:
    """The fit in a file, the `estimator` that was saved with it, and its training targets."""
    saved, source, groups = MODEL_FILE.read(path)
    training = targets = None
    if observed := groups.get("observed_data"):
        y, rows, censoring = observed["y"], observed["row"], observed.get("censored")
        targets = Targets(
            y, rows, censoring, groups["log_likelihood"]["y"], groups["posterior_predictive"]["y"]
        )
        if given := groups.get("constant_data"):
            training = Observations(given["inputs"], y, given["case_weight"], rows, censoring)
    fit = Fit(
        Design.restore(saved, source, saved["used"]["likelihood"]),
        groups["posterior"],
        groups.get("sample_stats", {}),
        groups.get("optimisation", {}),
        saved["used"],
        saved["is_markov"],
        saved["notes"],
        training,
        saved["training_rows"],
        groups.get("coefficients", {}).get("beta"),
        groups.get("conformal", {}).get("score"),
    )
    return fit, saved["estimator"], targets
