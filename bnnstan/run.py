"""Run a study: several methods on seeded splits of one table, with a report."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bnnstan.choices import METHODS
from bnnstan.errors import InputError
from bnnstan.terminal import run_command


def _run(options: argparse.Namespace) -> None:
    from bnnstan.files import require_writable
    from bnnstan.report.study import write_study
    from bnnstan.studies.runner import run_study
    from bnnstan.studies.study import read_study

    study = read_study(options.study)
    if options.methods:
        study = replace(study, methods=list(dict.fromkeys(map(str.strip, options.methods.split(",")))))
    if options.effort is not None:
        study = replace(study, model=study.model | {"effort": options.effort})
    if options.replications < 1:
        raise InputError(f"--replications must be 1 or more, not {options.replications}.")
    out = options.out or Path("runs", study.name)
    out.mkdir(parents=True, exist_ok=True)
    require_writable(out / "report.html")
    print(write_study(study, *run_study(study, options.replications, options.seed, out), out))
    print(f"\nReport: {out / 'report.html'}")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m bnnstan.run", description=__doc__)
    parser.add_argument("study", help="energy, or a study file (.toml)")
    parser.add_argument("--out", type=Path, metavar="FOLDER", help="default: runs/STUDY")
    parser.add_argument(
        "--methods", help=f"comma-separated, from {', '.join(METHODS)} (default: the study's)"
    )
    parser.add_argument("--replications", type=int, default=1, metavar="N", help="splits (default: 1)")
    parser.add_argument("--seed", type=int, default=0, help="of the first split (default: 0)")
    parser.add_argument("--effort", type=float, help="multiplies every method's steps (default: 1)")
    options = parser.parse_args(arguments)
    return run_command(lambda: _run(options))


if __name__ == "__main__":
    sys.exit(main())
