"""A Stan program, and how a table becomes its data."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from bnnstan.data.encoder import Encoder
from bnnstan.data.inputs import Observations
from bnnstan.engine.model import Model
from bnnstan.engine.program import Program, parse_program
from bnnstan.model.curves import Curve, curve_rows
from bnnstan.model.groups import Group, group_rows
from bnnstan.model.outcome import Outcome
from bnnstan.model.user_data import passed_rows


@dataclass(frozen=True)
class Design:
    """A Stan program, and how a table becomes its data."""

    program: Program
    constants: dict[str, Any]
    encoder: Encoder
    target: Outcome
    stan_columns: dict[str, str] = field(default_factory=dict)
    """From the name of per-row Stan data to the column that holds it."""
    curves: list[Curve] = field(default_factory=list)
    groups: list[Group] = field(default_factory=list)

    def describe(self) -> dict[str, Any]:
        """All but the program, for JSON."""
        return {
            "constants": self.constants,
            "encoder": asdict(self.encoder),
            "target": asdict(self.target),
            "stan_columns": self.stan_columns,
            "curves": list(map(asdict, self.curves)),
            "groups": list(map(asdict, self.groups)),
        }

    @classmethod
    def restore(cls, saved: dict[str, Any], source: str, name: str) -> "Design":
        program = replace(parse_program(source), name=name)
        return cls(
            program,
            saved["constants"],
            Encoder.from_dict(saved["encoder"]),
            Outcome(**saved["target"]),
            saved.get("stan_columns", {}),
            [Curve(**each) for each in saved.get("curves", ())],
            [Group(**each) for each in saved.get("groups", ())],
        )

    def rows(
        self,
        codes: np.ndarray,
        y: np.ndarray | None = None,
        weights: np.ndarray | None = None,
        censoring: np.ndarray | None = None,
    ) -> dict[str, np.ndarray]:
        """Stan's per-row data, for `y` on the program's scale."""
        # Where y is not asked about, any value that the program accepts will do.
        y = np.full(len(codes), self.target.highest) if y is None else y
        rows = {
            name: own for name, own in self.target.rows(y, censoring).items() if name in self.program.inputs
        }
        rows["case_weight"] = np.ones(len(codes)) if weights is None else weights
        rows["X_linear"] = self.encoder.linear_features(codes)
        if "X_beyond" in self.program.inputs:
            rows |= curve_rows(self.curves, self.encoder, codes)
        if "level_count" in self.program.inputs:
            rows |= group_rows(self.groups, codes)
            rows["X_varying"] = rows["X_linear"][:, np.array(self.constants["slope_term"], int) - 1]
        if "X" in self.program.inputs:
            rows["X"] = self.encoder.features(codes)
        if "X_raw" in self.program.inputs:
            rows["X_raw"] = self.encoder.raw_features(codes)
        return rows | passed_rows(self.program, self.encoder, self.stan_columns, codes)

    def model(self, observed: Observations | None = None) -> Model:
        if observed is None:
            return Model(self.program, self.rows(np.empty((0, len(self.encoder.columns)))), self.constants)
        rows = self.rows(observed.codes, self.target.encode(observed.y), observed.weights, observed.censoring)
        return Model(self.program, rows, self.constants)
