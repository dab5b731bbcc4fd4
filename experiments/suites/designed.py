"""Small designed experiments: Latin hypercubes, with noise of 8% of the function's sd."""

import numpy as np
from scipy.stats import qmc

from suites.problem import Problem, from_arrays

NOISE, TEST_ROWS = 0.08, 1000


def branin(x1, x2):
    bowl = (x2 - 5.1 * x1**2 / (4 * np.pi**2) + 5 * x1 / np.pi - 6) ** 2
    return bowl + 10 * (1 - 1 / (8 * np.pi)) * np.cos(x1) + 10


def borehole(radius, reach, upper, upper_head, lower, lower_head, length, conductivity):
    spread = np.log(reach / radius)
    resistance = 1 + 2 * length * upper / (spread * radius**2 * conductivity) + upper / lower
    return 2 * np.pi * upper * (upper_head - lower_head) / (spread * resistance)


def friedman(x1, x2, x3, x4, x5, *irrelevant):
    return 10 * np.sin(np.pi * x1 * x2) + 20 * (x3 - 0.5) ** 2 + 10 * x4 + 5 * x5


def quadratic(x1, x2, x3):
    return 80 + 4 * x1 + 2 * x2 - 3 * x3 - 6 * x1**2 - 4 * x2**2 - 2 * x3**2 + 3 * x1 * x2 - 2 * x2 * x3


# The function, its number of rows, and the lowest and highest value of each input.
EXPERIMENTS = {
    "branin": (branin, 40, [-5, 0], [10, 15]),
    "borehole": (
        borehole,
        60,
        [0.05, 100, 63_070, 990, 63.1, 700, 1120, 9855],
        [0.15, 50_000, 115_600, 1110, 116, 820, 1680, 12_045],
    ),
    "friedman": (friedman, 80, [0] * 10, [1] * 10),
    "quadratic": (quadratic, 36, [-1] * 3, [1] * 3),
}


def experiment(name: str, seed: int = 0, rows: int | None = None, noise: float = NOISE) -> Problem:
    function, usual_rows, lowest, highest = EXPERIMENTS[name]
    rows, rng = rows or usual_rows, np.random.default_rng(seed)
    design = qmc.LatinHypercube(len(lowest), seed=rng).random(rows)
    X = qmc.scale(np.r_[design, rng.random((TEST_ROWS, len(lowest)))], lowest, highest)
    truth = function(*X.T)
    return from_arrays(name, X, truth + noise * truth.std() * rng.normal(size=len(X)), rows, seed=seed)


def problems(seeds: int = 3) -> list[Problem]:
    return [experiment(name, seed) for name in EXPERIMENTS for seed in range(seeds)]
