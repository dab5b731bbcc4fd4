"""Whether the draws can be trusted. The statistics are ArviZ's."""

import warnings
from contextlib import suppress
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from arviz_stats.base import array_stats
from scipy.special import logsumexp

from bnnstan.posterior.fit import Fit
from bnnstan.posterior.predictive import Predictive, tails_of

_MOST_SERIES = 200
_MOST_LOO_ROWS = 1000
# Monte Carlo error as a share of the predictive sd. Below the first it widens the total error by under 1%.
_NEGLIGIBLE, _TOLERABLE = 0.14, 0.32
_PARETO_LIMIT = 0.7


def _figure(label: str, style: str = ".2f") -> Any:
    return field(default=None, metadata={"label": label, "style": style})


@dataclass(frozen=True)
class Diagnostics:
    """None means that the method, or a file without training data, does not give the figure."""

    monte_carlo_share: float | None = _figure("Monte Carlo error / predictive sd, 90th percentile")
    prediction_rhat_median: float | None = _figure("R-hat of predictions, median")
    prediction_rhat_max: float | None = _figure("R-hat of predictions, largest")
    prediction_ess_median: float | None = _figure("ESS of predictions, median", ".0f")
    prediction_ess_min: float | None = _figure("ESS of predictions, smallest", ".0f")
    log_likelihood_rhat: float | None = _figure("R-hat of the log likelihood")
    weight_rhat_median: float | None = _figure("R-hat of weights, median")
    weight_ess_median: float | None = _figure("ESS of weights, median", ".0f")
    divergences: int | None = _figure("Divergences", "d")
    acceptance_rate: float | None = _figure("Mean acceptance")
    tree_depth: float | None = _figure("Mean tree depth", ".1f")
    at_max_depth: float | None = _figure("Draws at the depth limit", ".0%")
    undone_steps: int | None = _figure("Steps undone", "d")
    dropped_chains: int | None = _figure("Chains dropped", "d")
    loo_nll: float | None = _figure("PSIS-LOO NLL per row")
    pareto_k_max: float | None = _figure("Pareto k, largest")
    pareto_k_high: float | None = _figure(f"Rows with Pareto k above {_PARETO_LIMIT}", ".0%")
    verdict: str = ""

    def as_text(self) -> dict[str, str]:
        return {
            figure.metadata["label"]: "not available"
            if value is None
            else format(value, figure.metadata["style"])
            for figure in fields(self)
            if figure.metadata
            for value in [getattr(self, figure.name)]
        }

    def __str__(self) -> str:
        return "\n".join([self.verdict, *(f"  {label:<52}{text}" for label, text in self.as_text().items())])


def _spread_out(count: int, most: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, most)).astype(int)


def convergence(series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rank-normalised split R-hat and bulk ESS of each series, given by chain, draw and series."""
    # ArviZ refuses a lone chain, whose halves can still be compared.
    halves = series if len(series) > 1 else series[:, series.shape[1] % 2 :].reshape(2, -1, series.shape[2])
    return array_stats.rhat(halves, chain_axis=0, draw_axis=1), array_stats.ess(
        series, chain_axis=0, draw_axis=1
    )


def _sampler_figures(fit: Fit) -> dict[str, Any]:
    stats, figures = fit.stats, {"dropped_chains": fit.used.get("dropped_chains")}
    for name, stat in (("divergences", "diverging"), ("undone_steps", "undone_steps")):
        figures[name] = int(stats[stat].sum()) if stat in stats else None
    for name in ("acceptance_rate", "tree_depth"):
        figures[name] = stats[name].mean() if name in stats else None
    if "tree_depth" in stats:
        figures["at_max_depth"] = np.mean(stats["tree_depth"] >= fit.used["max_depth"])
    if fit.is_markov:
        chosen = fit.positions[:, _spread_out(fit.positions.shape[1], _MOST_SERIES)]
        rhat, ess = convergence(chosen.reshape(*fit.chains_and_draws, -1))
        figures |= {"weight_rhat_median": np.median(rhat), "weight_ess_median": np.median(ess)}
    return figures


def _prediction_figures(fit: Fit, codes: np.ndarray) -> dict[str, Any]:
    predictive = Predictive(fit, codes)
    means = predictive.mean_draws().reshape(*fit.chains_and_draws, -1)
    # The central 68% interval stands in for the sd, which heavy tails can make infinite.
    lower, upper = map(predictive.quantile, tails_of(0.683))
    spread = np.where(upper > lower, (upper - lower) / 2, predictive.std)
    if not fit.is_markov:
        # Each chain is a fit of its own, so the chains' means are the independent values.
        independent = means.mean(axis=1) if len(means) > 1 else means[0]
        error = independent.std(axis=0, ddof=1) / len(independent) ** 0.5
        return {"monte_carlo_share": np.quantile(error / spread, 0.9)}
    rhat, ess = convergence(means)
    error = array_stats.mcse(means, chain_axis=0, draw_axis=1)
    return {
        "monte_carlo_share": np.quantile(error / spread, 0.9),
        "prediction_rhat_median": np.median(rhat),
        "prediction_rhat_max": rhat.max(),
        "prediction_ess_median": np.median(ess),
        "prediction_ess_min": ess.min(),
    }


def psis_weights(log_likelihood: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Normalised leave-one-out log weights by draw and row, and each row's Pareto k."""
    log_weights, pareto_k = array_stats.psislw(log_likelihood.T, axis=-1)
    return log_weights.T, pareto_k


def psis_loo(log_likelihood: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's leave-one-out log density and Pareto k, from log densities by draw and row."""
    log_weights, pareto_k = array_stats.psislw(log_likelihood.T, axis=-1)
    return logsumexp(log_weights + log_likelihood.T, axis=1), pareto_k


def _likelihood_figures(fit: Fit, codes: np.ndarray, y: np.ndarray) -> dict[str, Any]:
    log_likelihood = fit.log_likelihood(codes, y)
    figures = {
        "log_likelihood_rhat": convergence(log_likelihood.sum(axis=1).reshape(*fit.chains_and_draws, 1))[0][0]
    }
    # ArviZ refuses a tail that is too short to fit, or is all one repeated draw.
    with suppress(ValueError):
        log_density, pareto_k = psis_loo(log_likelihood)
        figures["loo_nll"], figures["pareto_k_max"] = -log_density.mean(), pareto_k.max()
        figures["pareto_k_high"] = np.mean(pareto_k > _PARETO_LIMIT)
    return figures


def verdict(figures: dict[str, Any], is_markov: bool) -> str:
    share = figures.get("monte_carlo_share")
    if share is None:
        lines = [
            "Monte Carlo error cannot be judged: that needs the training rows and at least 8 draws a chain."
        ]
    else:
        size = f"it is at most {share:.0%} of the predictive sd for nine rows in ten"
        if share < _NEGLIGIBLE:
            lines = [f"Monte Carlo error does not matter here: {size}."]
        elif share < _TOLERABLE:
            lines = [
                f"Monte Carlo error matters little: {size}. Raise effort or chains for steadier numbers."
            ]
        else:
            lines = [f"Monte Carlo error matters: {size}. Refit with four times the effort and more chains."]
    if not is_markov:
        lines.append("The draws come from an approximation, whose own error only held-out scores can show.")
    if (figures.get("prediction_rhat_median") or 0) > 1.05:
        lines.append(
            "The chains settled on different networks, so treat the fit as an ensemble, not as converged."
        )
    if figures.get("acceptance_rate", 1) < 0.4:
        lines.append("Most proposals were rejected. Use a longer warm-up or a smaller step size.")
    if figures.get("divergences"):
        lines.append("Some trajectories diverged, so parts of the posterior may be missed.")
    if (figures.get("pareto_k_high") or 0) > 0:
        lines.append("PSIS-LOO is unreliable where Pareto k is high; prefer held-out scores.")
    return " ".join(lines)


def diagnose(fit: Fit) -> Diagnostics:
    with warnings.catch_warnings(action="ignore"):
        figures = _sampler_figures(fit) if fit.chains_and_draws[1] >= 8 else {}
        if fit.training is not None and figures:
            count = len(fit.training.y)
            figures |= _prediction_figures(fit, fit.training.codes[_spread_out(count, _MOST_SERIES)])
            if fit.is_markov:
                rows = fit.training.take(_spread_out(count, _MOST_LOO_ROWS))
                figures |= _likelihood_figures(fit, rows.codes, rows.y)
    # ArviZ gives NaN for a series that never moved.
    known = {
        name: np.asarray(value).item()
        for name, value in figures.items()
        if value is not None and value == value
    }
    return Diagnostics(**known, verdict=verdict(known, fit.is_markov))
