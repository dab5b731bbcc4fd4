"""A study's tables, figures and page."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes

from bnnstan import plots
from bnnstan.files import replacing
from bnnstan.posterior.scores import HEADLINE, LEVELS
from bnnstan.report.page import Section, draw, write_page
from bnnstan.report.tables import means_and_errors, with_errors, write_csv
from bnnstan.studies.runner import Example
from bnnstan.studies.study import Study


def _diagnostics(examples: dict[str, Example]) -> tuple[pd.DataFrame, list[str]]:
    diagnostics = {method: example.model.diagnostics() for method, example in examples.items()}
    table = pd.DataFrame({method: each.as_text() for method, each in diagnostics.items()})
    return table, [f"{method}: {each.verdict}" for method, each in diagnostics.items()]


def _side_by_side(plot: Callable[..., Axes], examples: dict[str, Example]) -> bytes:
    def panel(example: Example, ax: Axes) -> None:
        plot(example.predictive, example.y, ax=ax)

    return draw([(method, partial(panel, example)) for method, example in examples.items()])


def _figures(examples: dict[str, Example]) -> dict[str, bytes]:
    checks = ("intervals", "predicted_vs_observed", "calibration", "predictive_check")
    traces = draw([(method, partial(plots.trace, each.model)) for method, each in examples.items()])
    return {name: _side_by_side(getattr(plots, name), examples) for name in checks} | {"traces": traces}


def _calibration(results: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        [
            (method, level / 100, own[f"coverage_{level}"].mean(), own[f"width_{level}"].mean())
            for method, own in results.groupby("method", sort=False)
            for level in LEVELS
        ],
        columns=["method", "level", "coverage", "width"],
    )


def write_study(study: Study, results: pd.DataFrame, examples: dict[str, Example], out: Path) -> str:
    """Write the study's files, and return its comparison as text."""
    summary = means_and_errors(results, "method", ["mse", *HEADLINE, "seconds"])
    calibration, figures = _calibration(results), _figures(examples)
    write_csv(results, out / "replications.csv")
    write_csv(summary.reset_index(), out / "summary.csv")
    write_csv(calibration, out / "calibration.csv")
    for name, image in figures.items():
        with replacing(out / f"{name}.png") as scratch:
            scratch.write_bytes(image)

    comparison = with_errors(summary)
    diagnostics, verdicts = _diagnostics(examples)
    splits = results["seed"].nunique()
    basis = f"Held-out rows of {splits} random split" + (
        "s, as mean ± standard error." if splits > 1 else "."
    )
    coverage = calibration.pivot(index="method", columns="level", values="coverage").loc[summary.index]
    sections = [
        Section("Scores", [study.credit, basis], comparison),
        Section("Coverage at each level", table=coverage),
        Section("Diagnostics of the first split", verdicts, diagnostics),
        *(
            Section(f"{name.replace('_', ' ').capitalize()}, first split", image=image)
            for name, image in figures.items()
        ),
    ]
    write_page(out / "report.html", study.title, sections)
    parts = [diagnostics.to_string(), "\n".join(verdicts), basis, comparison.to_string(index_names=False)]
    return "\n\n".join([study.title, *parts])
