"""Run a study: several methods on seeded replications, with a report. A stopped run resumes."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bnnstan.cli.arguments import name_list
from bnnstan.cli.terminal import run_command
from bnnstan.errors import BnnstanError, InputError
from bnnstan.model.choices import METHODS


def _run_study(name: str, options: argparse.Namespace) -> int:
    """The number of fits that failed."""
    from bnnstan.files import require_new_output
    from bnnstan.report.study import output_files, write_study
    from bnnstan.studies.runner import run_jobs
    from bnnstan.studies.study import read_study

    study = read_study(name, options.paper)
    if options.methods:
        study = study.with_methods(name_list(options.methods))
    if options.effort is not None:
        study = replace(study, effort=options.effort)
    study = replace(study, replications=options.replications or study.replications)
    out = (options.out or Path("runs")) / (study.name if options.study == "all" or not options.out else "")
    jobs = study.jobs(options.seed, out)
    out.mkdir(parents=True, exist_ok=True)
    for file in output_files(study):
        require_new_output(out / file, [study.file and study.path.parent / study.file])
    results = run_jobs(jobs, out / "finished", options.scheduler, options.jobs)
    print(write_study(study, results, out))
    print(f"\nReport: {out / 'report.html'}\n", flush=True)
    return int(results["error"].notna().sum())


def _run(options: argparse.Namespace) -> None:
    from bnnstan.studies.study import bundled_studies

    for name, least in (("replications", 1), ("jobs", 1), ("seed", 0)):
        if (value := getattr(options, name)) is not None and value < least:
            raise InputError(f"--{name} must be {least} or more, not {value}.")
    names = bundled_studies() if options.study == "all" else [options.study]
    if failed := sum(_run_study(name, options) for name in names):
        raise BnnstanError(f"{failed} fit(s) failed; the report says why. Running again retries only those.")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m bnnstan.run", description=__doc__)
    add = parser.add_argument
    add("study", help="nonlinear, heavy-tailed, heteroscedastic, energy, all, or a study file (.toml)")
    add("--paper", action="store_true", help="the full protocol, in place of one quick replication")
    add("--out", type=Path, metavar="FOLDER", help="default: runs/STUDY")
    add("--methods", help=f"comma-separated, from {', '.join(METHODS)} (default: the study's)")
    add("--replications", type=int, metavar="N", help="default: the study's")
    add("--seed", type=int, default=0, help="of the first replication (default: 0)")
    add("--effort", type=float, help="multiplies every method's steps (default: 1)")
    add("--jobs", type=int, metavar="N", help="cores to use (default: all)")
    add("--scheduler", metavar="ADDRESS", help="run the fits on this Dask cluster")
    options = parser.parse_args(arguments)
    return run_command(lambda: _run(options))
