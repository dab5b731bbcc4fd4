"""What a study file declares. docs/studies.md describes the keys."""

import math
import tomllib
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.model_selection import train_test_split

from bnnstan import data
from bnnstan.data.names import find_column
from bnnstan.data.simulations import SIMULATIONS, simulate
from bnnstan.data.tables import read_cells
from bnnstan.errors import InputError, require_choice
from bnnstan.estimators.regressor import BNNRegressor
from bnnstan.files import STUDY_FOLDER, find_stan_file
from bnnstan.model.choices import METHODS
from bnnstan.model.kinds import AMOUNT, is_count
from bnnstan.studies.runner import Job
from bnnstan.studies.split import Split


@dataclass(frozen=True)
class Sweep:
    """Some of a study's fits again, as one thing varies."""

    vary: str
    """An option of BNNRegressor, or "rows"."""
    values: list[Any]
    methods: list[str]
    replications: int = 1

    def __post_init__(self) -> None:
        if not all(map(is_count, [self.replications, *(self.values if self.vary == "rows" else [])])):
            raise InputError("A sweep's rows and replications must be whole numbers of 1 or more.")


@dataclass(frozen=True)
class Study:
    path: Path
    title: str
    methods: list[str]
    """Names of methods, or of `fits`."""
    credit: str = ""
    uci_id: int | None = None
    file: str | None = None
    target: str | None = None
    drop: list[str] = field(default_factory=list)
    test_share: float = 0.2
    simulation: str | None = None
    rows: int = 1000
    replications: int = 1
    model: dict[str, Any] = field(default_factory=dict)
    """Options of BNNRegressor."""
    fits: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Further options for the fit of each name."""
    published: dict[str, dict[str, float]] = field(default_factory=dict)
    """A paper's scores for the fit of each name, to print beside ours."""
    sweeps: dict[str, Sweep] = field(default_factory=dict)
    effort: float = 1.0
    """Multiplies each fit's effort, and any warm-up and draws that the file sets."""

    def __post_init__(self) -> None:
        if sum(source is not None for source in (self.uci_id, self.file, self.simulation)) != 1:
            raise InputError("Give exactly one of file, uci_id and simulation.")
        if self.file and not self.target:
            raise InputError("A file needs a target.")
        if self.simulation:
            require_choice("simulation", self.simulation, SIMULATIONS)
        AMOUNT.require("effort", self.effort)
        if not 0 < self.test_share < 1:
            raise InputError(f"test_share must be between 0 and 1, not {self.test_share}.")
        for name, number in (("replications", self.replications), ("rows", self.rows)):
            if not is_count(number):
                raise InputError(f"{name} must be 1 or more, not {number}.")
        if not self.methods or isinstance(self.methods, str):
            raise InputError('methods must be a list, such as ["mclmc", "vi"].')
        for name in self.fits:
            if not name.replace("-", "_").isidentifier():
                raise InputError(
                    f"A fit's name becomes a file name, so {name!r} may hold only letters, digits, - and _."
                )
        if not self.simulation and any(sweep.vary == "rows" for sweep in self.sweeps.values()):
            raise InputError("Only a simulation can vary its rows.")

    @property
    def name(self) -> str:
        return self.path.stem

    @cached_property
    def _table(self) -> tuple[pd.DataFrame, pd.Series]:
        if self.uci_id is not None:
            X, y = data.load_uci(self.uci_id, self.target)
            return X.drop(columns=[find_column(X, name) for name in self.drop]), y
        table, target, _ = self._read_file
        return table.drop(columns=target), table[target]

    @cached_property
    def _read_file(self) -> tuple[pd.DataFrame, Hashable, dict[str, Any]]:
        """The table, its target's name, and the schema that it was read by."""
        source = read_cells(self.path.parent / str(self.file))
        target = find_column(source.table, self.target)
        table, schema = source.for_training(
            target,
            self.drop,
            categorical=self.model.get("categorical", []),
            schema=self.model.get("schema"),
            missing=self.model.get("missing"),
        )
        return table, target, schema

    def split(self, seed: int, rows: int | None = None) -> Split:
        if self.simulation:
            X, y, _ = simulate(self.simulation, rows or self.rows, seed)
            X_test, y_test, truth = simulate(self.simulation, None, seed)
            return Split(X, y, X_test, y_test, truth=truth)
        if (count := len(self._table[1])) - math.ceil(self.test_share * count) < 2:
            raise InputError(f"A test_share of {self.test_share} leaves too few of {count} rows to train on.")
        X, X_test, y, y_test = train_test_split(*self._table, test_size=self.test_share, random_state=seed)
        return Split(X, y, X_test, y_test)

    def regressor(self, name: str, seed: int, **changes: Any) -> BNNRegressor:
        require_choice("method", name, dict.fromkeys([*METHODS, *self.fits]))
        options = {"method": name, "random_state": seed, **self.model, **self.fits.get(name, {}), **changes}
        if self.file:
            options["schema"] = self._read_file[2]
        program = options.pop("stan_file", "")
        model = BNNRegressor(
            **options, stan_file=find_stan_file(program, self.path.parent) if program else None
        )
        model.to_spec()
        for length in ("warmup", "draws"):
            if length in options:
                model.set_params(
                    **{length: max(min(10, options[length]), round(options[length] * self.effort))}
                )
        return model.set_params(effort=model.effort * self.effort)

    def jobs(self, first_seed: int, out: Path) -> list[Job]:
        """Replication by replication, so that a stopped run has every method on some."""
        jobs = [
            Job(
                {"method": name, "seed": seed},
                self.regressor(name, seed),
                partial(self.split, seed),
                diagnoses=True,
                saves_to=out / f"{name}.nc" if seed == first_seed else None,
            )
            for seed in range(first_seed, first_seed + self.replications)
            for name in self.methods
        ]
        return jobs + [
            Job(
                {"method": name, "seed": seed, "sweep": title, "value": str(value)},
                self.regressor(name, seed, **({} if sweep.vary == "rows" else {sweep.vary: value})),
                partial(self.split, seed, value if sweep.vary == "rows" else None),
                diagnoses=True,
            )
            for title, sweep in self.sweeps.items()
            for seed in range(first_seed, first_seed + min(sweep.replications, self.replications))
            for value in sweep.values
            for name in sweep.methods
        ]

    def with_methods(self, methods: list[str]) -> "Study":
        sweeps = {
            title: replace(sweep, methods=[name for name in sweep.methods if name in methods])
            for title, sweep in self.sweeps.items()
        }
        return replace(self, methods=methods, sweeps=sweeps)


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return base | {
        name: _merged(base.get(name, {}), value) if isinstance(value, dict) else value
        for name, value in changes.items()
    }


def bundled_studies() -> list[str]:
    return sorted(each.stem for each in STUDY_FOLDER.glob("*.toml"))


def read_study(name_or_path: str, is_paper: bool = False) -> Study:
    """With `is_paper`, the file's [paper] table overrides the rest."""
    path = Path(name_or_path)
    if path.suffix != ".toml":
        require_choice("study", name_or_path, [*bundled_studies(), "all"])
        path = STUDY_FOLDER / f"{name_or_path}.toml"
    if not path.is_file():
        raise InputError(f"There is no study file {path}.")
    try:
        declared = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        paper = declared.pop("paper", None)
        if is_paper and paper is None:
            raise InputError("--paper needs a [paper] table.")
        declared = _merged(declared, paper if is_paper else {})
        sweeps = {title: Sweep(**sweep) for title, sweep in declared.pop("sweeps", {}).items()}
        study = Study(path, sweeps=sweeps, **declared)
        study.jobs(0, Path())
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is not a valid study file: {error}") from None
    return study
