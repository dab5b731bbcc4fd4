"""The kinds of value that an option can take: what is valid, and how a command line spells it."""

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from bnnstan.errors import InputError, require_choice


@dataclass(frozen=True)
class Kind:
    description: str = ""
    """Completes "... must be"."""
    accepts: Callable[[Any], bool] = lambda _: True
    parse: Callable[[str], Any] = str
    metavar: str | None = None
    choices: Sequence[str] | None = None
    repeats: bool = False
    """Whether each use of its flag adds an entry to a dictionary."""

    def require(self, name: str, value: Any) -> None:
        if self.choices:
            require_choice(name, value if isinstance(value, str) else repr(value), self.choices)
        elif not self.accepts(value):
            raise InputError(f"{name} must be {self.description}, not {value!r}.")


def is_count(value: Any) -> bool:
    return isinstance(value, Integral) and int(value) > 0


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not math.isnan(value)


def _are_widths(value: Any) -> bool:
    if isinstance(value, str):
        return value == "auto"
    return all(map(is_count, value if isinstance(value, Iterable) else [value]))


def _parse_widths(text: str) -> tuple[int, ...] | str:
    return text if text == "auto" else () if text == "none" else tuple(map(int, text.split(",")))


def _are_bounds(value: Any) -> bool:
    ends = list(value) if isinstance(value, Iterable) else []
    return (
        len(ends) == 2
        and all(end is None or _is_number(end) for end in ends)
        and (None in ends or ends[0] < ends[1])
    )


def _parse_bounds(text: str) -> tuple[float | None, ...]:
    return tuple(None if end.strip().lower() in ("", "none") else float(end) for end in text.split(","))


def _is_seed(value: Any) -> bool:
    return (
        int(value) >= 0
        if isinstance(value, Integral)
        else hasattr(value, "standard_normal") or hasattr(value, "spawn")
    )


def _is_column(value: Any) -> bool:
    return isinstance(value, str | Integral) and not isinstance(value, bool)


def one_of(choices: Sequence[str]) -> Kind:
    return Kind(choices=choices)


def pairs(metavar: str, mark: str, example: str) -> Kind:
    """A dictionary, whose flag takes one entry at a time."""

    def parse(text: str) -> tuple[str, str]:
        key, value = text.split(mark, 1)
        return key.strip(), value.strip()

    def accepts(value: Any) -> bool:
        return isinstance(value, Mapping) and all(map(_is_column, [*value, *value.values()]))

    return Kind(f"pairs such as {example}", accepts, parse, metavar, repeats=True)


COUNT = Kind("a whole number of 1 or more", is_count, int, "N")
AMOUNT = Kind("a positive number", lambda value: _is_number(value) and 0 < value < math.inf, float, "X")
SHARE = Kind("at least 0 and below 1", lambda value: _is_number(value) and 0 <= value < 1, float, "SHARE")
SWITCH = Kind("True or False", lambda value: not isinstance(value, Iterable) and value in (True, False))
WIDTHS = Kind("'auto' or the layers' widths, such as (20, 20)", _are_widths, _parse_widths, "W,W")
BOUNDS = Kind(
    "a lower and a higher limit, such as (0, 100) or (0, None)", _are_bounds, _parse_bounds, "LOW,HIGH"
)
COLUMN = Kind("a column's name or position", _is_column, metavar="COLUMN")
COLUMNS = Kind("column names, or positions in an array", metavar="A,B")
# A loaded model holds the program itself, which has a source.
PROGRAM = Kind(
    "a path", lambda value: isinstance(value, str | os.PathLike) or hasattr(value, "source"), Path, "FILE"
)
VALUES = Kind("a dictionary of names and values", lambda value: isinstance(value, Mapping), Path, "FILE")
THREADS = Kind(
    "a number of threads, or -1 for all cores",
    lambda value: isinstance(value, Integral) and value != 0,
    int,
    "N",
)
ADDRESS = Kind("an address", lambda value: isinstance(value, str), metavar="ADDRESS")
SEED = Kind("a seed of 0 or more", _is_seed, int, "SEED")
