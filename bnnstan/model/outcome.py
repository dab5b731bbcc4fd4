"""The target: which values it can take, and how a Stan program is given them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bnnstan.data.scaling import centre_and_spread
from bnnstan.errors import InputError
from bnnstan.limits import require_within
from bnnstan.model import support
from bnnstan.model.knots import continuous_knots, count_knots, level_knots, log_knots

Bounds = Sequence[float | None]


def _usual_value(y: np.ndarray) -> float:
    values, counts = np.unique(y, return_counts=True)
    if counts.max() >= 3:
        return float(values[counts.argmax()])
    return float(np.round(y.mean()) if support.is_whole(y) else y.mean())


@dataclass(frozen=True)
class Outcome:
    """A program's value v, which is continuous for the default program, stands for y = snap(decode(v))."""

    name: str
    centre: float
    spread: float
    is_log: bool
    """The program is given log y."""
    highest: float
    """A value that the program accepts, on its scale. For a log target, it is above those of training."""
    kind: str = "real"
    """"real", "positive", "count", "ordinal" or "class"."""
    lower: float | None = None
    upper: float | None = None
    levels: list[float] = field(default_factory=list)
    labels: list[Any] = field(default_factory=list)
    """The names of classes or of ordered levels. y is then a position among them."""
    knots: list[float] = field(default_factory=list)
    """Empty unless the program learns a link."""
    knot_shares: list[float] = field(default_factory=list)
    has_log_link: bool = False
    """The program is given y itself, and holds its link at the logarithm."""

    @classmethod
    def fit(
        cls,
        name: str,
        y: np.ndarray,
        program_inputs: Collection[str],
        kind: str = "auto",
        bounds: Bounds | None = None,
        is_log: bool = False,
        censoring: np.ndarray | None = None,
        labels: Sequence[Any] = (),
        levels: Sequence[float] = (),
    ) -> "Outcome":
        """`levels` are an ordinal's, for when `y` may not hold them all."""
        levels = list(map(float, range(len(labels)) if len(labels) else levels))
        if kind == "class":
            return cls(name, 0.0, 1.0, False, 0.0, kind, levels=levels, labels=list(labels))
        if "y_lower" in program_inputs:
            y = y if is_log else support.without_residue(y)
            exact = y if censoring is None or np.all(censoring) else y[censoring == 0]
            outcome = cls(name, 0.0, 1.0, False, 0.0, labels=list(labels), has_log_link=is_log)
            return outcome._with_support(y, exact, kind, bounds, levels)._checked(y)._with_knots(y)
        if bounds is not None or kind not in ("auto", "real", "count" if "y_raw" in program_inputs else ""):
            raise InputError("outcome and bounds need the likelihood 'adaptive'. The others fix their own.")
        values = np.log(y) if is_log else y
        centre, spread = (0.0, 1.0) if "y_raw" in program_inputs else centre_and_spread(values)
        # Saved files hold it, so it must be no single row's value.
        highest = float(np.floor(10 * (values.max() - centre) / spread) + 1) / 10
        if "y_raw" in program_inputs and not is_log:
            highest = _usual_value(y)
        outcome = cls(name, centre, spread, is_log, highest)
        return replace(outcome, kind=kind, lower=0.0)._checked(y) if kind == "count" else outcome

    def _with_support(
        self, y: np.ndarray, exact: np.ndarray, kind: str, bounds: Bounds | None, levels: list[float]
    ) -> "Outcome":
        if self.has_log_link:
            if kind not in ("auto", "positive") or tuple(bounds or (0, None)) != (0, None):
                raise InputError("A log target is positive, so it cannot have another outcome or bounds.")
            return replace(self, kind="positive", lower=0.0)
        # A heap of censored rows is the end of a study, and no cap.
        is_censored, is_auto = len(exact) < len(y), kind == "auto"
        if is_auto:
            kind = "ordinal" if levels else support.read_kind(y)
            if kind == "ordinal" and not levels and (is_censored or bounds is not None):
                kind = "count" if support.is_whole(y) else "positive" if y.min() >= 0 else "real"
        if kind == "ordinal":
            levels = levels or np.unique(y).tolist()
            require_within(len(levels), support.MOST_LEVELS, f"levels in the ordinal target {self.name!r}")
            return replace(self, kind=kind, lower=levels[0], upper=levels[-1], levels=levels)
        lower, upper = (None if kind == "real" else 0.0), None
        if bounds is not None:
            lower, upper = (None if each is None or np.isinf(each) else float(each) for each in bounds)
            if is_auto and kind == "positive" and (lower is None or lower < 0):
                kind = "real"
            if kind == "count" and not support.is_whole(np.array([lower or 0, upper or 0])):
                kind = "real"
            if lower is None and not is_auto and kind != "real":
                lower = 0.0
        elif is_auto:
            lower, upper = support.read_bounds(exact, kind)
            if is_censored:
                lower = lower if lower is None or lower <= y.min() else 0.0 if y.min() >= 0 else None
                upper = None
        return replace(self, kind=kind, lower=lower, upper=upper)

    def _checked(self, y: np.ndarray) -> "Outcome":
        if not (possible := self.is_possible(y)).all():
            raise InputError(
                f"The target {self.name!r} is to be {self._description}, but {np.sum(~possible)} "
                f"value(s) are not, such as {y[~possible][0]:g}."
            )
        return self

    def _with_knots(self, y: np.ndarray) -> "Outcome":
        if self.has_log_link:
            places, shares = log_knots(y)
        elif self.kind == "ordinal":
            places, shares = level_knots(y, np.array(self.levels))
        elif self.kind == "count":
            places, shares = count_knots(y)
        else:
            places, shares = continuous_knots(y, self.lower, self.upper)
        accepted = float(self.snap(places[len(places) // 2]))
        return replace(self, highest=accepted, knots=places.tolist(), knot_shares=shares.tolist())

    @property
    def is_discrete(self) -> bool:
        return self.kind in ("count", "ordinal", "class")

    @property
    def _limits(self) -> tuple[float, float]:
        return -np.inf if self.lower is None else self.lower, np.inf if self.upper is None else self.upper

    @property
    def _description(self) -> str:
        if self.kind == "class":
            return f"one of {len(self.labels)} classes"
        if self.kind == "ordinal":
            first, *_, last = self.labels or [f"{level:g}" for level in self.levels]
            return f"one of {len(self.levels)} ordered levels, from {first} to {last}"
        what, (low, high) = "a whole number" if self.kind == "count" else "a number", self._limits
        if self.upper is None:
            return f"{what} with no bounds" if self.lower is None else f"{what} of {low:.10g} or more"
        return (
            f"{what} of {high:.10g} or less"
            if self.lower is None
            else f"{what} from {low:.10g} to {high:.10g}"
        )

    @property
    def summary(self) -> str:
        return f"The target {self.name!r} is modelled as {self._description}."

    @property
    def constants(self) -> dict[str, Any]:
        if self.kind == "class":
            return {"C": len(self.labels)}
        if not self.knots:
            return {}
        low, high = self._limits
        # Distances from a count's lowest value start at 1/2, and an ordinal's levels are not amounts.
        edges = {"count": [low - 0.5, np.inf], "ordinal": [-np.inf, np.inf]}.get(self.kind, [low, high])
        return {
            "J": len(self.knots),
            "knot": self.knots,
            "knot_share": self.knot_shares,
            "support": np.clip(edges, -1e300, 1e300).tolist(),
            "log_link": int(self.has_log_link),
        }

    def rows(self, y: np.ndarray, censoring: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """Stan's per-row data, for `y` on the program's scale."""
        lower, upper = self.cell(y, censoring) if self.knots else (y, y)
        censored = np.zeros(len(y)) if censoring is None else censoring
        return {"y": y, "y_raw": y, "y_lower": lower, "y_upper": upper, "censored": censored}

    def is_possible(self, y: np.ndarray) -> np.ndarray:
        return (self.snap(y) == self._tidied(y)) & (y > 0 if self.is_log or self.has_log_link else True)

    def _tidied(self, y: np.ndarray) -> np.ndarray:
        """A value that only rounding error keeps from being possible counts as the possible one."""
        nearest, margin = self.snap(y), support.RESIDUE * max(map(abs, self.knots), default=0)
        return np.where(np.isclose(y, nearest, rtol=support.RESIDUE, atol=margin), nearest, y)

    def snap(self, values: np.ndarray) -> np.ndarray:
        """The nearest possible y."""
        if self.levels:
            return np.array(self.levels)[np.searchsorted(self._cuts[1:-1], values)]
        return np.clip(np.ceil(values - 0.5) + 0.0 if self.kind == "count" else values, *self._limits)

    @property
    def _cuts(self) -> np.ndarray:
        levels = np.array(self.levels)
        return np.r_[-np.inf, (levels[1:] + levels[:-1]) / 2, np.inf]

    def cell(self, y: np.ndarray, censoring: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The ends of the values that snap to less than `y`, and of those that snap to `y` or less."""
        (low, high), y = self._limits, self._tidied(y)
        if self.levels:
            lower, upper = (self._cuts[np.searchsorted(self.levels, y, side)] for side in ("left", "right"))
        else:
            lower, upper = (np.ceil(y) - 0.5, np.floor(y) + 0.5) if self.kind == "count" else (y, y)
            lower = np.where(y <= low, -np.inf, np.where(y > high, np.inf, lower))
            upper = np.where(y >= high, np.inf, np.where(y < low, -np.inf, upper))
        if censoring is None:
            return lower, upper
        # Nothing lies above the highest value, so a row censored there is on it.
        above = np.where(upper == np.inf, lower, upper)
        lower = np.where(censoring > 0, above, np.where(censoring < 0, -np.inf, lower))
        return lower, np.where(censoring > 0, np.inf, upper)

    def encode(self, y: np.ndarray) -> np.ndarray:
        if self.is_log:
            y = np.log(y, out=np.full(y.shape, -np.inf), where=y > 0)
        return (y - self.centre) / self.spread

    def decode(self, values: np.ndarray) -> np.ndarray:
        y = self.centre + self.spread * values
        with np.errstate(over="ignore"):
            return np.exp(y) if self.is_log else y

    def log_slope(self, y: np.ndarray) -> np.ndarray:
        """What `encode` adds to a log density. It is minus infinity for an impossible value."""
        possible = self.is_possible(y)
        return np.where(possible, -np.log(self.spread * np.where(possible & self.is_log, y, 1)), -np.inf)
