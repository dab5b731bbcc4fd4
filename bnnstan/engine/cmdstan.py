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
from bnnstan.parallel import Advance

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

    @property
    def metric_file(self) -> Path:
        return self.folder / "draws_metric.json"

    @property
    def step_size(self) -> float:
        """As warm-up left it. The run needs `save_metric=1`."""
        return float(json.loads(self.metric_file.read_text())["stepsize"])

    @property
    def elbo(self) -> np.ndarray:
        return np.loadtxt(self.folder / "elbo.csv", delimiter=",", ndmin=2)[:, 2]


@dataclass(frozen=True)
class CmdStan:
    model: Model
    executable: Path
    folder: Path
    threads: int
    """For each chain."""

    def run(
        self, arguments: list[str], start: np.ndarray, rng: np.random.Generator, advance: Advance
    ) -> Output:
        """One chain. `arguments` are CmdStan's own, from the method's name on."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        parameters = self.model.constrain(start[None])
        _write_json(folder / "start.json", {name: value[0] for name, value in parameters.items()})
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
                *("data", "file=../data.json", "init=start.json", "random", f"seed={rng.integers(2**31)}"),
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
        return self._read(folder)

    def _read(self, folder: Path) -> Output:
        table = pd.read_csv(folder / "draws.csv", comment="#", float_precision="round_trip")
        values = table[[name for name in table if name.partition(".")[0] in self.model.shapes]].to_numpy(
            float
        )
        if not np.isfinite(values).all():
            raise StanError("A CmdStan chain wrote draws that are cut short or not finite.")
        stats = {ours: table[theirs].to_numpy() for theirs, ours in _ARVIZ_NAMES.items() if theirs in table}
        if "diverging" in stats:
            stats["diverging"] = stats["diverging"].astype(bool)
        return Output(self.model.empty.unconstrain(values), stats, folder)


@contextmanager
def open_cmdstan(model: Model, threads: int) -> Iterator[CmdStan]:
    executable = model.program.executable()
    with tempfile.TemporaryDirectory(prefix="bnnstan-") as scratch:
        _write_json(Path(scratch, "data.json"), {"blocks": model.block_count})
        for number, data in enumerate(model.block_data()):
            _write_json(Path(scratch, f"block-{number}.json"), model.program.select(data))
        yield CmdStan(model, executable, Path(scratch), threads)


def _write_json(path: Path, values: Mapping[str, Any]) -> None:
    from cmdstanpy import write_stan_json

    write_stan_json(str(path), values)
