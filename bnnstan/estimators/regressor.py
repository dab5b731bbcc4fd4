"""BNNRegressor: the one public way to fit."""

import io
import math
import warnings
from collections.abc import Hashable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from bnnstan.data import inputs
from bnnstan.data.names import without_repeated_columns
from bnnstan.errors import DataWarning, InputError
from bnnstan.estimators.fitting import compile_program, fit_prior, fit_table
from bnnstan.estimators.parameters import with_parameters
from bnnstan.execution.threads import thread_count
from bnnstan.files import PathLike, replacing
from bnnstan.limits import STORED_VALUES, require_within
from bnnstan.model.spec import Spec
from bnnstan.posterior import coefficients, conformal, effects, scores, storage
from bnnstan.posterior.diagnostics import Diagnostics, diagnose
from bnnstan.posterior.fit import Fit
from bnnstan.posterior.predictive import Predictive


@with_parameters()
class BNNRegressor(RegressorMixin, BaseEstimator):
    """Bayesian neural-network regression on a Stan program. Every option has a default.

    Attributes
    ----------
    idata_ : ArviZ data, as the installed ArviZ reads it from the saved file.
    settings_ : dict of what was used, with every default resolved.
    notes_ : list of what was done to the data, and of dropped chains.
    """

    def to_spec(self) -> Spec:
        """The options, checked."""
        return Spec(**self.get_params())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def compile(self) -> Self:
        """Build the Stan program now. Otherwise the first `fit` does."""
        compile_program(self.to_spec())
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to a data frame or array, in its own units. A weight of 2 is the same as a row given twice."""
        if y is None:
            raise InputError("BNNRegressor requires y to be passed, but the target y is None.")
        table = inputs.as_table(X)
        self.fit_ = fit_table(self.to_spec(), table, y, sample_weight)
        self._remember_inputs(list(table.columns), inputs.has_names(X))
        return self

    def calibrate(self, X: Any, y: Any) -> Self:
        """Make the prediction intervals split-conformal, from rows that were not used to fit."""
        codes = self._codes(X)
        values = inputs.as_vector(y, len(codes), "y")
        inputs.require_usable_target(values, self.fit_.design.target.name, self.fit_.design.target.is_log)
        if self.fit_.training is not None:
            conformal.require_unseen(self.fit_.training, self.fit_.training_rows, codes, values)
        if len(values) < 19:
            warnings.warn(f"With {len(values)} rows, 95% intervals are infinite.", DataWarning, stacklevel=2)
        residuals = Predictive(self.fit_, codes, thread_count(self.n_jobs)).scaled_residuals(values)
        used = self.fit_.used | {"conformal_rows": len(values)}
        self.fit_ = replace(self.fit_, conformal_scores=np.sort(residuals), used=used)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The predictive mean."""
        return self.predict_distribution(X).mean

    def predict_distribution(self, X: Any) -> Predictive:
        """Columns are matched by name if both tables have names, and by position otherwise."""
        index = X.index if isinstance(X, pd.DataFrame) else None
        codes = self._codes(X)
        return Predictive(self.fit_, codes, thread_count(self.n_jobs), index)

    def scores(self, X: Any, y: Any, sample_weight: Any = None) -> dict[str, float]:
        """MSE, RMSE, NLL, CRPS, and the coverage and width of 50 to 95% intervals."""
        return scores.score(self.predict_distribution(X), y, sample_weight)

    def coefficients(self, level: float = 0.95) -> pd.DataFrame:
        """The linear term's coefficients in the user's units, with credible intervals, R-hat and ESS."""
        return coefficients.summarise(self._checked_fit(), level)

    def effect(self, column: Hashable, X: Any = None, level: float = 0.95) -> pd.DataFrame:
        """The mean prediction, with a credible band, as `column` varies in the rows of `X`.

        Without `X`, the training rows are used. The effect is an association, not a cause.
        """
        return effects.effect(self._checked_fit(), column, self._background(X), level)

    def importance(self, X: Any = None, level: float = 0.95) -> pd.DataFrame:
        """How far each column moves the mean prediction, in y's units, largest first."""
        return effects.importance(self._checked_fit(), self._background(X), level)

    def training_data(self) -> tuple[pd.DataFrame, pd.Series]:
        """The training rows that the model keeps: all of a small table, a random part of a large one."""
        fit = self._checked_fit()
        table = fit.design.encoder.decode(self._background(None))
        assert fit.training is not None
        return table, pd.Series(fit.training.y, name=fit.design.target.name)

    def diagnostics(self) -> Diagnostics:
        """R-hat, ESS, sampler statistics, PSIS-LOO and a verdict. Print it to read it."""
        return diagnose(self._checked_fit())

    def sample_prior(self, X: Any, y: Any = None, size: int = 100) -> np.ndarray:
        """Prior predictive outcomes, `size` by rows, with no need to fit first.

        `y` only sets the units; without it they are standard deviations of the target.
        """
        fit, codes = fit_prior(self.to_spec(), inputs.as_table(X), y)
        return Predictive(fit, codes).sample(size, fit.used["seed"])

    def save(
        self, path: PathLike, training_data: bool = True, predict: Any = None, level: float = 0.95
    ) -> None:
        """Write one netCDF file, which is both the ArviZ data and the whole model.

        `training_data=False` leaves out the training rows. `predict` is a table whose
        predictions, with intervals at `level`, are stored too.
        """
        check_is_fitted(self)
        fit, new_codes = self.fit_ if training_data else replace(self.fit_, training=None), None
        if predict is not None:
            new_codes = self._codes(predict)
            stored = len(new_codes) * math.prod(fit.chains_and_draws)
            require_within(
                stored, STORED_VALUES // 4, "predictive draws to store", "Write a CSV file instead."
            )
        with replacing(path) as scratch:
            scratch.write_bytes(storage.to_bytes(fit, self._description(), new_codes, level))

    @property
    def idata_(self) -> Any:
        check_is_fitted(self)
        import arviz

        # Kept on the fit, whose caches are not pickled and end with it.
        cache = vars(self.fit_)
        if "idata" not in cache:
            cache["idata"] = arviz.from_netcdf(io.BytesIO(storage.to_bytes(self.fit_, self._description())))
        return cache["idata"]

    @property
    def settings_(self) -> dict[str, Any]:
        return dict(self._checked_fit().used)

    @property
    def notes_(self) -> list[str]:
        return list(self._checked_fit().notes)

    def _remember_inputs(self, names: list[str], are_given: bool) -> None:
        self._input_names = names
        self.n_features_in_ = len(names)
        self.__dict__.pop("feature_names_in_", None)
        if are_given:
            self.feature_names_in_ = np.array(names, dtype=object)

    def _checked_fit(self) -> Fit:
        check_is_fitted(self)
        return self.fit_

    def _background(self, X: Any) -> np.ndarray:
        if X is not None:
            return self._codes(X)
        if self.fit_.training is None:
            raise InputError("This model was saved without its training rows, so it needs a table.")
        return self.fit_.training.codes

    def _codes(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        table = inputs.as_table(X)
        encoder = self.fit_.design.encoder
        # A model fitted to an array has named its columns x0, x1 and so on.
        knows_names = hasattr(self, "feature_names_in_") or all(
            each.name in table for each in encoder.columns
        )
        if not (inputs.has_names(X) and knows_names):
            if table.shape[1] != self.n_features_in_:
                raise InputError(
                    f"X has {table.shape[1]} features, but BNNRegressor is expecting "
                    f"{self.n_features_in_} features as input."
                )
            table = table.set_axis(self._input_names, axis=1)
        codes = encoder.read(without_repeated_columns(table))
        encoder.warn_of_unknown(codes)
        return codes

    def _description(self) -> dict[str, Any]:
        # Paths and addresses belong to one machine; the file holds the program's source instead.
        stan_file = self.stan_file and self.fit_.design.program.name
        parameters = self.get_params() | {
            "stan_file": stan_file,
            "random_state": self.fit_.used["seed"],
            "scheduler": None,
        }
        return {
            "parameters": parameters,
            "inputs": self._input_names,
            "named": hasattr(self, "feature_names_in_"),
        }


def load(path: PathLike) -> BNNRegressor:
    """The model in a file that `save` wrote. Its Stan program is compiled if the cache lacks it."""
    model = restore(*storage.read(path))
    # Does the one-off work now, so that the first prediction is as quick as the rest.
    _ = model.fit_.noise
    return model


def restore(fit: Fit, saved: dict[str, Any]) -> BNNRegressor:
    """A fitted regressor, from a fit and the description that a saved file holds."""
    # JSON has no tuples. The number of threads belongs to the machine that fitted it.
    parameters: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in saved["parameters"].items()
    }
    model = BNNRegressor(**parameters).set_params(n_jobs=None, threads_per_chain=None, scheduler=None)
    if model.stan_file is not None:
        # A refit must use the saved program, not whatever file now has its name.
        model.stan_file = fit.design.program
    model.fit_ = fit
    model._remember_inputs(saved["inputs"], saved["named"])
    return model
