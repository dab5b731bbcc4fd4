"""Whether the draws can be trusted. The statistics are ArviZ's."""

import math
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bnnstan.data.inputs import Observations
from bnnstan.engine.program import read_program
from bnnstan.files import STAN_FOLDER
from bnnstan.model import roles
from bnnstan.posterior.fit import Fit
from bnnstan.posterior.predictive import Predictive, tails_of

_FEWEST_DRAWS = 8
_MOST_SERIES = 200
_MOST_LOO_ROWS = 1000
# Monte Carlo error as a share of the predictive sd. Below the first it widens the total error by under 1%.
_NEGLIGIBLE, _TOLERABLE = 0.14, 0.32
# Short chains that mix well can pass the first by chance, but not with so few effective draws.
_BAD_RHAT, _FEW_DRAWS = 1.1, 50
_COLLAPSED = 1e-6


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
    pareto_k_high: float | None = _figure("Rows with Pareto k above its limit", ".0%")
    pareto_k_limit: float | None = _figure("Pareto k, limit for this many draws")
    parameter_rhat: dict[str, float] = field(default_factory=dict)
    """For each parameter outside the network, the largest of its entries'."""
    parameter_ess: dict[str, float] = field(default_factory=dict)
    """Likewise, the smallest."""
    problems: tuple[str, ...] = ()
    """A sentence for each thing that calls for action, with its remedy. A healthy fit has none."""
    verdict: str = ""

    def as_text(self) -> dict[str, str]:
        """The figures that there are, by their labels."""
        text = {
            figure.metadata["label"]: format(value, figure.metadata["style"])
            for figure in fields(self)
            if figure.metadata and (value := getattr(self, figure.name)) is not None
        }
        for name, rhat in self.parameter_rhat.items():
            text |= {f"R-hat of {name}": f"{rhat:.2f}", f"ESS of {name}": f"{self.parameter_ess[name]:.0f}"}
        return text

    def __str__(self) -> str:
        return "\n".join([self.verdict, *(f"  {label:<52}{text}" for label, text in self.as_text().items())])


def _arviz() -> Any:
    """Imported late, since a prediction from a saved model needs none of it."""
    from arviz_stats.base import array_stats

    return array_stats


def _spread_out(count: int, most: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, most)).astype(int)


def convergence(series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rank-normalised split R-hat and bulk ESS of each series, given by chain, draw and series."""
    # ArviZ refuses a lone chain, whose halves can still be compared.
    halves = series if len(series) > 1 else series[:, series.shape[1] % 2 :].reshape(2, -1, series.shape[2])
    return _arviz().rhat(halves, chain_axis=0, draw_axis=1), _arviz().ess(series, chain_axis=0, draw_axis=1)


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


def rows_between(fit: Fit, codes: np.ndarray) -> np.ndarray:
    """New rows like the given ones, each between one of them and its nearest neighbour.

    Chains agree best where they were fitted, so Monte Carlo error is judged elsewhere.
    """
    codes = codes[_spread_out(len(codes), _MOST_LOO_ROWS)]
    chosen, encoder = _spread_out(len(codes), _MOST_SERIES), fit.design.encoder
    is_input = np.array([column.name not in encoder.passed for column in encoder.columns])
    is_label = np.array([column.kind == "category" for column in encoder.columns])
    distances = np.zeros((len(chosen), len(codes)))
    for place in np.flatnonzero(is_input):
        ranks = pd.Series(codes[:, place]).rank(pct=True, na_option="top").to_numpy()
        gaps = ranks[chosen, None] - ranks
        distances += gaps != 0 if is_label[place] else gaps**2
    own, other = codes[chosen], codes[np.where(distances > 0, distances, np.inf).argmin(axis=1)]
    # An amount is met halfway. A label or a whole number is taken from either row.
    is_amount = ~is_label & np.any(codes % 1 > 0, axis=0)
    either = np.where(np.random.default_rng(0).random(own.shape) < 0.5, own, other)
    return np.where(is_input, np.where(is_amount, (own + other) / 2, either), own)


def _means_and_spreads(fit: Fit, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By draw and row, and by row. For classes, they are those of each row's likeliest."""
    if fit.design.target.kind == "class":
        chances = fit.means(codes)
        means = chances[:, np.arange(len(codes)), chances.mean(axis=0).argmax(axis=1)]
        return means, np.sqrt(means.mean(axis=0) * (1 - means.mean(axis=0))).clip(1e-6)
    predictive = Predictive(fit, codes)
    # The central 68% interval stands in for the sd, which heavy tails can make infinite.
    lower, upper = map(predictive.quantile, tails_of(0.683))
    # But beside a mass it can be tiny, and a link's tails are never too heavy.
    is_fair = (upper > lower) & (not fit.design.target.knots)
    return predictive.mean_draws(), np.where(is_fair, (upper - lower) / 2, predictive.std)


def _prediction_figures(fit: Fit, codes: np.ndarray) -> dict[str, Any]:
    means, spread = _means_and_spreads(fit, codes)
    means, spread = means.reshape(*fit.chains_and_draws, -1), spread.clip(1e-300)
    if not fit.is_markov:
        # Each chain is a fit of its own, so the chains' means are the independent values.
        independent = means.mean(axis=1) if len(means) > 1 else means[0]
        error = independent.std(axis=0, ddof=1) / len(independent) ** 0.5
        return {"monte_carlo_share": np.quantile(error / spread, 0.9)}
    rhat, ess = convergence(means)
    error = _arviz().mcse(means, chain_axis=0, draw_axis=1)
    return {
        "monte_carlo_share": np.nanquantile(error / spread, 0.9),
        "prediction_rhat_median": np.nanmedian(rhat),
        "prediction_rhat_max": np.nanmax(rhat),
        "prediction_ess_median": np.median(ess),
        "prediction_ess_min": ess.min(),
    }


def pareto_limit(draws: int) -> float:
    """Above this k, so many draws cannot give a reliable leave-one-out figure (Vehtari et al. 2024)."""
    return min(1 - 1 / math.log10(max(draws, 2)), 0.7)


def relative_ess(fit: Fit) -> float:
    """ArviZ's r_eff: the parameters' mean ESS for each draw."""
    chains, draws = fit.chains_and_draws
    if chains == 1 or not fit.is_markov:
        return 1.0
    series = np.dstack([value.reshape(chains, draws, -1) for value in fit.parameters.values()])
    series = series[..., _spread_out(series.shape[2], _MOST_SERIES)]
    return float(np.nanmean(_arviz().ess(series, chain_axis=0, draw_axis=1, method="mean"))) / (
        chains * draws
    )


def psis_weights(log_likelihood: np.ndarray, r_eff: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
    """Normalised leave-one-out log weights by draw and row, and each row's Pareto k."""
    log_weights, pareto_k = _arviz().psislw(log_likelihood.T, r_eff, axis=-1)
    return log_weights.T, pareto_k


def psis_loo(log_likelihood: np.ndarray, r_eff: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
    """Each row's leave-one-out log density and Pareto k, from log densities by draw and row."""
    log_weights, pareto_k = psis_weights(log_likelihood, r_eff)
    return logsumexp(log_weights + log_likelihood, axis=0), pareto_k


def _likelihood_figures(fit: Fit, rows: Observations) -> dict[str, Any]:
    log_likelihood = fit.log_likelihood(rows.codes, rows.y, rows.censoring)
    total = log_likelihood.sum(axis=1).reshape(*fit.chains_and_draws, 1)
    figures = {"log_likelihood_rhat": convergence(total)[0][0]}
    # ArviZ refuses a tail that is too short to fit, or is all one repeated draw.
    with suppress(ValueError):
        log_density, pareto_k = psis_loo(log_likelihood, relative_ess(fit))
        figures["loo_nll"], figures["pareto_k_max"] = -log_density.mean(), pareto_k.max()
        figures["pareto_k_limit"] = limit = pareto_limit(len(log_likelihood))
        figures["pareto_k_high"] = np.mean(pareto_k > limit)
    return figures


def _own_convergence(fit: Fit) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The R-hat and ESS of the entries of each parameter outside the network."""
    chains, draws = fit.chains_and_draws
    names = roles.own_parameters(fit.design.model()) if fit.is_markov and draws >= _FEWEST_DRAWS else []
    series = {name: fit.parameters[name].reshape(chains, draws, -1) for name in names}
    with warnings.catch_warnings(action="ignore"):
        return {
            name: convergence(each[..., _spread_out(each.shape[2], _MOST_SERIES)])
            for name, each in series.items()
        }


def _added_parameters(fit: Fit) -> list[str]:
    """Those of the user's own. The bundled noise parameters differ between networks, as an ensemble's do."""
    model = fit.design.model()
    if not roles.is_weight(model).any():
        return roles.own_parameters(model)
    if fit.design.program.is_bundled:
        return []
    bundled = {name for path in STAN_FOLDER.glob("*.stan") for name in read_program(path).parameters}
    return [name for name in roles.own_parameters(model) if name not in bundled]


def parameter_problems(fit: Fit) -> list[str]:
    """A sentence for each parameter of the user's own whose draws cannot be trusted."""
    if not (names := _added_parameters(fit)):
        return []
    figures, has_network, problems = _own_convergence(fit), roles.is_weight(fit.design.model()).any(), []
    for name in names:
        values = fit.parameters[name]
        if has_network and values.min() > 0 and (typical := np.median(values)) < _COLLAPSED:
            problems.append(
                f"The parameter {name} has collapsed to about {typical:.0e}, so the fit has failed. "
                "If it is the scale of other parameters, write those as it times standard normals."
            )
        elif name in figures:
            rhat, ess = figures[name]
            if (is_bad := (rhat > _BAD_RHAT) & (ess < _FEW_DRAWS)).any():
                problems.append(
                    f"The parameter {name} has not converged (R-hat {rhat[is_bad].max():.2f}, ESS "
                    f"{ess[is_bad].min():.0f}), so do not trust its draws. Raise effort, or use 'nuts'."
                )
    return problems


def _sampler_problems(fit: Fit, figures: dict[str, Any]) -> list[str]:
    problems = []
    if fit.is_markov and fit.chains_and_draws[1] >= _FEWEST_DRAWS:
        chains = fit.positions.reshape(*fit.chains_and_draws, -1)
        if stuck := np.sum(~np.ptp(chains, axis=1).any(axis=1)):
            problems.append(f"{stuck} of {len(chains)} chains never moved. Use a smaller step size.")
    if figures.get("acceptance_rate", 1) < 0.4:
        problems.append("Most proposals were rejected. Use a longer warm-up or a smaller step size.")
    if count := figures.get("divergences"):
        problems.append(
            f"{count} trajectories diverged, so parts of the posterior may be missed. Use a longer warm-up."
        )
    return problems


def _monte_carlo_line(share: float | None) -> str:
    if share is None:
        return "Monte Carlo error cannot be judged: that needs some rows, and at least 8 draws a chain."
    size = f"it is at most {share:.0%} of the predictive sd for nine new rows in ten"
    if share < _NEGLIGIBLE:
        return f"Monte Carlo error does not matter here: {size}."
    if share < _TOLERABLE:
        return f"Monte Carlo error matters little: {size}. Raise effort or chains for steadier numbers."
    return f"Monte Carlo error matters: {size}. Refit with four times the effort and more chains."


def _remarks(figures: dict[str, Any], is_markov: bool) -> Iterator[str]:
    if not is_markov:
        yield "The draws come from an approximation, whose own error only held-out scores can show."
    if figures.get("prediction_rhat_median", 0) > 1.05:
        yield "The chains settled on different networks, so treat the fit as an ensemble, not as converged."
    if figures.get("pareto_k_high"):
        yield "PSIS-LOO is unreliable where Pareto k is high; prefer held-out scores."


def diagnose(fit: Fit, codes: np.ndarray | None = None) -> Diagnostics:
    """Monte Carlo error is judged on `codes`, which must not be training rows, or else on made-up ones."""
    with warnings.catch_warnings(action="ignore"):
        figures = _sampler_figures(fit) if fit.chains_and_draws[1] >= _FEWEST_DRAWS else {}
        if codes is None and fit.training is not None:
            codes = rows_between(fit, fit.training.codes)
        if figures and codes is not None:
            figures |= _prediction_figures(fit, codes[_spread_out(len(codes), _MOST_SERIES)])
        if figures and fit.training is not None and fit.is_markov:
            figures |= _likelihood_figures(
                fit, fit.training.take(_spread_out(len(fit.training.y), _MOST_LOO_ROWS))
            )
    # ArviZ gives NaN for a series that never moved.
    known = {name: np.asarray(value).item() for name, value in figures.items() if pd.notna(value)}
    own = {name: each for name, each in _own_convergence(fit).items() if np.isfinite(each[0]).any()}
    error = _monte_carlo_line(share := known.get("monte_carlo_share"))
    problems = [*parameter_problems(fit), *_sampler_problems(fit, known)]
    return Diagnostics(
        **known,
        parameter_rhat={name: float(np.nanmax(rhat).clip(max=1e6)) for name, (rhat, _) in own.items()},
        parameter_ess={name: float(np.nanmin(ess)) for name, (_, ess) in own.items()},
        problems=tuple(problems + [error] * ((share or 0) >= _TOLERABLE)),
        verdict=" ".join([*problems, error, *_remarks(known, fit.is_markov)]),
    )
