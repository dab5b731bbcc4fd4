"""Simulated targets of known families, and the maximum-likelihood fit of each true family.

Each family's predictor is b0 + b1 x1 + b2 sin(2 x2), on inputs uniform in (-1.5, 1.5); x3 is irrelevant.
The maximum-likelihood fit is told that form, and bnnstan is not.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, stats
from scipy.special import expit

from suites.problem import Problem, from_arrays

ROWS, TEST_ROWS = 1000, 4000


class Hurdle:
    def __init__(self, eta, level, slope, log_shape):
        self.present = expit(level + slope * eta)
        self.amount = stats.gamma(np.exp(log_shape), scale=50 * np.exp(eta - log_shape))

    def rvs(self, random_state):
        return self.amount.rvs(random_state=random_state) * stats.bernoulli.rvs(
            self.present, random_state=random_state
        )

    def logpdf(self, y):
        positive = np.log(self.present) + self.amount.logpdf(np.where(y > 0, y, 1))
        return np.where(y > 0, positive, np.log1p(-self.present))


class Ordinal:
    """Ratings from 1 to 5, by proportional odds. The first cut is at 0."""

    def __init__(self, eta, *log_gaps):
        self.eta, self.cuts = eta, np.r_[-np.inf, 0, np.cumsum(np.exp(log_gaps)), np.inf]

    def rvs(self, random_state):
        return np.searchsorted(self.cuts, random_state.logistic(self.eta))

    def logpmf(self, y):
        return np.log(expit(self.cuts[y] - self.eta) - expit(self.cuts[y - 1] - self.eta))


class TwoPeaks:
    def __init__(self, eta, gap, log_odds, log_scale):
        self.high, self.gap, self.low_peak = expit(log_odds), gap, stats.norm(eta, np.exp(log_scale))

    def rvs(self, random_state):
        low = self.low_peak.rvs(random_state=random_state)
        return low + self.gap * (random_state.random(len(low)) < self.high)

    def logpdf(self, y):
        low, high = self.low_peak.logpdf(y), self.low_peak.logpdf(y - self.gap)
        return np.logaddexp(np.log1p(-self.high) + low, np.log(self.high) + high)


@dataclass(frozen=True)
class Family:
    distribution: Callable[..., Any]
    """Of the predictor, then the other parameters, which are unconstrained."""
    truth: tuple[float, ...]
    """The three coefficients, then the other parameters."""
    support: tuple[float, float] = (0, np.inf)

    def at(self, parameters, X: pd.DataFrame) -> Any:
        b0, b1, b2, *others = parameters
        return self.distribution(b0 + b1 * X["x1"].to_numpy() + b2 * np.sin(2 * X["x2"].to_numpy()), *others)


_LINE = (-np.inf, np.inf)
FAMILIES = {
    "poisson": Family(lambda eta: stats.poisson(np.exp(eta)), (1, 0.6, 0.5)),
    "negative binomial": Family(lambda eta, k: stats.nbinom(np.exp(k), expit(k - eta)), (1.5, 0.6, 0.5, 0.5)),
    "gamma": Family(lambda eta, k: stats.gamma(np.exp(k), scale=np.exp(eta - k)), (3, 0.6, 0.5, 0.7)),
    "lognormal": Family(lambda eta, s: stats.lognorm(np.exp(s), scale=np.exp(eta)), (3, 0.6, 0.5, -0.2)),
    "hurdle": Family(Hurdle, (0.5, 0.6, 0.5, 0, 1.2, 0.7)),
    "beta": Family(
        lambda eta, k: stats.beta(np.exp(k) * expit(eta), np.exp(k) * expit(-eta)), (0, 0.6, 0.5, 2.3), (0, 1)
    ),
    "ordinal": Family(Ordinal, (2.5, 1.2, 1, 0.2, 0.5, 0.4), (1, 5)),
    "censored": Family(lambda eta, k: stats.weibull_min(np.exp(k), scale=np.exp(eta)), (2, 0.6, 0.5, 0.4)),
    "two peaks": Family(TwoPeaks, (0, 0.6, 0.5, 3, -0.5, -0.9), _LINE),
    "gaussian": Family(lambda eta, s: stats.norm(eta, np.exp(s)), (0, 0.6, 0.5, -0.9), _LINE),
}


def simulate(name: str, seed: int = 0) -> Problem:
    family, rng = FAMILIES[name], np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-1.5, 1.5, (ROWS + TEST_ROWS, 3)), columns=["x1", "x2", "x3"])
    y = family.at(family.truth, X).rvs(random_state=rng)
    problem = from_arrays(name, X.to_numpy(), y, ROWS, seed=seed, support=family.support)
    if name != "censored":
        return problem
    # About a third of the training rows are cut short. The test rows are whole.
    ends = rng.exponential(20, ROWS)
    X, y = problem.X.assign(alive=problem.y > ends), np.minimum(problem.y, ends)
    return replace(problem, X=X, y=y, options={"censored": "alive"})


def true_family_log_density(problem: Problem) -> np.ndarray:
    """Of each test row, under the maximum-likelihood fit."""
    family = FAMILIES[problem.name]

    def log_density(parameters, X, y):
        fitted, y = family.at(parameters, X), y.to_numpy()
        exact = fitted.logpmf(y) if hasattr(fitted, "logpmf") else fitted.logpdf(y)
        return np.where(X["alive"], fitted.logsf(y), exact) if "alive" in X else exact

    best = optimize.minimize(lambda guess: -log_density(guess, problem.X, problem.y).mean(), family.truth)
    return log_density(best.x, problem.X_test, problem.y_test)


def problems(seeds: int = 1) -> list[Problem]:
    return [simulate(name, seed) for name in FAMILIES for seed in range(seeds)]
