"""A Stan program: its flat source, and what it declares of the contract with Python."""

import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bnnstan.engine.bridge import Instance, open_library
from bnnstan.engine.build import EXECUTABLE, LIBRARY, build
from bnnstan.engine.stanc import describe, flatten, memory_layouts
from bnnstan.errors import InputError, StanError, StanWarning
from bnnstan.files import STAN_FOLDER, PathLike

# Each entry lists alternatives, of which a program declares one.
_REQUIRED_DATA = (
    "contract_v1",
    "N",
    "X or X_raw",
    "y or y_raw",
    "case_weight",
    "likelihood_weight",
    "want_location",
    "want_log_lik",
    "want_y_rep",
)
_REQUIRED_OUTPUTS = ("log_lik", "y_rep")
_LOCATION_SCALE_OUTPUTS = ("location", "scale", "noise_mean", "noise_variance", "noise_cdf")


class Declaration(NamedTuple):
    type: str
    """int, real or complex."""
    rank: int
    """0 for a scalar, 1 for a vector, 2 for a matrix, and one more for each dimension of an array."""


@dataclass(frozen=True)
class Program:
    source: str = field(repr=False)
    declarations: Mapping[str, Declaration] = field(repr=False, compare=False)
    """Of each input."""
    parameters: tuple[str, ...] = field(repr=False, compare=False)
    outputs: frozenset[str] = field(repr=False, compare=False)
    name: str = field(default="", compare=False)
    optimise: bool = True

    @cached_property
    def inputs(self) -> frozenset[str]:
        return frozenset(self.declarations)

    @cached_property
    def integers(self) -> frozenset[str]:
        return frozenset(name for name, declared in self.declarations.items() if declared.type == "int")

    @property
    def is_location_scale(self) -> bool:
        return "noise_cdf" in self.outputs

    @property
    def is_bundled(self) -> bool:
        """Whether the source is one that this release ships."""
        return any(self.source == flatten(path) for path in sorted(STAN_FOLDER.glob("*.stan")))

    def compile(self, executable: bool = False) -> Path:
        return build(self.source, executable, self.optimise)

    def executable(self) -> Path:
        return self.compile(executable=True) / EXECUTABLE

    def select(self, data: Mapping[str, Any]) -> dict[str, Any]:
        """The part of `data` that the program declares."""
        if unknown := self.inputs - set(data):
            raise StanError(
                f"The Stan program declares data that bnnstan does not supply: {', '.join(sorted(unknown))}. "
                "Pass the values with stan_data (--stan-data)."
            )
        selected = {name: value for name, value in data.items() if name in self.inputs}
        for name in self.integers:
            if np.any(np.mod(selected[name], 1)):
                raise InputError(f"The Stan program declares {name} as int, but it holds fractions.")
            selected[name] = np.asarray(selected[name], dtype=int).tolist()
        return selected

    def bind(self, data: Mapping[str, Any]) -> Instance:
        return Instance(_library(self), self.select(data), self.integers)


@cache
def _library(program: Program) -> Any:
    return open_library(program.compile() / LIBRARY)


def read_program(path: PathLike) -> Program:
    """The program in a file. Includes are looked up beside it, then among the bundled ones."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"There is no Stan file {path}.")
    source = flatten(path)
    program = parse_program(source)
    if path.parent != STAN_FOLDER and (slow := slow_matrices(source)):
        warnings.warn(
            f"{path.name} has lost Stan's fast memory layout (SoA), so gradients will be much slower. "
            f"Stan reports: {slow[0]}. See docs/editing-stan.md.",
            StanWarning,
            stacklevel=2,
        )
    return replace(program, name=path.name)


@cache
def parse_program(source: str) -> Program:
    """The program with this flat source, checked against the contract."""
    if "#include" in re.sub(r'//[^\n]*|/\*.*?\*/|"[^"\n]*"', "", source, flags=re.S):
        raise StanError("A flat Stan program cannot include other files.")
    info = describe(source)
    inputs, outputs = info["inputs"], info["generated quantities"]
    required_outputs = _REQUIRED_OUTPUTS + (_LOCATION_SCALE_OUTPUTS if "noise_cdf" in outputs else ())
    required_data = _REQUIRED_DATA + (("G", "grid") if outputs.keys() & {"noise_cdf", "part_cdf"} else ())
    missing = [
        f"data {names}" for names in required_data if not any(n in inputs for n in names.split(" or "))
    ]
    missing += [f"generated quantity {name}" for name in required_outputs if name not in outputs]
    if missing:
        raise StanError(
            f"The Stan program breaks the contract (docs/stan-contract.md). It lacks: {'; '.join(missing)}."
        )
    declarations = {name: Declaration(about["type"], about["dimensions"]) for name, about in inputs.items()}
    return Program(source, declarations, tuple(info["parameters"]), frozenset(outputs))


@cache
def slow_matrices(source: str) -> list[str]:
    """stanc's reasons for keeping matrices as arrays of structs. Empty if all have the fast layout."""
    report = memory_layouts(source)
    names = re.findall(r"^(?:array\[)?matrix\[.* (\w+): AoS$", report, re.M)
    causes = re.findall(r"SoA warning: (Function .*)", report)
    return [*causes, *(f"{name} is AoS" for name in names)] if names else []
