"""Compiling tight loops with numba."""

from collections.abc import Callable
from typing import Any

from bnnstan.files import cache_folder


def compile_loop(function: Callable[..., Any], **options: Any) -> Any:
    """The machine code is kept in bnnstan's cache, since numba's own places may all be read-only."""
    import numba

    config: Any = numba.config
    previous = config.CACHE_DIR
    # It is read only now, so the user's own functions are not affected.
    config.CACHE_DIR = previous or str(cache_folder() / "numba")
    try:
        return numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function)
    finally:
        config.CACHE_DIR = previous
