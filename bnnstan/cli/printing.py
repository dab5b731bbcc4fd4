"""What `fit` and `evaluate` print: the verdict first, and the sampler's statistics only if asked."""

import logging
from argparse import Namespace
from collections.abc import Callable
from typing import Any

import pandas as pd

from bnnstan.report.tables import as_text, headline_scores, how_to_read, means_and_errors, with_errors

_log = logging.getLogger(__name__)


def print_table(table: pd.DataFrame) -> None:
    print(table.map(as_text).to_string(index_names=False))


def finish_fit(model: Any, options: Namespace, save: Callable[[], None]) -> None:
    """Checks a fitted model, saves it with its verdict, and prints. A check that is stopped loses no fit."""
    try:
        if not options.no_verdict:
            _log.info("Checking it on held-out rows")
            print(f"\n{model.verdict()}\n", flush=True)
    finally:
        save()
    if options.no_verdict:
        for problem in model.diagnostics().problems:
            print(problem)
    if model.fit_.coefficients is not None:
        print_table(model.coefficients().dropna(axis=1, how="all"))
    if options.diagnostics:
        print(", ".join(f"{name}={value}" for name, value in model.settings_.items()))
        print(model.diagnostics())


def print_evaluation(results: pd.DataFrame) -> None:
    scores = with_errors(means_and_errors(results, "model", headline_scores(results)))
    print(results.attrs["verdict"], scores.to_string(index_names=False), how_to_read(results), sep="\n\n")
