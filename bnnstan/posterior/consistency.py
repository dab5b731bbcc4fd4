"""Checks that a program's generated quantities describe the same likelihood as its model block.

Stan makes the author write these separately, and a half-done edit would give wrong intervals in silence.
The rows that are looked at are chosen by their values, so their order does not matter.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NoReturn

import numpy as np
import pandas as pd

from bnnstan.engine.bridge import MeanGradient
from bnnstan.engine.model import Model, count, take
from bnnstan.errors import StanError
from bnnstan.model.outcome import Outcome
from bnnstan.posterior.latent import LatentMixture, read_shape

_ROWS, _PROBED_ROWS, _SIMULATIONS, _BINS = 20, 2, 40_000, 400
# Six standard errors of a share among the simulations.
_TOLERANCE = 0.015
_TARGET = ("y", "y_raw", "y_lower", "y_upper")
_UNCHANGED = Outcome("y", 0.0, 1.0, False, 0.0)
_REACH_BOTH = "An edit to the likelihood must reach both the model block and the generated quantities"


def _refuse(what: str, advice: str = _REACH_BOTH) -> NoReturn:
    raise StanError(f"The Stan program disagrees with itself: {what}. {advice} (docs/editing-stan.md).")


def check_consistency(model: Model, columns: Collection[str] = ()) -> None:
    """`columns` names the per-row data that the user added. One of them may mark censored rows."""
    rng = np.random.default_rng(0)
    ordered = _in_order_of_value(model)
    # A status column is at its lowest in one kind of row, and at its highest in the other.
    ends = [ordered[end(model.rows[name][ordered])] for name in columns for end in (np.argmin, np.argmax)]
    rows = take(model.rows, np.array(list(dict.fromkeys([*ends, *ordered[:_ROWS]]))))
    small = Model(model.program, rows | {"case_weight": rng.uniform(0.5, 1.5, count(rows))}, model.constants)
    positions = _usable_positions(small, rng)
    _check_model_block(small, positions)
    probed = range(min(count(rows), max(_PROBED_ROWS, len(set(ends)))))
    probes = [_Probe(small, row, positions[row % len(positions)]) for row in probed]
    faults = [probe.fault_in_log_lik() for probe in probes]
    if all(faults) or (any(faults) and not columns):
        _refuse(*next(filter(None, faults)))
    for probe in probes:
        probe.check_noise()
        probe.check_moments_and_cdf()
        probe.check_classes()


def _in_order_of_value(model: Model) -> np.ndarray:
    table = pd.DataFrame(np.column_stack([values for name, values in sorted(model.rows.items())]) + 0.0)
    keys = pd.util.hash_pandas_object(table, index=False).to_numpy()
    return np.argsort(keys)


def _usable_positions(model: Model, rng: np.random.Generator) -> np.ndarray:
    """Random ones, drawn in towards 0 if they overflow, as they can with inputs in their own units."""
    positions, gradient = rng.normal(0, 0.5, (4, model.dimension)), model.gradient()
    instance, reason, usable = model.bind(model.rows, want_y_rep=1), "its log density is not finite", []
    for shrunk in (positions / 8**turn for turn in range(8)):
        if all(np.isfinite(gradient(each)[0]) for each in shrunk):
            try:
                usable.append((np.abs(instance.write(shrunk, ["y_rep"])["y_rep"]).max(), shrunk))
            except StanError as error:
                reason = str(error)
    if not usable:
        raise StanError(f"The Stan program cannot be evaluated: {gradient.rejection or reason}")
    return next(shrunk for size, shrunk in usable if not size > 1000 * (1 + usable[-1][0]))


def _check_model_block(model: Model, positions: np.ndarray) -> None:
    with_data, without, no_rows = (
        np.array([gradient(position)[0] for position in positions])
        for instance in (model.bind(model.rows), model.bind(model.rows, likelihood_weight=0), model.empty)
        for gradient in [MeanGradient([instance], model.dimension)]
    )
    generated = model.bind(model.rows, want_log_lik=1).write(positions, ["log_lik"])["log_lik"]
    weight = model.data(model.rows)["likelihood_weight"]
    weighted = weight * generated @ model.rows["case_weight"]

    def differ(first: np.ndarray, second: np.ndarray) -> bool:
        # A term that is the same everywhere changes no posterior.
        return not np.ptp(first - second) <= 1e-6 * (1 + np.abs(with_data).min())

    if differ(without, no_rows):
        _refuse(
            "the model block still depends on the rows when likelihood_weight is 0",
            "Multiply the whole likelihood by likelihood_weight, and let no prior depend on N or on a row",
        )
    if differ(with_data - without, weighted):
        if not differ(with_data - without, weight * generated.sum(axis=1)):
            _refuse("the model block ignores case_weight", "Multiply each row's log likelihood by it")
        _refuse(
            "the model block's likelihood is not likelihood_weight times the sum of case_weight * log_lik"
        )


@dataclass(frozen=True)
class _Probe:
    """The program at one position, on copies of one row. Its random draws are the yardstick."""

    model: Model
    row: int
    position: np.ndarray

    def generate(
        self, want: str, names: Sequence[str], y: np.ndarray | None = None, copies: int = 1
    ) -> list[Any]:
        rows = take(self.model.rows, np.full(copies if y is None else len(y), self.row))
        if y is not None:
            rows |= {name: y for name in _TARGET if name in rows}
            rows |= {"censored": 0 * y} if "censored" in rows else {}
        values = self.model.bind(rows, **{want: 1}).write(self.position[None], names)
        return [values[name][0] for name in names]

    @cached_property
    def simulated(self) -> np.ndarray:
        return np.sort(self.generate("want_y_rep", ["y_rep"], copies=_SIMULATIONS)[0])

    @cached_property
    def is_whole(self) -> bool:
        return not np.any(self.simulated % 1)

    @cached_property
    def points(self) -> np.ndarray:
        return self.simulated[(np.linspace(0.005, 0.995, _BINS) * _SIMULATIONS).astype(int)]

    def share(self, values: np.ndarray, side: Literal["left", "right"] = "right") -> np.ndarray:
        return np.searchsorted(self.simulated, values, side) / _SIMULATIONS

    def is_cdf(self, cdf: np.ndarray) -> bool:
        return bool(np.abs(cdf - self.share(self.points)).max() < _TOLERANCE)

    def fault_in_log_lik(self) -> tuple[str, ...]:
        """What is wrong and what to do, or nothing."""
        if np.isnan(self.simulated).any():
            _refuse("y_rep is not a number", "Give it a random draw for each row when want_y_rep is 1")
        # Draws that are cut off at a limit may all lie on it.
        are_counts = self.is_whole and np.ptp(self.simulated) > 0
        if are_counts and not self.model.program.inputs & {"y_raw", "y_lower"}:
            _refuse(
                "y_rep holds whole numbers, but y is the standardised target",
                "Declare the data y_raw, which is the target as it is, and use that in the likelihood",
            )
        if are_counts and self.model.program.is_location_scale:
            _refuse(
                "y_rep holds whole numbers, which cannot be a location plus a scale times some noise",
                "Delete noise_cdf, noise_mean and noise_variance, and generate y_mean and y_variance instead",
            )
        edges = np.unique(self.points)
        # Between edges, the draws are either spread out or all on the upper one.
        shares, masses = np.diff(self.share(edges), prepend=0), self.share(edges) - self.share(edges, "left")
        widths = np.diff(edges, prepend=edges[0] - self.is_whole)
        is_mass = (masses > 2 / _BINS) | (self.is_whole & (widths == 1))
        middles = np.ceil(edges - widths / 2) if self.is_whole else edges - widths / 2
        values = np.where(is_mass, edges, middles)
        with np.errstate(over="ignore"):
            given = np.exp(self.generate("want_log_lik", ["log_lik"], values)[0])
        expected, found = np.where(is_mass, masses, shares), np.where(is_mass, given, given * widths)
        counted = ~self._are_censored(values, given) & (is_mass | (np.arange(len(edges)) > 0))
        # A density can leap within one bin, so none of those may count for much.
        found = np.where(is_mass, found, found.clip(0, 3 * expected))[counted]
        if np.abs(np.cumsum(found - expected[counted])).max(initial=0) < _TOLERANCE:
            return ()
        return (
            "y_rep is not drawn from the density that log_lik gives",
            "Both must have the same family and parameters, and log_lik must keep its constant terms: "
            "use _lpdf or _lpmf, not _lupdf or _lupmf",
        )

    def _are_censored(self, values: np.ndarray, given: np.ndarray) -> np.ndarray:
        """From some limit on, a censored likelihood is the probability of a tail, and no density."""
        below, through = self.share(values, "left"), self.share(values)

        def run(chances: np.ndarray, tails: list[np.ndarray]) -> np.ndarray:
            tracks = [np.logical_and.accumulate(np.abs(chances - tail) < _TOLERANCE) for tail in tails]
            is_level = np.logical_and.accumulate(chances == chances[0])
            at_limit = abs(chances[0] - tails[0][is_level.sum() - 1]) < _TOLERANCE
            return np.any([*tracks, is_level & at_limit], axis=0)

        if np.isnan(given).any():
            return np.zeros(len(given), bool)
        return run(given, [through]) | run(given[::-1], [1 - below[::-1], 1 - through[::-1]])[::-1]

    def check_noise(self) -> None:
        if (shape := read_shape(self.model, self.position[None], _UNCHANGED)) is None:
            return
        names = shape.outputs
        mixture = LatentMixture.of([each[None] for each in self.generate("want_location", names)], shape)
        # Draws may be cut off at a limit, where the noise itself goes on.
        is_spread = self.share(self.points) - self.share(self.points, "left") < 2 / _BINS
        cdf = mixture.cdf(self.points, np.zeros(_BINS, int))
        if not self.is_cdf(np.where(is_spread, cdf, self.share(self.points))):
            table = "noise_cdf" if shape.noise.mean is not None else "part_cdf"
            _refuse(f"{', '.join(names)} and {table} do not give the distribution of log_lik and y_rep")
        if shape.noise.mean is not None and shape.noise.variance is not None:
            (mean, second), (_, far) = shape.noise.tabulated_moments(), shape.noise.tabulated_moments(25)
            gaps = (
                (mean - shape.noise.mean[0]) / second**0.5,
                (second - mean**2 - shape.noise.variance[0]) / second,
            )
            # Tails too heavy for the table leave the moments unchecked.
            if far < 1e-3 * second and not np.abs(gaps).max() < 0.03:
                _refuse("noise_mean or noise_variance is not that of noise_cdf")

    def check_moments_and_cdf(self) -> None:
        outputs = self.model.program.outputs
        if "y_cdf" in outputs and not self.is_cdf(self.generate("want_cdf", ["y_cdf"], self.points)[0]):
            _refuse("y_cdf is not the CDF of log_lik and y_rep")
        if "y_mean" not in outputs:
            return
        if "y_variance" not in outputs:
            raise StanError("A Stan program that generates y_mean must generate y_variance too.")
        (mean,), (variance,) = self.generate("want_location", ["y_mean", "y_variance"])
        squares, root = (self.simulated - mean) ** 2, _SIMULATIONS**0.5
        if (
            not abs(self.simulated.mean() - mean)
            <= 8 * max(variance, self.simulated.var()) ** 0.5 / root + 1e-4 * self.is_whole
        ):
            _refuse("y_mean is not the mean of y_rep")
        # A sample with rare large values misses much of the variance.
        is_light = squares.max() < 0.01 * squares.sum()
        if np.isnan(variance) or (
            is_light and abs(squares.mean() - variance) > 8 * squares.std() / root + 1e-3 * variance
        ):
            _refuse("y_variance is not the variance of y_rep")

    def check_classes(self) -> None:
        if "class_probability" in self.model.program.outputs:
            chances = self.generate("want_location", ["class_probability"])[0][0]
            if not np.abs(chances.cumsum() - self.share(np.arange(len(chances)))).max() < _TOLERANCE:
                _refuse("class_probability does not give the chances of y_rep, whose classes count from 0")
