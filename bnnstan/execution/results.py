"""Finished results kept in a folder, so that a stopped run resumes."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bnnstan.execution.cluster import code_digest
from bnnstan.files import digest, write_whole


def plain(value: Any) -> Any:
    """For `json.dumps`, as its `default`."""
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if hasattr(value, "tolist"):
        return value.tolist()
    return dict(value) if hasattr(value, "keys") else list(value)


def result_key(*facts: Any) -> str:
    """Changes with the facts, and with bnnstan's code."""
    return digest(json.dumps(facts, default=plain), code_digest())


@dataclass(frozen=True)
class ResultStore:
    """A result is JSON, and may come with a saved model. With no folder, nothing is kept."""

    folder: Path | None

    def get(self, key: str, with_model: bool = False) -> tuple[Any, bytes] | None:
        if self.folder is None:
            return None
        try:
            result = json.loads((self.folder / f"{key}.json").read_bytes())
            return result, (self.folder / f"{key}.nc").read_bytes() if with_model else b""
        except (FileNotFoundError, ValueError):
            return None

    def put(self, key: str, result: Any, model: bytes = b"") -> None:
        if self.folder is not None:
            self.folder.mkdir(parents=True, exist_ok=True)
            if model:
                write_whole(self.folder / f"{key}.nc", model)
            write_whole(self.folder / f"{key}.json", json.dumps(result, default=plain).encode())

    def kept(self, facts: Any, compute: Callable[[], Any]) -> Any:
        """`compute()` as plain JSON values, or its result from an earlier run with these facts and code."""
        if found := self.get(key := result_key(facts)):
            return found[0]
        self.put(key, result := json.loads(json.dumps(compute(), default=plain)))
        return result
