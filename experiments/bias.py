"""mclmc's bias in variance at the default settings, on linear posteriors that are known in closed form."""

import numpy as np
import pandas as pd
from reporting import markdown, write_markdown

from bnnstan import BNNRegressor
from bnnstan.report.tables import means_and_errors, with_errors

NOISE, SEEDS = 0.5, 4
# Rows, inputs, and the correlation of any two inputs. The last table is large enough for minibatches.
PROBLEMS = [
    (100, 5, 0),
    (100, 5, 0.9),
    (200, 50, 0),
    (200, 50, 0.5),
    (300, 200, 0),
    (100, 600, 0),
    (100, 600, 0.5),
    (21_000, 10, 0.5),
]


def bias(rows, inputs, correlation, seed):
    rng = np.random.default_rng(seed)
    X = np.sqrt(1 - correlation) * rng.normal(size=(rows, inputs)) + np.sqrt(correlation) * rng.normal(
        size=(rows, 1)
    )
    y = X[:, 0] + 0.6 * rng.normal(size=rows)
    known_noise = {"noise_floor": NOISE, "noise_prior_scale": 1e-6}
    model = BNNRegressor(
        likelihood="gaussian", hidden=(), prior="isotropic", stan_data=known_noise, random_state=seed
    )
    parameters = model.fit(X, y).fit_.parameters
    draws = np.concatenate([parameters["W_out"][..., 0], parameters["b_out"]], axis=-1).reshape(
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


def main():
    keys = ["rows", "inputs", "correlation"]
    results = pd.DataFrame(
        dict(zip(keys, problem, strict=True)) | bias(*problem, seed)
        for problem in PROBLEMS
        for seed in range(SEEDS)
    )
    table = with_errors(means_and_errors(results, keys, ["weights", "fitted means"]))
    text = f"Excess over the exact variance, in percent: mean ± standard error over {SEEDS} data sets."
    write_markdown("reports/bias.md", "mclmc's bias in variance", [text, markdown(table)])


if __name__ == "__main__":
    main()
