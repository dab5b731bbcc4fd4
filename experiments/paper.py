"""The tables and figures of Hosseini and Karimi (2026), from `python -m bnnstan.run all --paper`."""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from reporting import markdown, write_markdown

from bnnstan import plots
from bnnstan.posterior.scores import LEVELS
from bnnstan.report.comparison import calibration_curves
from bnnstan.report.page import draw
from bnnstan.report.study import Example
from bnnstan.report.tables import calibration_table, failures, means_and_errors, with_errors
from bnnstan.studies.study import bundled_studies, read_study

OUT = Path("reports/paper")
COVERAGES = [f"coverage_{level}" for level in LEVELS]
SCORES = ["mse", "coverage_95", "width_95", "cpu_seconds"]
THIRDS = ["coverage_95_left", "coverage_95_middle", "coverage_95_right"]
# The paper's own figures. Its times are seconds on its hardware.
PUBLISHED = {
    "Table 1": {
        "hmc": "0.51 0.61 0.70 0.81 0.90 0.94",
        "nuts": "0.50 0.60 0.71 0.80 0.91 0.95",
        "vi": "0.49 0.58 0.68 0.78 0.88 0.93",
    },
    "Table 2": {
        "hmc": "0.0124 0.94 0.4821 684 1248",
        "nuts": "0.0118 0.95 0.4967 813 1395",
        "vi": "0.0131 0.93 0.4518 96",
    },
    "Table 3": {"hmc": "0.03094 0.92 0.698 115", "vi": "0.03048 0.92 0.718 26"},
    "Table 4": {"mle": "0.0169 0.95 1.334 12", "vi": "0.0203 0.97 1.338 36"},
    "Table 5": {
        "hmc": "0.51 0.60 0.70 0.81 0.90 0.94",
        "nuts": "0.50 0.61 0.71 0.80 0.91 0.95",
        "vi": "0.49 0.58 0.68 0.78 0.87 0.92",
    },
    "Table 6": {"hmc": "1.284 0.94 6.82 742", "nuts": "1.217 0.95 7.04 891", "vi": "1.336 0.92 6.11 119"},
}


class Results:
    def __init__(self, name, folder):
        self.all = pd.read_csv(folder / name / "replications.csv")
        good = self.all[self.all["error"].isna()]
        is_swept = good["sweep"].notna() if "sweep" in good else pd.Series(False, good.index)
        self.main, self.swept = good[~is_swept], good[is_swept]
        self.split = read_study(name).split(0)
        self.examples = {
            method: Example.load(folder / name / f"{method}.nc", self.split)
            for method in self.main["method"].unique()
        }

    def table(self, number, title, columns):
        ours = with_errors(means_and_errors(self.main, "method", columns)).replace("not available", "")
        rows = {}
        for method, row in ours.iterrows():
            rows[method] = row
            if published := PUBLISHED.get(number, {}).get(method):
                rows[f"*{method}, paper*"] = pd.Series(dict(zip(columns, published.split(), strict=False)))
        table = pd.DataFrame(rows).T[columns].fillna("").rename_axis("method")
        return [f"### {number}: {title}", markdown(table)]

    def sweeps(self, columns):
        summary = with_errors(means_and_errors(self.swept, ["sweep", "value", "method"], columns))
        return markdown(summary.replace("not available", ""))

    def each(self, plot):
        return [(method, partial(plot, example)) for method, example in self.examples.items()]

    def calibration(self):
        return "Calibration, all replications", partial(
            calibration_curves, calibration_table(self.main, "method")
        )

    def means_against(self, values, label):
        def plot(ax):
            for method, example in self.examples.items():
                ax.scatter(values, example.predictive.mean, s=3, label=method)
            ax.axline((np.mean(values),) * 2, slope=1, color="0.6", lw=1)
            ax.set(xlabel=label, ylabel="predictive mean")
            ax.legend(frameon=False, fontsize="small")

        return "Predictive means", plot


def band(example, ax, order, x, label, truth=None, points=None):
    lower, upper = example.predictive.interval(0.95)
    ax.fill_between(x, lower[order], upper[order], alpha=0.3, lw=0, label="95% interval")
    ax.plot(x, example.predictive.mean[order], lw=0.8, label="mean")
    if truth is not None:
        ax.plot(x, truth[order], "k--", lw=0.8, label="true function")
    ax.scatter(*(points or (x, example.y.to_numpy()[order])), s=3, color="k")
    ax.set(xlabel=label, ylabel=example.y.name)
    ax.legend(frameon=False, fontsize="small")


def ranked_bands(results, values, label, step=1):
    order = np.argsort(np.asarray(values))[::step]
    return results.each(partial(band, order=order, x=np.arange(len(order)), label=f"test rows by {label}"))


def curves(results):
    split = results.split
    on_grid = {"order": slice(None), "x": split.X_test["x1"], "label": "x", "truth": split.truth}
    return results.each(partial(band, **on_grid, points=(split.X["x1"], split.y)))


def predictive_checks(results):
    return results.each(lambda example, ax: plots.predictive_check(example.predictive, example.y, ax))


def figure(number, caption, panels):
    (OUT / f"figure-{number}.png").write_bytes(draw(panels, height=3))
    return [f"### Figure {number}: {caption}", f"![{caption}](paper/figure-{number}.png)"]


def uncertainty_by_rows(swept, ax):
    summary = (
        swept.astype({"value": float}).groupby("value")[["epistemic_sd", "aleatoric_sd"]].agg(["mean", "sem"])
    )
    for name in ("epistemic_sd", "aleatoric_sd"):
        ax.errorbar(summary.index, summary[name, "mean"], summary[name, "sem"], fmt="o-", label=name)
    ax.set(xscale="log", xlabel="training rows", ylabel="mean over the grid", ylim=(0, None))
    ax.legend(frameon=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="the --out of that run")
    folder = parser.parse_args().runs
    OUT.mkdir(parents=True, exist_ok=True)
    studies = {name: Results(name, folder) for name in bundled_studies()}
    one, two, three, energy = (
        studies[name] for name in ("nonlinear", "heavy-tailed", "heteroscedastic", "energy")
    )
    every = pd.concat({name: each.all for name, each in studies.items()}, names=["study", None])
    mixing = ["prediction_rhat_median", "prediction_rhat_max", "weight_rhat_median", "prediction_ess_median"]
    samplers = every[every["sweep"].isna() & every["weight_rhat_median"].notna()].reset_index()
    swept = [*SCORES, "prediction_rhat_median"]
    parts = [
        f"The run was `python -m bnnstan.run all --paper`: {len(every):,} fits, of which "
        f"{every['error'].notna().sum()} failed, in {every['cpu_seconds'].sum():,.0f} CPU seconds. "
        "Our figures are means ± standard errors over replications. `mse` is against y, and `mse_true` "
        "against the true function. The paper's times are seconds on its own hardware. Plots of single fits "
        "show the first replication. [docs/paper.md](../docs/paper.md) gives our choices and conclusions.",
        *failures(every[["method", "seed", "error"]]),
        "## Study I: nonlinear regression",
        *one.table("Table 1", "coverage at each level", COVERAGES),
        *one.table("Table 2", "scores", [*SCORES, "prediction_ess_median", "mse_true"]),
        *figure(
            3,
            "predictions",
            [
                one.means_against(one.split.truth, "true function"),
                *ranked_bands(one, one.split.truth, "true function", 6),
            ],
        ),
        *figure(4, "calibration and predictive checks", [one.calibration(), *predictive_checks(one)]),
        "### Sensitivity",
        "`starting-values` refits the first replication's data from other random networks.",
        one.sweeps(swept),
        "## Study II: heavy-tailed noise",
        "The paper does not say what its MSE is against. The noise variance is 0.03 without outliers, "
        "and 0.066 with ours.",
        *two.table("Table 3", "scores", [*SCORES, "mse_true", "nll"]),
        *figure(5, "fits to 50 rows", curves(two)),
        "## Study III: heteroscedastic noise",
        "The paper's MSE can only be against the true function, since the noise variance averages 0.12.",
        *three.table("Table 4", "scores", ["mse_true", *SCORES[1:], "mse", *THIRDS]),
        *figure(6, "fits to 500 rows", curves(three)),
        *figure(
            2,
            "the two uncertainties as rows are added",
            [("mclmc", partial(uncertainty_by_rows, three.swept))],
        ),
        three.sweeps(["epistemic_sd", "aleatoric_sd"]),
        "## Energy",
        *energy.table("Table 5", "coverage at each level", COVERAGES),
        *energy.table("Table 6", "scores", [*SCORES, "nll"]),
        *figure(7, "predictions", ranked_bands(energy, energy.split.y_test, "heating load")),
        *figure(
            8,
            "means and calibration",
            [energy.means_against(energy.split.y_test, "heating load"), energy.calibration()],
        ),
        *figure(9, "predictive checks", predictive_checks(energy)),
        "### Sensitivity",
        energy.sweeps(swept),
        "## Convergence",
        "Each column is a median or a maximum within a fit, averaged over replications.",
        markdown(samplers.groupby(["study", "method"], sort=False)[mixing].mean()),
    ]
    write_markdown("reports/paper.md", "The paper's tables and figures", parts)


if __name__ == "__main__":
    main()
