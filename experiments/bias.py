"""Whether the default sampler draws from the right posterior: against long NUTS, simulation and closed forms.

Each section takes a few CPU minutes, and a stopped run goes on where it was.
"""

import argparse
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from reporting import kept, markdown, write_markdown
from scipy import stats
from suites.designed import experiment

from bnnstan import BNNRegressor
from bnnstan.execution.cluster import on_processes
from bnnstan.methods import run_method
from bnnstan.report.tables import means_and_errors, with_errors

# A designed experiment, its rows, and its noise as a share of the function's sd.
SMALL_PROBLEMS = [
    ("branin", 40, 0.08),
    ("borehole", 60, 0.08),
    ("friedman", 80, 0.08),
    ("quadratic", 36, 0.08),
    ("quadratic", 15, 0.08),
    ("friedman", 50, 0.7),
]
SMALL_NETWORK = {"likelihood": "gaussian", "hidden": (5,), "prior": "isotropic", "n_jobs": 1}
SIMULATED_ROWS = 30
NOISE, SEEDS = 0.5, 4
# Rows, inputs, and the correlation of any two inputs. The last table is large enough for minibatches.
LINEAR_PROBLEMS = [
    (100, 5, 0),
    (100, 5, 0.9),
    (200, 50, 0),
    (200, 50, 0.5),
    (300, 200, 0),
    (100, 600, 0),
    (100, 600, 0.5),
    (21_000, 10, 0.5),
]


def against_nuts(name, rows, noise, effort):
    problem = experiment(name, rows=rows, noise=noise)
    models = [
        BNNRegressor(random_state=0, n_jobs=1, **options).fit(problem.X, problem.y)
        for options in ({}, {"method": "nuts", "effort": effort})
    ]
    ours, nuts = (model.predict_distribution(problem.X_test) for model in models)
    return {
        "noise sd / NUTS's": np.median(ours.aleatoric_std) / np.median(nuts.aleatoric_std),
        "predictive sd / NUTS's": np.median(ours.std / nuts.std),
        "means within 0.2 sd": np.mean(np.abs(ours.mean - nuts.mean) < 0.2 * nuts.std),
        "CRPS / NUTS's": ours.crps(problem.y_test).mean() / nuts.crps(problem.y_test).mean(),
        "NUTS's median R-hat": models[1].diagnostics().prediction_rhat_median,
    }


@cache
def small_network():
    """The program on fixed inputs, and its spec. The target is replaced, so it is never standardised."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(SIMULATED_ROWS, 2)), rng.normal(size=SIMULATED_ROWS)
    estimator = BNNRegressor(**SMALL_NETWORK, stan_data={"noise_floor": 0.05, "noise_prior_scale": 0.5})
    design = estimator.fit(X, y).fit_.design
    return design.model(estimator.fit_.training), estimator.to_spec()


def ranks_of_truth(seed):
    """Simulates a table from the prior, and gives the share of the posterior below each true value."""
    (model, spec), rng = small_network(), np.random.default_rng(seed)
    # Every weight's prior is normal(0, prior_scale), and the noise's is half-normal above its floor.
    truth = {
        name: rng.normal(0, model.constants["prior_scale"], (1, *shape))
        for name, shape in model.shapes.items()
    }
    truth["sigma"] = 0.05 + 0.5 * np.abs(rng.normal(size=1))
    position = model.unconstrain(truth)
    y = model.bind(model.rows, want_y_rep=1).write(position, ["y_rep"], rng.integers(2**32, size=1))["y_rep"][
        0
    ]
    draws = run_method(replace(model, rows={**model.rows, "y": y}), spec, seed).positions
    positions = np.r_[position, draws.reshape(-1, model.dimension)]

    X = model.rows["X"].copy()
    X[1:3] = rng.normal(size=(2, 2)) * [[1], [3]]
    generated = model.bind({**model.rows, "X": X}, want_location=1).write(positions, ["location", "scale"])
    values = np.c_[generated["location"][:, :3], generated["scale"][:, 0]]
    names = ["mean at a training row", "mean at a new row", "mean at a distant row", "sigma"]
    return dict(zip(names, np.mean(values[1:] < values[0], axis=0), strict=True))


def linear_bias(rows, inputs, correlation, seed):
    rng = np.random.default_rng(seed)
    X = np.sqrt(1 - correlation) * rng.normal(size=(rows, inputs)) + np.sqrt(correlation) * rng.normal(
        size=(rows, 1)
    )
    y = X[:, 0] + 0.6 * rng.normal(size=rows)
    known_noise = {"noise_floor": NOISE, "noise_prior_scale": 1e-6}
    model = BNNRegressor(
        likelihood="gaussian",
        hidden=(),
        prior="isotropic",
        stan_data=known_noise,
        random_state=seed,
        n_jobs=1,
    )
    parameters = model.fit(X, y).fit_.parameters
    draws = np.concatenate([parameters["W_direct"][..., 0], parameters["b_out"]], axis=-1).reshape(
        -1, inputs + 1
    )

    design = np.c_[(X - X.mean(0)) / X.std(0), np.ones(rows)]
    covariance = np.linalg.inv(design.T @ design / NOISE**2 + np.eye(inputs + 1))
    errors = draws - covariance @ design.T @ (y - y.mean()) / y.std() / NOISE**2
    variances = {
        "weights": (errors**2).mean(0) / np.diag(covariance),
        "fitted means": ((errors @ design.T) ** 2).mean(0) / np.sum(design @ covariance * design, axis=1),
    }
    return {name: round(100 * (ratio.mean() - 1), 1) for name, ratio in variances.items()}


def results(work, cases, options):
    def one(case):
        return kept("bias", [work.__name__, case], partial(work, *case), options.runs)

    done = dict(on_processes(one, cases, options.jobs))
    return pd.DataFrame([done[number] for number in range(len(cases))])


def nuts_section(options):
    table = results(against_nuts, [(*each, options.nuts_effort) for each in SMALL_PROBLEMS], options)
    table.index = pd.MultiIndex.from_tuples(SMALL_PROBLEMS, names=["experiment", "rows", "noise"])
    text = (
        f"The default fit, and `nuts` at effort {options.nuts_effort:g} on the same program, "
        "over 1,000 new rows. "
        "The noise is a share of the function's sd. Sds are compared by their medians, and means in units of "
        "NUTS's predictive sd. NUTS has Monte Carlo error too: its R-hat is that of its predictions."
    )
    return ["## Against long NUTS", text, markdown(table.round(2))]


def calibration_section(options):
    ranks = results(ranks_of_truth, [(seed,) for seed in range(options.simulations)], options)
    levels = (0.5, 0.9)
    table = pd.DataFrame(
        {f"{level:.0%} coverage": ((ranks - 0.5).abs() < level / 2).mean() for level in levels}
    )
    table["mean rank"] = ranks.mean()
    table["p of uniform ranks"] = ranks.apply(lambda own: stats.kstest(own, "uniform").pvalue)
    errors = " and ".join(f"{np.sqrt(level * (1 - level) / len(ranks)):.2f}" for level in levels)
    text = (
        f"{len(ranks)} tables of {SIMULATED_ROWS} rows are drawn from the prior of a 2-5-1 Gaussian "
        "network, and each is fitted by the default sampler. If it is right, each true value's rank among "
        f"the draws is uniform (Talts et al. 2018). The coverages have standard errors of {errors}; "
        "p is Kolmogorov and Smirnov's."
    )
    return ["## Simulation-based calibration", text, markdown(table.round(2).rename_axis("quantity"))]


def linear_section(options):
    keys, cases = (
        ["rows", "inputs", "correlation"],
        [(*each, seed) for each in LINEAR_PROBLEMS for seed in range(SEEDS)],
    )
    table = pd.DataFrame(cases, columns=[*keys, "seed"]).join(results(linear_bias, cases, options))
    text = f"Excess over the exact variance, in percent: mean ± standard error over {SEEDS} data sets."
    summary = with_errors(means_and_errors(table, keys, ["weights", "fitted means"]))
    return ["## Linear posteriors, known in closed form", text, markdown(summary)]


SECTIONS = {"nuts": nuts_section, "calibration": calibration_section, "linear": linear_section}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--nuts-effort", type=float, default=3)
    parser.add_argument("--simulations", type=int, default=200)
    parser.add_argument("--jobs", type=int, default=1, help="fits at once")
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="where finished fits are kept")
    parser.add_argument("--out", type=Path, default=Path("reports/bias.md"))
    options = parser.parse_args()
    parts = [part for name in options.only for part in SECTIONS[name](options)]
    write_markdown(options.out, "Bias of the default sampler", parts)


if __name__ == "__main__":
    main()
