"""The tables and plot of `peers.py`."""

import pandas as pd
from matplotlib.figure import Figure
from reporting import markdown, write_markdown

from bnnstan.report.tables import means_and_errors, with_errors, write_csv

SCORES = ["rmse", "nll", "coverage_95", "seconds"]


def paired(results):
    """bnnstan less each other method, on the splits that both ran."""
    ours, peers = results[results["method"] == "bnnstan"], results[results["method"] != "bnnstan"]
    both = peers.merge(ours, on=["data", "split"], suffixes=("", "_ours"))
    both = both.assign(
        rmse=both["rmse_ours"] - both["rmse"],
        nll=both["nll_ours"] - both["nll"],
        times_faster=both["seconds"] / both["seconds_ours"],
    )
    return with_errors(means_and_errors(both, ["data", "method"], ["rmse", "nll", "times_faster"]))


def plot(results, path):
    names = results["data"].unique()
    figure = Figure((3.6 * len(names), 3.2), layout="constrained")
    colours = {method: f"C{number}" for number, method in enumerate(results["method"].unique())}
    for ax, name in zip(figure.subplots(1, len(names), squeeze=False)[0], names, strict=True):
        table = results[results["data"] == name]
        for _, split in table.groupby("split"):
            ax.plot(*split.sort_values("seconds")[["seconds", "nll"]].T.to_numpy(), color="0.85", zorder=0)
        for method, own in table.groupby("method", sort=False):
            ax.scatter(own["seconds"], own["nll"], color=colours[method], label=method)
        ax.set_xlim(results["seconds"].min() / 2, results["seconds"].max() * 2)
        ax.set(title=name, xscale="log", xlabel="seconds to fit and predict", ylabel="held-out NLL")
    figure.axes[0].legend(title="a line joins one split")
    figure.savefig(path, dpi=80)


def write_report(results, out):
    def summary(table):
        splits = table.groupby(["data", "method"], sort=False).size().rename("splits")
        return markdown(
            pd.concat([splits, with_errors(means_and_errors(table, ["data", "method"], SCORES))], axis=1)
        )

    parts = ["Mean ± standard error over splits, in each target's own units.", summary(results)]
    if {"bnnstan"} < set(results["method"]):
        plot(results, out.with_suffix(".png"))
        parts += [
            "bnnstan less each other method, paired by split. Negative is in bnnstan's favour.",
            markdown(paired(results)),
        ]
        parts.append(f"![NLL against time]({out.with_suffix('.png').name})")
    write_csv(results, out.with_suffix(".csv"))
    write_markdown(out.with_suffix(".md"), "Held-out scores on the standard UCI splits", parts)
