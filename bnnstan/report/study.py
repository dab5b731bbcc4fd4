"""A study's tables, figures and page."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes

from bnnstan import BNNRegressor, Predictive, load, plots
from bnnstan.files import write_whole
from bnnstan.posterior.scores import HEADLINE
from bnnstan.report.page import Section, draw, write_page
from bnnstan.report.tables import calibration_table, failures, means_and_errors, with_errors, write_csv
from bnnstan.studies.split import Split
from bnnstan.studies.study import Study

_CHECKS = ("intervals", "predicted_vs_observed", "calibration", "predictive_check")
_SIMULATED = ["mse_true", "coverage_95_left", "coverage_95_middle", "coverage_95_right"]
_SWEPT = [
    "mse",
    "coverage_95",
    "width_95",
    "epistemic_sd",
    "aleatoric_sd",
    "prediction_rhat_median",
    "cpu_seconds",
]


@dataclass(frozen=True)
class Example:
    """One method's fit to the first replication, for the figures."""

    model: BNNRegressor
    predictive: Predictive
    y: pd.Series

    @classmethod
    def load(cls, path: Path, split: Split) -> "Example":
        model = load(path)
        shown = slice(split.most_shown)
        return cls(model, model.predict_distribution(split.X_test[shown]), split.y_test[shown])


def _diagnostics(examples: dict[str, Example]) -> tuple[pd.DataFrame, list[str]]:
    diagnostics = {method: example.model.diagnostics() for method, example in examples.items()}
    table = pd.DataFrame({method: each.as_text() for method, each in diagnostics.items()})
    return table, [f"{method}: {each.verdict}" for method, each in diagnostics.items()]


def _side_by_side(plot: Callable[..., Axes], examples: dict[str, Example]) -> bytes:
    def panel(example: Example, ax: Axes) -> None:
        plot(example.predictive, example.y, ax=ax)

    return draw([(method, partial(panel, example)) for method, example in examples.items()])


def _figures(examples: dict[str, Example]) -> dict[str, bytes]:
    traces = draw([(method, partial(plots.trace, each.model)) for method, each in examples.items()])
    return {name: _side_by_side(getattr(plots, name), examples) for name in _CHECKS} | {"traces": traces}


def _example_sections(study: Study, first: pd.DataFrame, out: Path) -> tuple[list[Section], list[str]]:
    """With the figures written to files, and the diagnostics as text too."""
    split = study.split(int(first["seed"].iloc[0]))
    examples = {method: Example.load(out / f"{method}.nc", split) for method in first["method"]}
    diagnostics, verdicts = _diagnostics(examples)
    sections = [Section("Diagnostics of the first replication", verdicts, diagnostics)]
    for name, image in _figures(examples).items():
        write_whole(out / f"{name}.png", image)
        sections.append(Section(f"{name.replace('_', ' ').capitalize()}, first replication", image=image))
    return sections, [diagnostics.to_string(), "\n".join(verdicts)]


def _sweep_sections(swept: pd.DataFrame, out: Path) -> list[Section]:
    summary = means_and_errors(swept, ["sweep", "value", "method"], _SWEPT)
    write_csv(summary.reset_index(), out / "sweeps.csv")
    return [
        Section(f"Sweep: {title}", table=with_errors(own).set_axis([", ".join(key[1:]) for key in own.index]))
        for title, own in summary.groupby("sweep", sort=False)
    ]


def output_files(study: Study) -> list[str]:
    tables = [f"{name}.csv" for name in ("replications", "summary", "calibration", "sweeps")]
    images = [f"{name}.png" for name in (*_CHECKS, "traces")]
    return ["report.html", *tables, *images, *(f"{method}.nc" for method in study.methods)]


def write_study(study: Study, results: pd.DataFrame, out: Path) -> str:
    """Write the study's files, and return its comparison as text."""
    # What an earlier run left must not pass for a result of this one.
    for file in output_files(study):
        if not file.endswith(".nc"):
            (out / file).unlink(missing_ok=True)
    write_csv(results, out / "replications.csv")
    failed, good = failures(results), results[results["error"].isna()]
    is_swept = good["sweep"].notna() if "sweep" in good else pd.Series(False, good.index)
    main = good[~is_swept]
    sections = [Section("Failed fits", failed)] if failed else []
    printed: list[str] = []
    if len(main):
        summary = means_and_errors(main, "method", ["mse", *HEADLINE, "seconds", "cpu_seconds"])
        comparison, calibration = with_errors(summary), calibration_table(main, "method")
        basis = f"Held-out rows of {study.replications} replication" + (
            "s, as mean ± standard error." if study.replications > 1 else "."
        )
        coverage = calibration.pivot(index="method", columns="level", values="coverage").loc[summary.index]
        sections += [
            Section("Scores", [study.credit, basis], comparison),
            Section("Coverage at each level", table=coverage),
        ]
        if study.simulation:
            summary = summary.join(simulated := means_and_errors(main, "method", _SIMULATED))
            heading = "MSE against the true function, and coverage in each third of x1"
            sections.append(Section(heading, table=with_errors(simulated)))
        write_csv(
            summary.assign(replications=main["method"].value_counts()).reset_index(), out / "summary.csv"
        )
        write_csv(calibration, out / "calibration.csv")
        if len(first := main[main["seed"] == results["seed"].min()]):
            examples, printed = _example_sections(study, first, out)
            sections += examples
        printed += [basis, comparison.to_string(index_names=False)]
    if is_swept.any():
        sections += _sweep_sections(good[is_swept], out)
    write_page(out / "report.html", study.title, sections)
    return "\n\n".join([study.title, *printed, *failed])
