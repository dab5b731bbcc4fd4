"""How each method of `benchmark.py` fits a problem and predicts its test rows.

This runs in worker processes, and imports bnnstan only inside them, so that one can use another checkout.
"""

import ast
import os
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from suites.families import true_family_log_density
from suites.problem import Problem
from threadpoolctl import threadpool_limits

# CRPS is twice the mean pinball loss at these levels.
LEVELS = np.linspace(0.01, 0.99, 50)
_BOUNDS = np.array([0.025, 0.975])
_CATBOOST_LEVELS = [0.01, 0.025, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.975, 0.99]
_CATBOOST = {"thread_count": 1, "verbose": False, "allow_writing_files": False}
_DRAWS = 1000

Prediction = dict[str, Any]


def start_worker(checkout: Path | None) -> None:
    if checkout:
        sys.path.insert(0, str(checkout))
        import bnnstan

        if not Path(bnnstan.__file__).is_relative_to(checkout):
            raise ValueError(f"{checkout} is not a checkout of bnnstan.")


def predict(method: str, problem: Problem) -> Prediction:
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        return PEERS[method](problem) if method in PEERS else _bnnstan(problem, **options_of(method))


def options_of(method: str) -> dict[str, Any]:
    """The keywords in a name such as bnnstan(effort=2)."""
    call = ast.parse(method, mode="eval").body
    return {each.arg: ast.literal_eval(each.value) for each in getattr(call, "keywords", [])}


@contextmanager
def _timed() -> Iterator[Prediction]:
    def now() -> float:
        return time.process_time() + os.times().children_user + os.times().children_system

    prediction: Prediction = {}
    started = now()
    yield prediction
    prediction["cpu_seconds"] = now() - started


@cache
def _warm_up(estimator: str, **options: Any) -> None:
    """Compiles and loads the libraries, as the peers' imports are not timed either."""
    import bnnstan

    X = np.random.default_rng(0).normal(size=(50, 2))
    y = X[:, 0] > 0 if estimator == "BNNClassifier" else X.sum(1)
    model = getattr(bnnstan, estimator)(effort=0.02, n_jobs=1, **options).fit(X, y)
    model.predict(X) if estimator == "BNNClassifier" else model.predict_distribution(X).interval()


def _bnnstan(problem: Problem, **options: Any) -> Prediction:
    import bnnstan

    estimator = "BNNClassifier" if problem.is_classification else "BNNRegressor"
    _warm_up(estimator, **{name: options[name] for name in ("method", "likelihood") if name in options})
    model = getattr(bnnstan, estimator)(random_state=problem.seed, n_jobs=1, **{**problem.options, **options})
    with _timed() as prediction:
        model.fit(problem.X, problem.y)
        if problem.is_classification:
            prediction |= _probabilities(model, problem.X_test, problem)
            return prediction
        predictive = model.predict_distribution(problem.X_test)
        prediction |= {"mean": predictive.mean, "bounds": np.column_stack(predictive.interval(0.95))}
    if model.linear:
        prediction["slope"] = model.coefficients()[["mean", "sd"]].iloc[0].to_numpy(float)
    prediction["log_density"] = predictive.logpdf(problem.y_test)
    # Any release can draw, and this many draws add a thousandth to the CRPS.
    draws = predictive.sample(_DRAWS, random_state=0)
    y, share = problem.y_test.to_numpy(), np.random.default_rng(0).random(len(problem.y_test))
    prediction["pit"] = ((draws < y).sum(0) + share * ((draws == y).sum(0) + 1)) / (_DRAWS + 1)
    prediction["quantiles"] = np.quantile(draws, LEVELS, axis=0, method="inverted_cdf").T
    return prediction


def _probabilities(model: Any, X_test: Any, problem: Problem) -> Prediction:
    is_true = np.asarray(model.classes_) == problem.y_test.to_numpy()[:, None]
    probabilities = np.asarray(model.predict_proba(X_test))
    return {
        "log_density": np.log(np.maximum((probabilities * is_true).sum(1), 1e-15)),
        "brier": ((probabilities - is_true) ** 2).sum(1),
    }


def _typed(problem: Problem) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """The inputs with dates as numbers, and the names of the categories."""
    table = pd.concat([problem.X, problem.X_test], ignore_index=True)
    categories = []
    for name in table.select_dtypes(exclude=["number", "bool"]):
        dates = pd.to_datetime(table[name], format="%Y-%m-%d", errors="coerce")
        if dates.notna().equals(table[name].notna()):
            table[name] = (dates - dates.min()).dt.days
        else:
            table[name] = table[name].fillna("missing").astype(object)
            categories.append(name)
    return table[: len(problem.X)], table[len(problem.X) :], categories


def _numbers(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """The inputs as standardised numbers, with medians in the gaps, and an indicator for each level."""
    from sklearn import compose, impute, pipeline, preprocessing

    X, X_test, categories = _typed(problem)
    encoder = compose.make_column_transformer(
        (preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False), categories),
        remainder=pipeline.make_pipeline(
            impute.SimpleImputer(strategy="median", add_indicator=True), preprocessing.StandardScaler()
        ),
    )
    return encoder.fit_transform(X), encoder.transform(X_test)


def _from_quantiles(mean: np.ndarray, quantiles: Callable[[np.ndarray], np.ndarray]) -> Prediction:
    return {"mean": mean, "quantiles": quantiles(LEVELS), "bounds": quantiles(_BOUNDS)}


def _normal(mean: np.ndarray, sd: np.ndarray) -> Prediction:
    return _from_quantiles(mean, stats.norm(mean[:, None], sd[:, None]).ppf)


def catboost(problem: Problem) -> Prediction:
    """With its defaults, so a regression has no intervals."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    X, X_test, categories = _typed(problem)
    estimator = CatBoostClassifier if problem.is_classification else CatBoostRegressor
    with _timed() as prediction:
        model = estimator(cat_features=categories, random_seed=problem.seed, **_CATBOOST).fit(X, problem.y)
        if problem.is_classification:
            prediction |= _probabilities(model, X_test, problem)
        else:
            prediction["mean"] = model.predict(X_test)
    return prediction


def _stopped_early(problem: Problem, loss: str) -> np.ndarray:
    """A validation fifth chooses the number of trees."""
    from catboost import CatBoostRegressor

    X, X_test, categories = _typed(problem)
    order = np.random.default_rng(problem.seed).permutation(len(X))
    held, kept = np.split(order, [len(X) // 5])
    model = CatBoostRegressor(
        loss_function=loss,
        cat_features=categories,
        random_seed=problem.seed,
        early_stopping_rounds=50,
        **_CATBOOST,
    )
    model.fit(X.iloc[kept], problem.y.iloc[kept], eval_set=(X.iloc[held], problem.y.iloc[held]))
    return model.predict(X_test)


def catboost_uncertainty(problem: Problem) -> Prediction:
    import catboost  # noqa: F401

    with _timed() as prediction:
        mean, variance = _stopped_early(problem, "RMSEWithUncertainty").T
    return prediction | _normal(mean, np.sqrt(variance))


def catboost_quantiles(problem: Problem) -> Prediction:
    import catboost  # noqa: F401

    with _timed() as prediction:
        rows = np.sort(_stopped_early(problem, f"MultiQuantile:alpha={','.join(map(str, _CATBOOST_LEVELS))}"))

    def quantiles(levels: np.ndarray) -> np.ndarray:
        return np.array([np.interp(levels, _CATBOOST_LEVELS, row) for row in rows])

    return prediction | _from_quantiles(quantiles(LEVELS).mean(1), quantiles)


def bart(problem: Problem) -> Prediction:
    """stochtree's, with a forest for the variance too."""
    from stochtree import BARTModel

    X, X_test = _numbers(problem)
    with _timed() as prediction:
        model = BARTModel()
        model.sample(
            X,
            problem.y.to_numpy(float),
            num_gfr=10,
            num_burnin=100,
            num_mcmc=400,
            general_params={"random_seed": problem.seed, "sample_sigma2_global": False, "num_threads": 1},
            variance_forest_params={"num_trees": 40},
        )
        forests = model.predict(X_test)
    means, variances = forests["y_hat"], forests["variance_forest_predictions"]
    draws = np.random.default_rng(0).normal(np.tile(means, 5), np.tile(np.sqrt(variances), 5))
    return prediction | _from_quantiles(means.mean(1), lambda levels: np.quantile(draws, levels, axis=1).T)


def gaussian_process(problem: Problem) -> Prediction:
    """Matérn 5/2 with a length scale for each input, plus white noise."""
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    X, X_test = _numbers(problem)
    kernel = kernels.ConstantKernel() * kernels.Matern(np.ones(X.shape[1]), (1e-2, 1e3), nu=2.5)
    model = GaussianProcessRegressor(
        kernel + kernels.WhiteKernel(0.1), n_restarts_optimizer=3, normalize_y=True, random_state=problem.seed
    )
    with _timed() as prediction:
        mean, sd = model.fit(X, problem.y).predict(X_test, return_std=True)
    return prediction | _normal(mean, sd)


def logistic(problem: Problem) -> Prediction:
    from sklearn.linear_model import LogisticRegression

    X, X_test = _numbers(problem)
    with _timed() as prediction:
        prediction |= _probabilities(LogisticRegression(max_iter=2000).fit(X, problem.y), X_test, problem)
    return prediction


def true_family(problem: Problem) -> Prediction:
    with _timed() as prediction:
        prediction["log_density"] = true_family_log_density(problem)
    return prediction


PEERS = {
    peer.__name__: peer
    for peer in (
        catboost,
        catboost_uncertainty,
        catboost_quantiles,
        bart,
        gaussian_process,
        logistic,
        true_family,
    )
}
