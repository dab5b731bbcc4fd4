"""A compiled Stan program, loaded into this process."""

import ctypes
import math
import weakref
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from bnnstan.errors import StanError

Shapes = dict[str, tuple[int, ...]]

_POINTER, _INT = ctypes.c_void_p, ctypes.c_int
_REJECTED = 1
# bridge_gradient, with addresses as whole numbers: instances, count, threads, position, output.
RawGradient = ctypes.CFUNCTYPE(_INT, ctypes.c_size_t, _INT, _INT, ctypes.c_size_t, ctypes.c_size_t)
_SIGNATURES: dict[str, tuple[Any, list[Any]]] = {
    "text": (ctypes.c_char_p, []),
    "create": (_INT, [_INT, *[_POINTER] * 6]),
    "destroy": (None, [_POINTER]),
    "coordinates": (ctypes.c_char_p, [_POINTER]),
    "variables": (ctypes.c_char_p, [_POINTER, _INT]),
    "gradient": (_INT, [_POINTER, _INT, _INT, _POINTER, _POINTER]),
    "write": (_INT, [_POINTER, _POINTER, _POINTER, _INT, _INT, _INT, _INT, _POINTER]),
    "unconstrain": (_INT, [_POINTER, _POINTER, _INT, _INT, _POINTER]),
}


@cache
def open_library(path: Path) -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(str(path))
    except OSError as error:
        raise StanError(
            f"Cannot load the compiled program: {error}. Delete {path.parent} to rebuild."
        ) from None
    for name, (result, arguments) in _SIGNATURES.items():
        function = getattr(library, f"bridge_{name}")
        function.restype, function.argtypes = result, arguments
    return library


def _check(library: ctypes.CDLL, status: int) -> None:
    if status:
        raise StanError(f"The Stan program stopped: {library.bridge_text().decode(errors='replace')}")


def _c_array(kind: Any, values: Sequence[Any]) -> Any:
    return (kind * len(values))(*values)


class Instance:
    """The program bound to one set of data. Threads may share it."""

    def __init__(self, library: ctypes.CDLL, data: Mapping[str, Any], integers: frozenset[str]) -> None:
        arrays = [np.asarray(value, dtype=float, order="F") for value in data.values()]
        self.library = library
        self.handle = _POINTER()
        status = library.bridge_create(
            len(arrays),
            _c_array(ctypes.c_char_p, [name.encode() for name in data]),
            _c_array(_INT, [name in integers for name in data]),
            _c_array(_INT, [array.ndim for array in arrays]),
            _c_array(_INT, [length for array in arrays for length in array.shape]),
            _c_array(_POINTER, [array.ctypes.data for array in arrays]),
            ctypes.byref(self.handle),
        )
        _check(library, status)
        # A thread may still be inside the program when the interpreter exits.
        weakref.finalize(self, library.bridge_destroy, self.handle).atexit = False

    def coordinates(self) -> list[str]:
        """The parameter that each unconstrained coordinate belongs to."""
        return [
            name.partition(".")[0] for name in self.library.bridge_coordinates(self.handle).decode().split()
        ]

    def shapes(self, generated: bool = False) -> Shapes:
        lines = self.library.bridge_variables(self.handle, generated).decode().splitlines()
        return {name: tuple(map(int, shape)) for name, *shape in map(str.split, lines)}

    def write(
        self, positions: np.ndarray, names: Sequence[str], seeds: np.ndarray | None = None
    ) -> dict[str, np.ndarray]:
        """Named parameters or generated quantities, a row for each unconstrained position."""
        shapes = self.shapes(generated=True)
        spans = _spans(shapes)
        first = min(spans[name].start for name in names)
        length = max(spans[name].stop for name in names) - first
        positions = np.ascontiguousarray(positions, dtype=float)
        seeds = np.ascontiguousarray(np.zeros(len(positions)) if seeds is None else seeds, dtype=np.uint32)
        out = np.empty((len(positions), length))
        generated = not set(names) <= set(self.shapes())
        status = self.library.bridge_write(
            self.handle,
            positions.ctypes.data,
            seeds.ctypes.data,
            len(out),
            generated,
            first,
            length,
            out.ctypes.data,
        )
        _check(self.library, status)
        columns = {name: out[:, spans[name].start - first : spans[name].stop - first] for name in names}
        return {name: columns[name].reshape((len(out), *shapes[name]), order="F") for name in names}

    def unconstrain(self, values: np.ndarray) -> np.ndarray:
        """Positions for rows of parameter values, each in Stan's column-major order."""
        values = np.ascontiguousarray(values, dtype=float)
        expected = sum(map(math.prod, self.shapes().values()))
        if values.shape[1] != expected:
            raise StanError(f"The program has {expected} parameter values, but a draw has {values.shape[1]}.")
        out = np.empty((len(values), len(self.coordinates())))
        status = self.library.bridge_unconstrain(
            self.handle, values.ctypes.data, *values.shape, out.ctypes.data
        )
        _check(self.library, status)
        return out


def _spans(shapes: Shapes) -> dict[str, range]:
    spans, start = {}, 0
    for name, shape in shapes.items():
        spans[name] = range(start, start := start + math.prod(shape))
    return spans


class MeanGradient:
    """The mean log density and gradient of some instances. It has buffers, so one thread uses it."""

    def __init__(self, instances: Sequence[Instance], dimension: int, threads: int = 1) -> None:
        self._instances = instances
        self._library = instances[0].library
        self._handles = _c_array(_POINTER, [instance.handle for instance in instances])
        self._position, self._out = np.empty(dimension), np.empty(dimension + 1)
        self.rejection = ""
        self.count, self.threads = len(instances), threads
        self._arguments = (threads, self._position.ctypes.data, self._out.ctypes.data)

    @property
    def raw(self) -> tuple[Any, int]:
        """For compiled code: the bridge's function, and the address of the instances' handles."""
        return ctypes.cast(self._library.bridge_gradient, RawGradient), ctypes.addressof(self._handles)

    def check(self, status: int) -> None:
        _check(self._library, status)

    def __call__(self, position: np.ndarray, chosen: Sequence[int] | None = None) -> tuple[float, np.ndarray]:
        """Over all instances, or the `chosen` ones. Where Stan rejects the position, the density is zero."""
        handles = self._handles if chosen is None else _c_array(_POINTER, [self._handles[i] for i in chosen])
        self._position[:] = position
        status = self._library.bridge_gradient(handles, len(handles), *self._arguments)
        if status == _REJECTED:
            self.rejection = self._library.bridge_text().decode(errors="replace")
            return -math.inf, np.zeros_like(position)
        _check(self._library, status)
        return float(self._out[-1]), self._out[:-1].copy()
