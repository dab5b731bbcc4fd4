"""Loops that numba compiles, once they have been used enough to repay loading it.

Until then Python runs the same code, with the same result to the bit. A few rows are thus predicted at once.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from bnnstan.execution.loops import compile_loop

Function = TypeVar("Function", bound=Callable[..., Any])

# About half of what it takes to import numba and read its cache.
_PATIENCE_SECONDS = 0.25
_helpers: list[Callable[..., Any]] = []
_seconds_spent = 0.0


def inlined(function: Function) -> Function:
    """Marks a function that kernels call."""
    _helpers.append(function)
    return function


@functools.cache
def _compile(function: Callable[..., Any]) -> Callable[..., Any]:

    for helper in _helpers:
        _register(helper)
    return compile_loop(function)


@functools.cache
def _register(helper: Callable[..., Any]) -> None:
    from numba.extending import register_jitable

    register_jitable(forceinline=True, error_model="numpy", _nrt=False)(helper)


def kernel(seconds_per_cell: float) -> Callable[[Function], Function]:
    """`seconds_per_cell` is roughly Python's time for each entry of the first argument."""

    def decorate(function: Any) -> Any:
        @functools.wraps(function)
        def run(*arguments: Any) -> Any:
            global _seconds_spent
            _seconds_spent += seconds_per_cell * arguments[0].size
            if _seconds_spent > _PATIENCE_SECONDS:
                return _compile(function)(*arguments)
            with np.errstate(all="ignore"):
                return function(*arguments)

        return run

    return decorate
