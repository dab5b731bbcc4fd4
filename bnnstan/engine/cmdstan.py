"""Running a program's CmdStan executable, a process for each chain.

cmdstanpy's own runner offers no static HMC and cannot read ADVI's output with a fixed step size.
"""

import json
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bnnstan.engine.model import Model
from bnnstan.engine.process import run_supervised
from bnnstan.errors import StanError
from bnnstan.execution.threads import Advance

# The samplers print "Iteration:  12 / 300"; ADVI prints the iteration, then the ELBO.
_ITERATION = re.compile(r"^(?:Iteration:\s+(\d+) /|\s+(\d+)\s+-?\d+\.\d+\s)", re.M)

_ARVIZ_NAMES = {
    "lp__": "lp",
    "accept_stat__": "acceptance_rate",
    "stepsize__": "step_size",
    "treedepth__": "tree_depth",
    "n_leapfrog__": "n_steps",
    "divergent__": "diverging",
    "energy__": "energy",
}


@dataclass(frozen=True)
class Output:
    positions: np.ndarray
    stats: dict[str, np.ndarray]
    folder: Path

    def tuning(self) -> tuple[float, Path]:
        """The step size that warm-up left, and a file with its metric. The run needs `save_metric=1`."""
        saved = json.loads((self.folder / "draws_metric.json").read_text())
        # CmdStan cannot read back the other entries that it wrote.
        _write_json(self.folder / "metric.json", {"inv_metric": saved["inv_metric"]})
        return float(saved["stepsize"]), self.folder / "metric.json"

    @property
    def elbo(self) -> np.ndarray:
        return np.loadtxt(self.folder / "elbo.csv", delimiter=",", ndmin=2)[:, 2]


@dataclass(frozen=True)
class CmdStan:
    blocks: int
    executable: Path
    folder: Path
    threads: int
    """For each chain."""

    def run(
        self,
        arguments: list[str],
        start: np.ndarray,
        rng: np.random.Generator,
        advance: Advance,
        units: np.ndarray | None = None,
    ) -> Output:
        """One chain. `arguments` are CmdStan's own, from the method's name on.

        CmdStan sees each unconstrained coordinate as a distance from `start`, in `units`.
        """
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        units = np.ones_like(start) if units is None else units
        _write_json(folder / "data.json", {"blocks": self.blocks, "origin": start, "unit": units})
        reached = 0

        def watch(output: str) -> None:
            nonlocal reached
            latest = max([reached, *(int(first or second) for first, second in _ITERATION.findall(output))])
            advance(latest - reached)
            reached = latest

        is_advi = arguments[0] == "variational"
        run_supervised(
            [
                self.executable,
                *arguments,
                *("data", "file=data.json", "init=0", "random", f"seed={rng.integers(2**31)}"),
                *("output", "file=draws.csv", "sig_figs=17", "refresh=1"),
                *(["diagnostic_file=elbo.csv"] if is_advi else []),
                f"num_threads={self.threads}",
            ],
            log=folder / "log.txt",
            failure="A CmdStan chain failed. Its last words:",
            cwd=folder,
            environment=os.environ | {"STAN_NUM_THREADS": str(self.threads)},
            watch=watch,
        )
        table = pd.read_csv(folder / "draws.csv", comment="#")
        positions = start + units * table.filter(regex=r"^x\.").to_numpy(float)
        if not np.isfinite(positions).all():
            raise StanError("A CmdStan chain wrote draws that are cut short or not finite.")
        stats = {ours: table[theirs].to_numpy() for theirs, ours in _ARVIZ_NAMES.items() if theirs in table}
        if "diverging" in stats:
            stats["diverging"] = stats["diverging"].astype(bool)
        return Output(positions, stats, folder)


@contextmanager
def open_cmdstan(model: Model, threads: int) -> Iterator[CmdStan]:
    executable = model.program.executable()
    with tempfile.TemporaryDirectory(prefix="bnnstan-") as scratch:
        for number, data in enumerate(model.block_data()):
            _write_json(Path(scratch, f"block-{number}.json"), model.program.select(data))
        yield CmdStan(model.block_count, executable, Path(scratch), threads)


def _write_json(path: Path, values: Mapping[str, Any]) -> None:
    from cmdstanpy import write_stan_json

    write_stan_json(str(path), values)
