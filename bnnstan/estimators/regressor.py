"""BNNRegressor: the one public way to fit."""

import io
import math
import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from bnnstan.data import inputs
from bnnstan.data.names import without_repeated_columns
from bnnstan.engine.program import Program
from bnnstan.errors import DataWarning, InputError
from bnnstan.estimators import options
from bnnstan.estimators.fitting import assemble, prepare, program_of
from bnnstan.files import PathLike, replacing
from bnnstan.limits import STORED_VALUES, require_within
from bnnstan.methods import METHODS, NEED_EXECUTABLE
from bnnstan.methods.common import Settings
from bnnstan.model.consistency import check_consistency
from bnnstan.posterior import coefficients, conformal, effects, scores, storage
from bnnstan.posterior.diagnostics import Diagnostics, diagnose
from bnnstan.posterior.fit import Fit
from bnnstan.posterior.predictive import Predictive


class BNNRegressor(RegressorMixin, BaseEstimator):
    """Bayesian neural-network regression on a Stan program. Every option has a default.

    Parameters
    ----------
    method : "mclmc", "nuts", "hmc", "advi", "vi", "mle", "ensemble", "dropout", "ivon" or "subspace"
    likelihood : "adaptive", "gaussian", "student_t" or "heteroscedastic"
        "adaptive" learns whether the noise is heavy-tailed and whether it varies with the inputs.
    hidden : "auto" or the widths of the hidden layers
        "auto" grows with the number of rows; () is linear regression.
    prior : "learned" or "isotropic"
        A learned scale for each input and layer, or normal(0, prior_scale) on every weight.
    prior_scale : float
    nu : float or None
        Fixes the degrees of freedom of "student_t".
    effort : float
        Multiplies the number of steps, and so the time.
    chains, warmup, draws : int or None
        None leaves them to the method. A chain is a sampler's chain, or one fit of a mixture.
        `draws` is for each chain. For a method that only optimises, `warmup` is its iterations.
    max_depth : int or None
        NUTS's limit on tree depth.
    step_size, leapfrog_steps : float, int or None
        Static HMC's settings.
    full_rank : bool
        ADVI with a full covariance matrix.
    minibatch : bool or None
        Whether "mclmc" takes its gradients from one block of rows at a time. None decides by table size.
    start : "adam", "vi" or None
        Where a sampler starts: at a trained network (the default), or at a draw from a variational fit.
    rank : int or None
        For "vi", the rank of a correlated part. For "subspace", its dimension.
    early_stopping : bool or None
        Whether an optimiser holds rows out to decide when to stop. None decides by rows per weight.
    dropout_rate : float or None
    subspace, temperature : "pca" or "bezier", float or None
        How "subspace" finds its directions, and what divides its log likelihood.
    categorical : column names, or positions in an array
        Columns to treat as categories whatever they hold.
    linear : column names, or positions in an array
        Columns that enter through a linear term, and not through the network. See `coefficients`.
    keep_in_network : column names, or positions in an array
        Linear columns that the network gets as well.
    log_target : bool
        Model log(y). Predictions and scores stay in y's own units.
    stan_file : path or None
        Your own Stan program, in place of `likelihood`.
    stan_data : dict or None
        Values for data that your program adds.
    n_jobs : int or None
        Threads. None uses all cores. It does not change the result.
    threads_per_chain : int or None
        None uses the threads that the chains leave idle. It does not change the result.
    scheduler : address or None
        A Dask scheduler to run the chains on. On the same CPU it does not change the result.
    progress : bool or None
        None shows progress bars on a terminal only.
    random_state : int or None

    Attributes
    ----------
    idata_ : ArviZ data, as the installed ArviZ reads it from the saved file.
    settings_ : dict of what was used, with every default resolved.
    notes_ : list of what was done to the data, and of dropped chains.
    """

    def __init__(
        self,
        method: str = "mclmc",
        likelihood: str = "adaptive",
        hidden: str | Sequence[int] = "auto",
        *,
        prior: str = "learned",
        prior_scale: float = 1.0,
        nu: float | None = None,
        effort: float = 1.0,
        chains: int | None = None,
        warmup: int | None = None,
        draws: int | None = None,
        max_depth: int | None = None,
        step_size: float | None = None,
        leapfrog_steps: int | None = None,
        full_rank: bool = False,
        minibatch: bool | None = None,
        start: str | None = None,
        rank: int | None = None,
        early_stopping: bool | None = None,
        dropout_rate: float | None = None,
        subspace: str | None = None,
        temperature: float | None = None,
        categorical: Sequence[Hashable] = (),
        linear: Sequence[Hashable] = (),
        keep_in_network: Sequence[Hashable] = (),
        log_target: bool = False,
        stan_file: PathLike | Program | None = None,
        stan_data: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        threads_per_chain: int | None = None,
        scheduler: str | None = None,
        progress: bool | None = None,
        random_state: Any = None,
    ) -> None:
        self.method = method
        self.likelihood = likelihood
        self.hidden = hidden
        self.prior = prior
        self.prior_scale = prior_scale
        self.nu = nu
        self.effort = effort
        self.chains = chains
        self.warmup = warmup
        self.draws = draws
        self.max_depth = max_depth
        self.step_size = step_size
        self.leapfrog_steps = leapfrog_steps
        self.full_rank = full_rank
        self.minibatch = minibatch
        self.start = start
        self.rank = rank
        self.early_stopping = early_stopping
        self.dropout_rate = dropout_rate
        self.subspace = subspace
        self.temperature = temperature
        self.categorical = categorical
        self.linear = linear
        self.keep_in_network = keep_in_network
        self.log_target = log_target
        self.stan_file = stan_file
        self.stan_data = stan_data
        self.n_jobs = n_jobs
        self.threads_per_chain = threads_per_chain
        self.scheduler = scheduler
        self.progress = progress
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def compile(self) -> Self:
        """Build the Stan program now. Otherwise the first `fit` does."""
        options.check_options(self)
        program_of(self).compile(executable=self.method in NEED_EXECUTABLE)
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to a data frame or array, in its own units. A weight of 2 is the same as a row given twice."""
        if y is None:
            raise InputError("BNNRegressor requires y to be passed, but the target y is None.")
        table = inputs.as_table(X)
        design, observed, merged, notes = prepare(self, table, y, sample_weight)
        design.program.compile(executable=self.method in NEED_EXECUTABLE)
        model = design.model(merged)
        if self.stan_file is not None:
            check_consistency(model)
        seed = options.draw_seed(self.random_state)
        draws = METHODS[self.method](model, options.method_settings(self), seed)
        for note in draws.notes:
            warnings.warn(note, stacklevel=2)
        fit = assemble(self, design, draws, seed, observed, [*notes, *draws.notes])
        if design.encoder.linear:
            fit = replace(fit, coefficients=coefficients.coefficient_draws(fit, merged))
        self.fit_ = fit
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
        residuals = Predictive(self.fit_, codes, options.workers(self.n_jobs)).scaled_residuals(values)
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
        return Predictive(self.fit_, codes, options.workers(self.n_jobs), index)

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
        table = inputs.as_table(X)
        design, observed, _, _ = prepare(self, table, y, None)
        seed = options.draw_seed(self.random_state)
        settings = Settings(workers=options.workers(self.n_jobs), progress=self.progress)
        fit = assemble(self, design, METHODS["mclmc"](design.model(), settings, seed), seed, observed, [])
        return Predictive(fit, observed.codes).sample(size, seed)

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
    model = BNNRegressor(**parameters).set_params(n_jobs=None, threads_per_chain=None)
    if model.stan_file is not None:
        # A refit must use the saved program, not whatever file now has its name.
        model.stan_file = fit.design.program
    model.fit_ = fit
    model._remember_inputs(saved["inputs"], saved["named"])
    return model
