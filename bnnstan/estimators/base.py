"""What the regressor and the classifier share: fitting, reading rows, and saving."""

import io
import math
from dataclasses import asdict, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from bnnstan.data import inputs
from bnnstan.data.names import find_column
from bnnstan.errors import InputError
from bnnstan.estimators.explaining import Explaining
from bnnstan.estimators.fitting import compile_program, fit_prior, fit_table
from bnnstan.execution.threads import thread_count
from bnnstan.files import PathLike, replacing
from bnnstan.limits import STORED_VALUES, require_within
from bnnstan.model.assignment import named
from bnnstan.model.design import Design
from bnnstan.model.spec import Spec, options_in
from bnnstan.model.target import as_values, read_censoring
from bnnstan.posterior import coefficients, conformal, export, scores, storage
from bnnstan.posterior.diagnostics import Diagnostics, diagnose
from bnnstan.posterior.fit import Fit
from bnnstan.posterior.predictive import predictive_of


class BNNEstimator(Explaining, BaseEstimator):
    """The base of BNNRegressor and BNNClassifier."""

    n_jobs: int | None
    stan_file: Any
    _diagnostics: Diagnostics | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def to_spec(self) -> Spec:
        """The options, checked."""
        return Spec(**self.get_params())

    def compile(self) -> Self:
        """Build the Stan program now. Otherwise the first `fit` does."""
        compile_program(self.to_spec())
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to a data frame or array, in its own units."""
        return self.fit_fold(X, y, sample_weight, None)

    def fit_fold(self, X: Any, y: Any, sample_weight: Any, whole: Design | None) -> Self:
        """Fit to some rows of a table, whose design says what its columns and its target are."""
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        inputs.require_aligned(X, y, sample_weight)
        table, spec = inputs.as_table(X), self.to_spec()
        fit = fit_table(spec, table, y, sample_weight, whole)
        censored = next(iter(named(table, spec.censored)), None)
        self._adopt(fit, {"inputs": list(table.columns), "named": inputs.has_names(X), "censored": censored})
        self._keep_for_verdict(table, y, sample_weight)
        return self

    def predict_distribution(self, X: Any) -> Any:
        """A `Predictive`, or a `ClassPredictive` for classes.

        Columns are matched by name if both tables have names, and by position otherwise.
        """
        index, codes = X.index if isinstance(X, pd.DataFrame) else None, self._codes(X)
        return predictive_of(self.fit_, codes, thread_count(self.n_jobs), index)

    def scores(self, X: Any, y: Any, sample_weight: Any = None) -> dict[str, float]:
        """RMSE, NLL, CRPS and the intervals' coverage and width; for classes, log loss and Brier score."""
        inputs.require_aligned(X, sample_weight)
        codes, values, censoring = self._held_out(X, y)
        predictive = predictive_of(self.fit_, codes, thread_count(self.n_jobs))
        if (target := self.fit_.design.target).kind == "class":
            values = np.array(target.labels, object)[values.astype(int)]
        return scores.score(predictive, values, sample_weight, censoring)

    def coefficients(self, level: float = 0.95) -> pd.DataFrame:
        """The linear term's coefficients in the user's units, with credible intervals, R-hat and ESS."""
        return coefficients.summarise(self._checked_fit(), level)

    def training_data(self) -> tuple[pd.DataFrame, pd.Series]:
        """The training rows that the model keeps: all of a small table, a random part of a large one."""
        fit = self._checked_fit()
        table, target = fit.design.encoder.decode(self._background(None)), fit.design.target
        assert fit.training is not None
        if fit.training.censoring is not None and self._censored not in table:
            table[self._censored] = np.array(["none", "right", "left"])[fit.training.censoring]
        y = fit.training.y
        if target.labels:
            y = pd.Categorical.from_codes(y.astype(int), target.labels, ordered=target.kind == "ordinal")
        return table, pd.Series(y, name=target.name)

    def diagnostics(self) -> Diagnostics:
        """R-hat, ESS, sampler statistics, PSIS-LOO and a verdict. Print it to read it."""
        fit = self._checked_fit()
        if self._diagnostics is None:
            self._diagnostics = diagnose(fit)
        return self._diagnostics

    def sample_prior(self, X: Any, y: Any = None, size: int = 100) -> np.ndarray:
        """Prior predictive outcomes, `size` by rows, with no need to fit first.

        `y` only sets the units and the possible values. Without it, the units are the target's sd.
        """
        fit, codes = fit_prior(self.to_spec(), inputs.as_table(X), y)
        return predictive_of(fit, codes).sample(size, fit.used["seed"])

    def save(
        self,
        path: PathLike,
        training_data: bool = True,
        predict: Any = None,
        level: float = 0.95,
        keep_inputs: bool = False,
    ) -> None:
        """Write one netCDF file, which is both the ArviZ data and the whole model.

        It holds the training rows' targets, unless `training_data=False`, and their inputs only with
        `keep_inputs`. `predict` is a table whose predictions, with intervals at `level`, are stored too.
        """
        fit, new_codes = self._checked_fit(), None
        if keep_inputs and not training_data:
            raise InputError("The inputs cannot be kept in a file with no training data.")
        if keep_inputs and fit.training is None:
            raise InputError("This model was loaded without its training inputs, so it has none to keep.")
        if predict is not None:
            new_codes = self._codes(predict)
            stored = len(new_codes) * math.prod(fit.chains_and_draws)
            require_within(
                stored, STORED_VALUES // 4, "predictive draws to store", "Write a CSV file instead."
            )
        with replacing(path) as scratch:
            targets = self._targets() if training_data else None
            fit = fit if keep_inputs else replace(fit, training=None)
            scratch.write_bytes(export.to_bytes(fit, self._description(), targets, new_codes, level))

    def __getattr__(self, name: str) -> Any:
        # Not a property, since scikit-learn reads every one of those to show a model in a notebook.
        if name != "idata_":
            # This raises the first error again, which for an unfitted model's property is NotFittedError.
            return object.__getattribute__(self, name)
        fit = self._checked_fit()
        import arviz

        # Kept on the fit, whose caches are not pickled and end with it.
        cache = vars(fit)
        if "idata" not in cache:
            content = export.to_bytes(replace(fit, training=None), self._description(), self._targets())
            cache["idata"] = arviz.from_netcdf(io.BytesIO(content))
        return cache["idata"]

    @property
    def schema_(self) -> pd.DataFrame:
        return self._checked_fit().design.encoder.schema

    @property
    def settings_(self) -> dict[str, Any]:
        return dict(self._checked_fit().used)

    @property
    def notes_(self) -> list[str]:
        return list(self._checked_fit().notes)

    def _adopt(self, fit: Fit, facts: dict[str, Any], targets: storage.Targets | None = None) -> None:
        """Become fitted. `facts` are those of `_description`, of which older files have only some."""
        self.fit_, self._stored_targets = fit, targets
        self._restore_verdict(facts.get("verdict"))
        self._input_names, self._censored = facts["inputs"], facts.get("censored")
        figures, known = (
            with_tuples(facts.get("diagnostics", {})),
            {each.name for each in fields(Diagnostics)},
        )
        self._diagnostics = (
            Diagnostics(**{name: figures[name] for name in known & set(figures)}) if figures else None
        )
        self.n_features_in_ = len(self._input_names)
        self.__dict__.pop("feature_names_in_", None)
        if facts["named"]:
            self.feature_names_in_ = np.array(self._input_names, dtype=object)

    def _description(self) -> dict[str, Any]:
        # Paths and addresses belong to one machine; the file holds the program's source instead.
        parameters = self.get_params() | dict.fromkeys(options_in("machine"))
        parameters["stan_file"] = parameters["stan_file"] and self.fit_.design.program.name
        return {
            "parameters": parameters | {"random_state": self.fit_.used["seed"]},
            "inputs": self._input_names,
            "named": hasattr(self, "feature_names_in_"),
            "censored": self._censored,
            "verdict": self._saved_verdict(),
            "diagnostics": asdict(self.diagnostics()),
        }

    def _checked_fit(self) -> Fit:
        check_is_fitted(self)
        return self.fit_

    def _targets(self) -> storage.Targets | None:
        training = self.fit_.training
        return self._stored_targets if training is None else storage.targets_of(self.fit_, training)

    def _seen_share(self, codes: np.ndarray, y: np.ndarray, censoring: np.ndarray | None) -> float | None:
        """About what share of these rows were fitted, or None if the model holds nothing to tell by."""
        fit = self.fit_
        if fit.training is not None:
            return conformal.seen_share(fit.training, fit.training_rows, codes, y)
        stored = self._stored_targets
        return None if stored is None else stored.seen_share(fit, codes, y, censoring)

    def _has_seen(self, codes: np.ndarray, y: np.ndarray, censoring: np.ndarray | None) -> bool:
        return bool(self._seen_share(codes, y, censoring))

    def _background(self, X: Any) -> np.ndarray:
        if X is not None:
            return self._codes(X)
        if self.fit_.training is None:
            raise InputError(
                "This model was saved without its training inputs, so it needs a table. "
                "To keep them in the file, save it with keep_inputs=True (--keep-inputs)."
            )
        return self.fit_.training.codes

    def _table(self, X: Any) -> pd.DataFrame:
        """With the names that its columns had in training."""
        encoder, names = self._checked_fit().design.encoder, self._input_names
        if self._censored and np.shape(X)[1:] == (len(names) - 1,):
            names = [name for name in names if name != self._censored]
        return inputs.for_prediction(
            X, encoder, names, hasattr(self, "feature_names_in_"), type(self).__name__
        )

    def _codes(self, X: Any) -> np.ndarray:
        table, encoder = self._table(X), self.fit_.design.encoder
        codes = encoder.read(table)
        encoder.warn_of_unknown(codes)
        return codes

    def _held_out(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """The codes, y as numbers or positions among the labels, and the censoring."""
        inputs.require_aligned(X, y)
        codes, censoring = self._codes(X), None
        if self._censored is not None:
            table = self._table(X)
            censoring = read_censoring(table[find_column(table, self._censored)])
        return codes, as_values(y, len(codes), self.fit_.design.target.labels), censoring


def with_tuples(saved: dict[str, Any]) -> dict[str, Any]:
    """JSON has none."""
    return {name: tuple(value) if isinstance(value, list) else value for name, value in saved.items()}
