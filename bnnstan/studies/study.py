"""What a study file declares."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sklearn.model_selection import train_test_split

from bnnstan import BNNRegressor, data
from bnnstan.errors import InputError, require_choice
from bnnstan.files import STUDY_FOLDER


@dataclass(frozen=True)
class Study:
    name: str
    title: str
    credit: str
    uci_id: int
    test_share: float
    methods: list[str]
    model: dict[str, Any] = field(default_factory=dict)
    """Options of BNNRegressor."""

    def split(self, seed: int) -> list[Any]:
        """Training inputs, test inputs, training target, test target."""
        return train_test_split(*data.load_uci(self.uci_id), test_size=self.test_share, random_state=seed)

    def regressor(self, method: str, seed: int) -> BNNRegressor:
        return BNNRegressor(method=method, random_state=seed, **self.model)


def read_study(name_or_path: str) -> Study:
    path = Path(name_or_path)
    if path.suffix != ".toml":
        require_choice("study", name_or_path, sorted(each.stem for each in STUDY_FOLDER.glob("*.toml")))
        path = STUDY_FOLDER / f"{name_or_path}.toml"
    try:
        study = Study(name=path.stem, **tomllib.loads(path.read_text(encoding="utf-8-sig")))
        study.regressor("nuts", 0)
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} is not a valid study file: {error}") from None
    return study
