"""Reading the user's y and its censoring column into numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bnnstan.data import inputs
from bnnstan.engine.program import Program
from bnnstan.model.outcome import Outcome
from bnnstan.model.spec import Spec


@dataclass(frozen=True)
class Target:
    name: str
    values: np.ndarray
    censoring: np.ndarray | None = None
    is_given: bool = True

    def outcome(self, spec: Spec, program: Program, rows: np.ndarray, whole: Outcome | None) -> Outcome:
        if not self.is_given:
            return Outcome(self.name, 0.0, 1.0, spec.log_target, 1.0)
        return Outcome.fit(self.name, self.values[rows], spec.log_target, "y_raw" not in program.inputs)


def read_target(spec: Spec, table: pd.DataFrame, y: Any, weights: np.ndarray) -> Target:
    if y is None:
        return Target("y", np.ones(len(table)), is_given=False)
    name = "y" if getattr(y, "name", None) is None else str(y.name)
    values = inputs.as_vector(y, len(table), "y")
    inputs.require_usable_target(values[weights > 0], name, spec.log_target)
    return Target(name, values)
