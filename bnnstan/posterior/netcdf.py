"""netCDF files that hold a JSON description, a Stan program and arrays, under one checksum."""

import hashlib
import json
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from bnnstan.errors import InputError
from bnnstan.execution.results import plain
from bnnstan.files import PathLike

Arrays = dict[str, np.ndarray]
# By group. The root's name is "".
Groups = Mapping[str, Arrays]


def netcdf_bytes(data: Any, encoding: dict[str, Any] | None = None) -> bytes:
    """Of an xarray tree or data set. Built in memory, because HDF5 does not survive a full disk."""
    # Beside a Dask client, xarray asks the cluster for a lock, and fails on a file with no name.
    dask = sys.modules.get("dask")
    with dask.config.set(scheduler="synchronous") if dask else nullcontext():
        return bytes(data.to_netcdf(engine="h5netcdf", encoding=encoding))


def by_name(arrays: Arrays) -> list[np.ndarray]:
    return [arrays[name] for name in sorted(arrays)]


def _text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else value


def _arrays(group: h5py.Group) -> Arrays:
    """Its variables, and of its coordinates only `row`. xarray would take longer to import than to read."""
    return {
        name: item[()].astype(bool) if _text(item.attrs.get("dtype", "")) == "bool" else item[()]
        for name, item in group.items()
        if isinstance(item, h5py.Dataset) and (name == "row" or not item.is_scale)
    }


@dataclass(frozen=True)
class FileKind:
    what: str
    format: int
    format_attribute: str
    description_attribute: str
    guarded: Callable[[Groups], Iterable[np.ndarray]]
    """The arrays that the checksum covers, in order."""

    def _checksum(self, description: str, source: str, groups: Groups) -> str:
        digest = hashlib.sha256(f"{description}\0{source}".encode())
        for values in self.guarded(groups):
            digest.update(np.ascontiguousarray(values, dtype="<f8").tobytes())
        return digest.hexdigest()

    def attributes(self, facts: dict[str, Any], source: str, groups: Groups) -> dict[str, Any]:
        description = json.dumps(facts, default=plain)
        return {
            self.format_attribute: self.format,
            self.description_attribute: description,
            "stan_source": source,
            "sha256": self._checksum(description, source, groups),
        }

    def read(self, path: PathLike) -> tuple[dict[str, Any], str, Groups]:
        """The description, the Stan source and the arrays."""
        if not Path(path).is_file():
            raise InputError(f"There is no file {path}.")
        try:
            # Given a path, HDF5 would clash over locks with an ArviZ that still has the file open.
            with open(path, "rb") as stream, h5py.File(stream) as file:
                if (found := np.asarray(file.attrs[self.format_attribute]).item()) > self.format:
                    raise InputError(f"{path} has format {found}, from a newer bnnstan. Upgrade to read it.")
                description, source, checksum = (
                    _text(file.attrs[name]) for name in (self.description_attribute, "stan_source", "sha256")
                )
                groups = {name: _arrays(item) for name, item in file.items() if isinstance(item, h5py.Group)}
                groups[""] = _arrays(file)
            if self._checksum(description, source, groups) != checksum:
                raise ValueError("its checksum does not match")
            return json.loads(description), source, groups
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"{path} is damaged, or is not {self.what} ({error}).") from error
