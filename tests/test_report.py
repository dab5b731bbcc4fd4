"""The plots, the report's page, and the commands that print a verdict or an explanation."""

import warnings

import numpy as np
import pandas as pd
import pytest
from helpers import wavy
from matplotlib import pyplot
from scipy import stats

import bnnstan
from bnnstan import plots
from bnnstan.cli import main
from bnnstan.plots import panels, style
from bnnstan.report.page import bars
from bnnstan.report.tables import write_csv

X_NEW, Y_NEW = wavy(80, seed=1)


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    pyplot.close("all")


def labels(axis):
    axis.figure.canvas.draw()
    return [text.get_text() for text in axis.get_ticklabels()]


def test_the_report_opens_with_the_answer_and_folds_the_detail(fitted, tmp_path):
    bnnstan.write_report(fitted, tmp_path / "report.html", X_NEW, Y_NEW + 0.5)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    order = ["The model of y failed", "<img", "no effect: &#39;idle&#39;", "<details>", "R-hat"]
    assert np.all(np.diff([page.index(each) for each in order]) > 0)
    assert all(f"<bdi>{level}</bdi>" in page for level in "uvw") and "not available" not in page


def test_every_level_is_shown_or_said_to_be_left_out():
    table = pd.DataFrame({"mean": np.arange(100.0)}, [f"level {each}" for each in range(100)])
    table = table.assign(lower=table["mean"] - 1, upper=table["mean"] + 1)
    assert len(labels(plots._levels(table.head(30), "y", None).yaxis)) == 30
    ax = plots._levels(table, "y", None)
    assert "of 100 levels; the middle 70 are not shown" in ax.get_xlabel()
    assert {"level 0", "level 99"} < set(labels(ax.yaxis))


def test_one_wide_interval_crushes_no_other():
    table = pd.DataFrame({"mean": np.arange(50.0)})
    table = table.assign(lower=table["mean"] - 1, upper=np.r_[table["mean"][:-1] + 1, 7e7])
    assert style.limits_around(table["mean"], table[["lower", "upper"]].to_numpy())[1] < 60
    assert float(bars(table, str)[25]["mean"].rstrip("%")) == pytest.approx(50, abs=3)


def test_axes_show_prices_years_and_odd_names():
    ax = style.axes(None, r"$\oops{$", "Ωμέγα Цена")
    ax.plot([1990, 2020], [0, 1.5e6])
    with warnings.catch_warnings(action="error"):
        assert "2000" in labels(ax.xaxis) and {"500k", "1M"} < set(labels(ax.yaxis))
    assert style.shortened("a" * 60 + "2019") != style.shortened("a" * 60 + "2020")


def test_censored_rows_are_drawn_as_such(fitted):
    predictive, limit = fitted.predict_distribution(X_NEW), 10.5
    y, censored = np.minimum(Y_NEW, limit), limit < Y_NEW
    drawn = plots.predictive_check(predictive, y, censored=censored).lines[-1]
    reference = stats.ecdf(stats.CensoredData.right_censored(y, censored)).sf
    assert drawn.get_ydata() == pytest.approx(reference.evaluate(drawn.get_xdata()))
    right, naive = (
        plots.calibration(predictive, y, censored=each).lines[0].get_ydata()[-1] for each in (censored, None)
    )
    assert right > 0.85 > naive
    for plot in (plots.intervals, plots.residuals, plots.predicted_vs_observed):
        counts = [len(each.get_offsets()) for each in plot(predictive, y, censored=censored).collections]
        assert {censored.sum(), (~censored).sum()} <= set(counts)
    with pytest.raises(bnnstan.InputError, match="reliability"):
        plots.reliability(predictive, y)


def test_a_reliability_plot_has_a_line_for_each_class():
    curves = {"_a": [[0.1, 0.2, 50], [0.8, 0.7, 50]], "$b": [[0.2, 0.3, 50], [0.9, 0.8, 50]]}
    ax = panels.reliability(curves)
    assert [list(line.get_ydata()) for line in ax.lines] == [[0.2, 0.7], [0.3, 0.8]]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["_a", "$b"]


def test_explain_gives_what_python_gives(fitted, saved, tmp_path, capsys):
    X_NEW.to_csv(table := tmp_path / "rows.csv", index=False)
    command, out = ["explain", str(saved), str(table)], tmp_path / "out.csv"
    for flags, expected in [
        ([], fitted.importance(X_NEW)),
        (["--effect", "a"], fitted.effect("a", X_NEW)),
        (["--groups", "kind"], fitted.group_effects("kind", X_NEW)),
        (["--contrast", "a", "-1", "1"], fitted.contrast("a", -1, 1, X_NEW).to_frame().T),
    ]:
        assert main([*command, *flags, "--out", str(out)]) == 0
        assert list(pd.read_csv(out)["upper"]) == pytest.approx(list(expected["upper"]))
    assert main(command[:2]) == 2 and "needs a table" in capsys.readouterr().err


def test_signed_numbers_stay_numbers_in_a_csv_file(tmp_path):
    cells = ["-1e-05", "-1,5", "-5%", "-1+cmd", "=1", "@a"]
    write_csv(pd.DataFrame({"cell": cells}), tmp_path / "out.csv")
    assert list(pd.read_csv(tmp_path / "out.csv")["cell"]) == [*cells[:3], "'-1+cmd", "'=1", "'@a"]
