"""Amortized inference against NUTS and known answers. Trained networks are kept in runs/amortized."""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from reporting import kept, markdown, write_markdown

from bnnstan import BNNRegressor, amortized
from bnnstan.execution.results import result_key

WORK = Path("runs/amortized")
SIZES = (20, 80)
PARAMETERS = ["theta0", "theta1", "theta2", "sigma", "nu"]
INPUTS = pd.DataFrame({"x": np.random.default_rng(0).uniform(-3, 3, 5000)})
NORMAL_PROGRAM = Path(__file__).parents[1] / "tests" / "fixtures" / "normal.stan"


def timed(action):
    started = time.perf_counter(), time.process_time()
    result = action()
    return result, {
        "seconds": time.perf_counter() - started[0],
        "cpu_seconds": time.process_time() - started[1],
    }


def trained(name, train):
    if not (path := WORK / f"{name}-{result_key(Path(__file__).read_text())}.nc").exists():
        WORK.mkdir(parents=True, exist_ok=True)
        network, cost = timed(train)
        network.settings.update(cost)
        network.save(path)
    return amortized.load(path)


def sine_estimator():
    return trained("sine", lambda: amortized.train("sine.stan", INPUTS, sizes=SIZES, random_state=0))


def usual(x, p, rng):
    return p.theta0 + p.theta1 * np.sin(p.theta2 * x) + p.sigma * rng.standard_t(p.nu, len(x))


def sine_sets(count, seed, target=usual):
    """Simulated in NumPy, so that the check does not rest on the Stan program."""
    rng = np.random.default_rng(seed)
    truth = pd.DataFrame(rng.normal(size=(count, 4)), columns=PARAMETERS[:4])
    truth = truth.assign(
        theta2=truth["theta2"].abs(), sigma=truth["sigma"].abs(), nu=2 + rng.gamma(2, 10, count)
    )
    parts = []
    for p in truth.itertuples():
        x = rng.uniform(-3, 3, rng.integers(SIZES[0], SIZES[1] + 1))
        parts.append(pd.DataFrame({"set": p.Index, "x": x, "y": target(x, p, rng)}))
    return pd.concat(parts), truth


def infer(estimator, table, **options):
    return estimator.infer_groups(table[["x"]], table["y"], table["set"], random_state=0, **options)


def nuts(rows, **options):
    return BNNRegressor("nuts", stan_file="sine.stan", random_state=0, **options).fit(rows[["x"]], rows["y"])


def of_kind(summary, kind):
    return summary[[f"{name}_{kind}" for name in PARAMETERS]].set_axis(PARAMETERS, axis=1)


def accuracy():
    estimator, (table, truth) = sine_estimator(), sine_sets(200, 1)
    fits = [
        nuts(rows, effort=0.05, warmup=300, draws=500, chains=2).fit_.parameters
        for _, rows in table.groupby("set")
    ]
    mean, sd = (
        pd.DataFrame([{name: how(fit[name]) for name in PARAMETERS} for fit in fits])
        for how in (np.mean, np.std)
    )
    rows = {}
    for name, options in {
        "network alone": {"correct": False, "refit": False},
        "importance-corrected": {"refit": False},
        "default, with refits": {},
    }.items():
        summary = infer(estimator, table, **options).summary()
        covers = (of_kind(summary, "lower") <= truth) & (truth <= of_kind(summary, "upper"))
        errors = (of_kind(summary, "mean") - mean).abs() / sd
        rows["Median distance from NUTS's mean, in its sd", name] = errors.median()
        rows["Coverage of 95% intervals", name] = covers.mean()
    results = pd.DataFrame(rows).T.sort_index(level=0, sort_remaining=False).rename_axis(["measure", "draws"])
    failed = summary["failed"].replace("", "none").value_counts().rename("data sets")
    return [
        "200 data sets from the prior. The reference is NUTS with 2 × (300 + 500) iterations.",
        markdown(results),
        markdown(failed.to_frame()),
        "Simulation-based calibration of the network alone, on 1,000 of the program's own simulations:",
        markdown(estimator.calibration()),
    ]


def speed():
    estimator, table = sine_estimator(), sine_sets(1000, 2)[0]
    sample = [rows for _, rows in table.groupby("set")][:20]
    nuts(sample[0])
    each = timed(lambda: [nuts(rows) for rows in sample])[1]["seconds"] / len(sample)
    training, rows = estimator.settings, {}
    for name, options in {"default, with refits": {}, "checks but no refits": {"refit": False}}.items():
        result, cost = timed(partial(infer, estimator, table, **options))
        rows[name] = {
            "seconds": cost["seconds"],
            "refitted": int((result.checks["method"] == "nuts").sum()),
            "times faster than NUTS": 1000 * each / cost["seconds"],
            "break-even data sets": round(training["cpu_seconds"] / (each - cost["seconds"] / 1000)),
        }
    return [
        f"Training took {training['cpu_seconds']:.0f} CPU seconds, all charged in the break-even count. "
        f"The default `nuts` took {each:.2f} s a data set, over the first 20. The times are for 1,000 sets.",
        markdown(pd.DataFrame.from_dict(rows, orient="index").astype(object).rename_axis("inference")),
    ]


MISSPECIFIED = {
    "none": usual,
    "level shifted by 6": lambda x, p, rng: usual(x, p, rng) + 6,
    "amplitude 6": lambda x, p, rng: usual(x, p._replace(theta1=6), rng),
    "noise scale 6": lambda x, p, rng: usual(x, p._replace(sigma=6), rng),
    "parabola added, x²": lambda x, p, rng: usual(x, p, rng) + x**2 - 3,
    "trend added, 2x": lambda x, p, rng: usual(x, p, rng) + 2 * x,
    "a tenth of rows 15 too high": lambda x, p, rng: usual(x, p, rng) + 15 * (np.arange(len(x)) % 10 == 0),
    "milder: a phase shift of 1.5": lambda x, p, rng: usual(x + 1.5 / p.theta2, p, rng),
}


def misspecification():
    estimator, rows = sine_estimator(), {}
    for name, target in MISSPECIFIED.items():
        count = 1000 if target is usual else 100
        checks = infer(estimator, sine_sets(count, 3, target)[0], refit=False).checks
        rows[name] = {
            "data sets": str(count),
            "flagged by MMD": np.mean(checks["mmd_p"] <= 0.05),
            "flagged by any check": np.mean(checks["failed"] != ""),
        }
    return [markdown(pd.DataFrame.from_dict(rows, orient="index").rename_axis("misspecification"))]


def normal_sets(count, dimension, prior_mean, seed):
    rng = np.random.default_rng(seed)
    y = prior_mean + rng.normal(size=(2, count * dimension)).sum(axis=0)
    return np.tile(np.eye(dimension), (count, 1)), y, np.repeat(np.arange(count), dimension)


def self_consistency(dimension=10):
    rows = {}
    for weight, count in ((0, 32), (1, 32), (1, 256)):
        options = {"self_consistency": weight, "effort": 0.2, "random_state": 0}
        train = partial(amortized.train, NORMAL_PROGRAM, *normal_sets(count, dimension, 2, 0), **options)
        estimator = trained(f"normal-{weight}-{count}", train)
        for prior_mean in (0, 2):
            X, y, groups = normal_sets(200, dimension, prior_mean, 1)
            summary = estimator.infer_groups(
                X, y, groups, refit=False, correct=False, random_state=0
            ).summary()
            rows[str(prior_mean), f"λ = 1 on {count} sets" if weight else "plain"] = {
                "RMSE of the mean": np.sqrt(
                    np.mean((summary.filter(like="_mean").to_numpy().ravel() - y / 2) ** 2)
                ),
                "RMSE of the sd": np.sqrt(np.mean((summary.filter(like="_sd").to_numpy() - 0.5**0.5) ** 2)),
                "median Pareto k": summary["pareto_k"].median(),
            }
    return [
        f"θ ~ N(0, I) and y ~ N(θ, I) in {dimension} dimensions, whose posterior is N(y/2, I/2). The loss "
        "used unlabelled sets from a prior mean of 2. All networks took 4,000 steps, and their "
        "uncorrected draws are scored on 200 new sets. The 1,000 draws alone give errors of 0.022 and 0.016.",
        markdown(
            pd.DataFrame(rows)
            .T.sort_index(level=0, sort_remaining=False)
            .rename_axis(["prior mean of the test data", "training"])
        ),
    ]


def comparison():
    network = trained("comparison", lambda: amortized.train_comparison(INPUTS, sizes=SIZES, random_state=0))
    calibration = network.calibration(10)
    error = np.average(
        (calibration["probability"] - calibration["was_true"]).abs(), weights=calibration["count"]
    )
    picks = np.eye(len(network.names))[network.simulated.argmax(axis=-1)].mean(axis=1)
    return [
        f"Training took {network.settings['cpu_seconds']:.0f} CPU seconds. On 2,000 new simulations from "
        f"each model, the expected calibration error is {error:.3f}.",
        markdown(calibration),
        "How often each model was the most probable one:",
        markdown(pd.DataFrame(picks, pd.Index(network.names, name="true model"), network.names)),
    ]


SECTIONS = {
    "accuracy": ("Accuracy on the sine model", accuracy),
    "speed": ("Speed", speed),
    "misspecification": ("The MMD check", misspecification),
    "self-consistency": ("Self-consistency", self_consistency),
    "comparison": ("Model comparison", comparison),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"print only these, from: {', '.join(SECTIONS)}")
    chosen, parts = parser.parse_args().sections, []
    for name in chosen or SECTIONS:
        heading, section = SECTIONS[name]
        parts += [f"## {heading}", *kept("amortized", name, section)]
    if chosen:
        print("\n\n".join(parts))
    else:
        write_markdown("reports/amortized.md", "Amortized inference", parts)


if __name__ == "__main__":
    main()
