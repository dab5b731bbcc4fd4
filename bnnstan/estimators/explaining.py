"""What both estimators say about themselves: the verdict, the effects of their inputs, and a summary."""

import html
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import pandas as pd

from bnnstan.data.inputs import as_table
from bnnstan.errors import InputError
from bnnstan.estimators.refits import Sample, on_new_rows, on_training_rows, unchecked
from bnnstan.posterior import checks, effects
from bnnstan.posterior.fit import Fit
from bnnstan.posterior.verdict import PASSED, Finding, Verdict


class Explaining:
    _sample: Sample | None = None
    _verdict: Verdict | None = None

    if TYPE_CHECKING:
        fit_: Fit

        def __getattr__(self, name: str) -> Any: ...

    def verdict(self, X: Any = None, y: Any = None) -> Verdict:
        """How well the model predicts rows that it has not seen, in plain words. Print it to read it.

        With no table, the training rows are used: by leave-one-out if that is reliable, and else by a few
        quick refits. That is done once, and `save` then stores the result.

        Parameters
        ----------
        X, y : table and target, optional
            Rows that were kept aside. If they are the training rows, they are held out as above.
        """
        fit = self._checked_fit()
        if (X is None) != (y is None):
            raise InputError("Give both X and y, or neither.")
        if X is not None:
            given = Sample.of(as_table(X), y)
            observed = given.read_by(self)
            if not self._has_seen(observed.codes, observed.y, observed.censoring):
                return self._with_sampler_problems(on_new_rows(self, observed, self._training_sample()))
        if self._verdict is None:
            sample = self._training_sample() or (None if X is None else given)
            if sample is None:
                return unchecked(fit.design.target.name, "It was saved with no verdict and no inputs.")
            self._verdict = self._with_sampler_problems(on_training_rows(self, sample))
        if fit.conformal_scores is None:
            return self._verdict
        text = (
            f"The intervals were made conformal on {len(fit.conformal_scores):,} rows that were kept aside."
        )
        return self._verdict.with_intervals(Finding("intervals", PASSED, text))

    def effect(self, column: Hashable, X: Any = None, level: float = 0.95) -> pd.DataFrame:
        """The mean prediction as `column` varies, and the other columns stay as they are in the rows of `X`.

        Without `X`, the training rows are used. The effect is an association, not a cause.

        Returns
        -------
        DataFrame
            `mean`, and the credible band `lower` to `upper`, for each value of the column. With two classes
            it is the probability of the second. With more, the class is an outer level of the index.
        """
        return effects.effect(self._checked_fit(), column, self._background(X), level)

    def importance(self, X: Any = None, level: float = 0.95) -> pd.DataFrame:
        """How far each column moves the mean prediction or the probabilities, largest first.

        Returns
        -------
        DataFrame
            `mean`, `lower` and `upper`, in the target's units. `distinguishable` is false for a column whose
            effect cannot be told from none.
        """
        return effects.importance(self._checked_fit(), self._background(X), level)

    def contrast(
        self, column: Hashable, start: Any, end: Any, X: Any = None, level: float = 0.95
    ) -> pd.Series | pd.DataFrame:
        """The average change in the mean, or the probability, as `column` goes from `start` to `end`.

        The other columns stay as they are in the rows of `X`, or in the training rows.

        Returns
        -------
        Series
            `mean`, `lower` and `upper`. With over two classes, a data frame with such a row for each.
        """
        return effects.contrast(self._checked_fit(), column, start, end, self._background(X), level)

    def group_effects(
        self, column: Hashable, X: Any = None, level: float = 0.95, *, slope: Hashable | None = None
    ) -> pd.DataFrame:
        """How far each level of a category lies from the average level, with the other columns held equal.

        With `slope`, the name of a column, the levels' slopes in that column are compared instead.

        Returns
        -------
        DataFrame
            `mean`, `lower` and `upper`, in the target's units, laid out as in `effect`.
        """
        return effects.group_effects(self._checked_fit(), column, self._background(X), level, slope)

    def _keep_for_verdict(self, table: pd.DataFrame, y: Any, sample_weight: Any) -> None:
        self._sample, self._verdict = Sample.of(table, y, sample_weight), None

    def _training_sample(self) -> Sample | None:
        if self._sample is None and (training := self.fit_.training) is not None:
            X, y = self.training_data()
            return Sample.of(X, y, training.weights)
        return self._sample

    def _with_sampler_problems(self, verdict: Verdict) -> Verdict:
        return verdict.with_findings(*checks.sampler_findings(self.diagnostics().problems))

    def _saved_verdict(self) -> dict[str, Any] | None:
        return None if self._verdict is None else self._verdict.to_dict()

    def _restore_verdict(self, saved: dict[str, Any] | None) -> None:
        self._verdict = None if saved is None else Verdict.from_dict(saved)

    def __getstate__(self) -> dict[str, Any]:
        state: Any = super().__getstate__()
        return {name: value for name, value in state.items() if name != "_sample"}

    def _summary_html(self) -> str:
        fit = self.fit_
        inputs = sum(not column.is_passed for column in fit.design.encoder.columns)
        lines = [
            f"{self!r} of {fit.design.target.name}, from {inputs} columns and {fit.training_rows:,} rows.",
            fit.design.target.summary,
        ]
        verdict = (
            self.verdict()._repr_html_() if self._verdict else "<p>Check it with <code>verdict()</code>.</p>"
        )
        return "".join(f"<p>{html.escape(line)}</p>" for line in lines if line) + verdict

    @property
    def _repr_html_(self) -> Any:
        return self._summary_html if "fit_" in vars(self) else super()._repr_html_  # type: ignore[misc]

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        # scikit-learn's own reads every property, which would build the ArviZ data.
        if "fit_" in vars(self):
            return {"text/plain": repr(self), "text/html": self._summary_html()}
        return super()._repr_mimebundle_(**options)  # type: ignore[misc]
