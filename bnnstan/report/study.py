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
from bnnstan.report.tables import (
    as_text,
    calibration_table,
    failures,
    means_and_errors,
    with_errors,
    write_csv,
)
from bnnstan.studies.split import Split
from bnnstan.studies.study import Study

_FIGURES = {
    "intervals": "Each test row's error, inside its 95% interval. About one in twenty should be red.",
    "predicted_vs_observed": "Predictions against the truth. The closer to the line, the better.",
    "calibration": "The share of test rows that each interval held. It should stay in the grey band.",
    "predictive_check": "The test targets, beside data simulated from the model. They should look alike.",
    "traces": "Each chain's progress. It should have levelled off.",
}
_KEY = "Lower is better, except that coverage_95 should be near 0.95."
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
    """The statistics that any method has, and each problem."""
    diagnostics = {method: example.model.diagnostics() for method, example in examples.items()}
    table = pd.concat(
        {name: pd.Series(each.as_text(), dtype=str) for name, each in diagnostics.items()}, axis=1
    )
    return table.fillna(""), [
        f"{name}: {text}" for name, each in diagnostics.items() for text in each.problems
    ]


def _beside_published(study: Study, summary: pd.DataFrame) -> pd.DataFrame:
    """Empty if no figures were published for these methods."""
    theirs = pd.DataFrame(
        {name: study.published[name] for name in summary.index if name in study.published}
    ).T
    columns = {}
    for score in theirs.columns.intersection(summary.columns):
        columns[score] = summary[score].map(as_text)
        columns[f"paper's {score}"] = theirs[score].map(as_text)
    return pd.DataFrame(columns, summary.index).fillna("")


def _side_by_side(plot: Callable[..., Axes], examples: dict[str, Example]) -> bytes:
    def panel(example: Example, ax: Axes) -> None:
        plot(example.predictive, example.y, ax=ax)

    return draw([(method, partial(panel, example)) for method, example in examples.items()])


def _figures(examples: dict[str, Example]) -> dict[str, bytes]:
    traces = draw([(method, partial(plots.trace, each.model)) for method, each in examples.items()])
    return {
        name: traces if name == "traces" else _side_by_side(getattr(plots, name), examples)
        for name in _FIGURES
    }


def _example_sections(study: Study, first: pd.DataFrame, out: Path) -> tuple[list[Section], list[str]]:
    """With the figures written to files, and the samplers' problems as text too."""
    split = study.split(int(first["seed"].iloc[0]))
    examples = {method: Example.load(out / f"{method}.nc", split) for method in first["method"]}
    sections = []
    for name, image in _figures(examples).items():
        write_whole(out / f"{name}.png", image)
        heading = f"{name.replace('_', ' ').capitalize()}, first replication"
        sections.append(Section(heading, [_FIGURES[name]], image=image))
    diagnostics, problems = _diagnostics(examples)
    sections.append(
        Section("Sampler statistics of the first replication", problems, diagnostics, is_folded=not problems)
    )
    return sections, problems


def _sweep_sections(swept: pd.DataFrame, out: Path) -> list[Section]:
    summary = means_and_errors(swept, ["sweep", "value", "method"], _SWEPT)
    write_csv(summary.reset_index(), out / "sweeps.csv")
    return [
        Section(f"Sweep: {title}", table=with_errors(own).set_axis([", ".join(key[1:]) for key in own.index]))
        for title, own in summary.groupby("sweep", sort=False)
    ]


def output_files(study: Study) -> list[str]:
    tables = [f"{name}.csv" for name in ("replications", "summary", "calibration", "sweeps")]
    images = [f"{name}.png" for name in _FIGURES]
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
        sections.append(Section("Scores", [f"{basis} {_KEY}"], comparison))
        printed += [f"{basis} {_KEY}", comparison.to_string(index_names=False)]
        if not (beside := _beside_published(study, summary)).empty:
            key = "Beside the published figures, which are from the paper's own splits and hardware:"
            sections.append(Section("Beside the paper", [key], beside))
            printed += [key, beside.to_string(index_names=False)]
        sections.append(
            Section("Coverage at each level", ["The share of test rows that each interval held."], coverage)
        )
        if study.simulation:
            summary = summary.join(simulated := means_and_errors(main, "method", _SIMULATED))
            heading = "MSE against the true function, and coverage in each third of x1"
            sections.append(Section(heading, table=with_errors(simulated)))
        write_csv(
            summary.assign(replications=main["method"].value_counts()).reset_index(), out / "summary.csv"
        )
        write_csv(calibration, out / "calibration.csv")
        if len(first := main[main["seed"] == results["seed"].min()]):
            examples, problems = _example_sections(study, first, out)
            sections += examples
            printed += problems
    if is_swept.any():
        sections += _sweep_sections(good[is_swept], out)
    write_page(out / "report.html", study.title, sections, study.credit)
    return "\n\n".join([study.title, *printed, *failed])
