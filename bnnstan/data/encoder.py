"""From a table to the matrices that a Stan program takes."""

import itertools
import warnings
from collections.abc import Collection, Hashable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bnnstan.data.cells import refuse_cell
from bnnstan.data.columns import Column, describe
from bnnstan.data.inference import Hints, infer, is_identifier
from bnnstan.data.names import find_column, listing
from bnnstan.data.novelty import Novelty, fit_novelty
from bnnstan.data.scaling import blurred_summaries, centre_and_spread, smoothed_quantiles, soften_extremes
from bnnstan.data.schema import GIVEN, Reading, as_frame
from bnnstan.errors import DataWarning, InputError
from bnnstan.limits import CELLS, FEATURES, INDICATORS, require_within

# Training values that take turns in a cell that cannot be encoded.
_STAND_INS = 20
# A category with more levels goes to the program as an index, if the program takes one.
_INDICATED_LEVELS = 64


@dataclass(frozen=True)
class Encoder:
    columns: list[Column]
    centres: list[float]
    spreads: list[float]
    stand_ins: list[list[float]]
    """For each column, codes spread over its training values."""
    softens_extremes: bool
    linear: list[str] = field(default_factory=list)
    """The columns of the linear term."""
    shared: list[str] = field(default_factory=list)
    """Those of them that the network gets too."""
    unused: list[Reading] = field(default_factory=list)
    """The table's columns that were left out."""
    others: list[Reading] = field(default_factory=list)
    """The training file's columns that are not in the table, such as the target."""
    novelty: Novelty = field(default_factory=Novelty)

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Encoder":
        readings = {key: [Reading(**each) for each in saved.get(key, [])] for key in ("unused", "others")}
        columns, novelty = list(map(Column.from_dict, saved["columns"])), Novelty(**saved.get("novelty", {}))
        return cls(**{**saved, **readings, "columns": columns, "novelty": novelty})

    @property
    def schema(self) -> pd.DataFrame:
        """Each column's kind, the reason for it, and how its cells are read."""
        readings = [*(column.reading for column in self.columns), *self.unused, *self.others]
        return as_frame(readings, {column.name: column.levels for column in self.columns})

    @property
    def feature_names(self) -> list[str]:
        return [name for column in self.columns for name in column.feature_names]

    @property
    def passed(self) -> list[str]:
        """The columns that are no input. They travel in the codes, and give no features."""
        return [column.name for column in self.columns if column.is_passed]

    def _features_of(self, names: list[str]) -> np.ndarray:
        return np.array([each.name in names for each in self.columns for _ in each.feature_names], bool)

    @cached_property
    def is_linear(self) -> np.ndarray:
        return self._features_of(self.linear)

    @cached_property
    def is_shared(self) -> np.ndarray:
        return self._features_of(self.shared)

    @cached_property
    def is_network(self) -> np.ndarray:
        return ~self.is_linear | self.is_shared

    @property
    def linear_terms(self) -> pd.DataFrame:
        """A row for each coefficient that a user reads: its weights on the standardised linear features."""
        from scipy.linalg import block_diag

        columns = [column for column in self.columns if column.name in self.linear]
        names = [name for column in columns for name in column.term_names]
        weights = (
            block_diag(*(column.contrasts for column in columns)) / np.array(self.spreads)[self.is_linear]
        )
        return pd.DataFrame(weights, pd.Index(names, name="term"))

    def with_linear(self, table: pd.DataFrame, linear: list[Hashable], shared: list[Hashable]) -> "Encoder":
        names, both = ([str(find_column(table, name)) for name in each] for each in (linear, shared))
        if lost := [name for name in names if name not in (column.name for column in self.columns)]:
            why = next((each.why for each in self.unused if each.name == lost[0]), "it is no input")
            raise InputError(f"The linear column {lost[0]!r} was left out: {why}.")
        if stray := [name for name in both if name not in names]:
            raise InputError(f"keep_in_network names {listing(stray)}, which is not a linear column.")
        return replace(self, linear=names, shared=both)

    def read(self, table: pd.DataFrame) -> np.ndarray:
        """Codes: a row for each of the table's, a column for each of ours."""
        codes = []
        for column in self.columns:
            own = table[find_column(table, column.name)]
            codes.append(column.read(own))
            if column.is_passed and (bad := np.isnan(codes[-1]) | column.is_unknown(codes[-1])).any():
                refuse_cell(own, bad, "is missing or unseen in training, and the program needs its value.")
        return np.column_stack(codes)

    def decode(self, codes: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(
            {column.name: column.decode(own) for column, own in zip(self.columns, codes.T, strict=True)}
        )

    def unknown(self, codes: np.ndarray) -> np.ndarray:
        return np.column_stack(
            [column.is_unknown(own) for column, own in zip(self.columns, codes.T, strict=True)]
        )

    def warn_of_unknown(self, codes: np.ndarray) -> None:
        counts = self.unknown(codes).sum(axis=0)
        for column, count in zip(self.columns, counts, strict=True):
            if count:
                problem = "a gap or a category" if column.kind == "category" else "a gap"
                warnings.warn(
                    f"Column {column.name!r} has {problem} unseen in training in {count} row(s). "
                    "Their predictions average over the column's training values, and so are less certain.",
                    DataWarning,
                    stacklevel=3,
                )

    def outside(self, codes: np.ndarray) -> np.ndarray:
        """Rows with a value that training did not span, or a combination of values unlike any there."""
        lowest, highest = np.array([(column.lowest, column.highest) for column in self.columns]).T
        beyond = (codes < lowest) | (codes > highest) | self.unknown(codes)
        return beyond[:, [not column.is_passed for column in self.columns]].any(axis=1) | self.novelty.flags(
            codes
        )

    def completions(self, codes: np.ndarray) -> list[np.ndarray]:
        """The codes themselves or, if some are unknown, several ways to fill those in."""
        unknown = self.unknown(codes)
        if not unknown.any():
            return [codes]
        return [np.where(unknown, stand_in, codes) for stand_in in np.transpose(self.stand_ins)]

    def _encode(self, codes: np.ndarray, wanted: np.ndarray, standardise: bool) -> np.ndarray:
        features = [
            each
            for column, own in zip(self.columns, codes.T, strict=True)
            for each in (column.features(own) if wanted.any() else ())
        ]
        raw = (
            np.array(list(itertools.compress(features, wanted)), dtype=float)
            .reshape(wanted.sum(), len(codes))
            .T
        )
        return (raw - np.array(self.centres)[wanted]) / np.array(self.spreads)[wanted] if standardise else raw

    def raw_features(self, codes: np.ndarray) -> np.ndarray:
        return self._encode(codes, self.is_network, standardise=False)

    def features(self, codes: np.ndarray) -> np.ndarray:
        standardised = self._encode(codes, self.is_network, standardise=True)
        return soften_extremes(standardised) if self.softens_extremes else standardised

    def linear_features(self, codes: np.ndarray) -> np.ndarray:
        return self._encode(codes, self.is_linear, standardise=True)

    def scaled_to(self, codes: np.ndarray) -> "Encoder":
        """With its summaries taken from these training rows."""
        scales, stand_ins = [], []
        # Each column gets its own order, so that two unknown cells of a row do not move together.
        rng = np.random.default_rng(0)
        for column, own in zip(self.columns, codes.T, strict=True):
            for feature in column.features(own):
                # A rare category would get a huge value if its indicator were standardised.
                scales.append(
                    (float(feature.mean()), 0.5) if feature.dtype == bool else centre_and_spread(feature)
                )
            stand_ins.append(rng.permutation(_stand_ins(column, own[~np.isnan(own)])).tolist())
        centres, spreads = [centre for centre, _ in scales], [spread for _, spread in scales]
        novelty = fit_novelty(self.columns, codes)
        return replace(self, centres=centres, spreads=spreads, stand_ins=stand_ins, novelty=novelty)


def _stand_ins(column: Column, known: np.ndarray) -> np.ndarray:
    if column.kind == "category":
        return np.quantile(known, (np.arange(_STAND_INS) + 0.5) / _STAND_INS, method="nearest")
    if not column.is_passed:
        return np.array(blurred_summaries(known, _STAND_INS)[3]).clip(column.lowest, column.highest)
    # The program may need these to be whole, or positive.
    means = smoothed_quantiles(np.sort(known), _STAND_INS)
    return np.array([float(f"{mean:.2g}") for mean in means]) if np.any(known % 1) else means.round()


def choose_columns(
    table: pd.DataFrame,
    hints: Hints,
    takes_indices: bool = False,
    linear: Collection[Hashable] = (),
    whole: Encoder | None = None,
) -> tuple[Encoder, np.ndarray, list[str]]:
    """An encoder that is not yet scaled, the table's codes, and what the user should know of the choices.

    If the rows are a fold, the `whole` table's encoder says what each column is.
    """
    require_within(table.shape[1], FEATURES, "input columns")
    passed, linear = ({find_column(table, name) for name in names} for names in (hints.passed, linear))
    levels = {}
    if whole is not None:
        known = [*(column.reading for column in whole.columns), *whole.unused]
        hints = replace(hints, schema={each.name: asdict(each) for each in known}, categorical=())
        levels = {column.name: column.levels for column in whole.columns}
    found = infer(table, replace(hints, passed=passed))
    columns, unused = {}, []
    for label, reading in found.readings.items():
        column = describe(reading, found.values[label], label in passed, levels.get(reading.name))
        if isinstance(column, Column) and not column.is_passed:
            column = _indexed_or_indicated(column, len(table), takes_indices and label not in linear)
        if isinstance(column, Column):
            columns[label] = column
        elif label in passed:
            raise InputError(f"Column {reading.name!r} cannot be passed to the program: {column}.")
        else:
            unused.append(Reading(reading.name, "ignore", column))
    notes = [f"Column {each.name!r} was left out: {each.why}." for each in unused if each.why != GIVEN]
    if all(column.is_passed for column in columns.values()):
        raise InputError(" ".join(["No input column can be used.", *notes[:10]]))
    encoder = Encoder(list(columns.values()), [], [], [], False, unused=unused, others=found.others)
    features = len(encoder.feature_names)
    require_within(features, FEATURES, "input features once categories and dates are encoded")
    require_within(features * len(table), CELLS, "cells (rows times encoded features)")
    if gaps := [column.name for column in encoder.columns if column.has_gaps and column.feature_names]:
        notes.append(
            f"Missing inputs in {listing(gaps)} were imputed (numbers by their median), "
            "each with an indicator."
        )
    converted = pd.DataFrame({label: found.values[label].array for label in columns}).set_axis(table.index)
    return encoder, encoder.read(converted), [*found.notes, *notes]


def _indexed_or_indicated(column: Column, rows: int, can_index: bool) -> Column | str:
    count = len(column.levels)
    if count > _INDICATED_LEVELS and can_index:
        return replace(column, is_indexed=True, highest=column.level_count - 1)
    if (
        count > INDICATORS
        and column.reading.why != GIVEN
        and (count > rows / 2 or is_identifier(column.reading))
    ):
        return f"it has {count:,} levels, and this model takes at most {INDICATORS}"
    require_within(count, INDICATORS, f"categories in column {column.name!r}", "Merge rare ones, or drop it.")
    return column
