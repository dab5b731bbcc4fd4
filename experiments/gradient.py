"""Times a gradient against the plain form (Stan's tanh, CmdStan's default flags), and a first compile."""

import os
import re
import tempfile
import time
import timeit
from dataclasses import replace

import numpy as np
import pandas as pd
from reporting import markdown, write_markdown

from bnnstan import BNNRegressor, data
from bnnstan.engine.program import parse_program
from bnnstan.engine.toolchain import get_toolchain


def plain_form(program):
    source = program.source.replace("return inv_logit(z);", "return tanh(z);")
    source, changes = re.subn(r"return \[2, 2, -1\]';", "return [1, 1, 0]';", source)
    assert changes == 1 and "return tanh(z);" in source
    return replace(parse_program(source), optimise=False)


def compile_seconds():
    os.environ["CMDSTAN"] = str(get_toolchain().cmdstan)
    with tempfile.TemporaryDirectory() as os.environ["BNNSTAN_CACHE"]:
        started = time.perf_counter()
        BNNRegressor().compile()
        return time.perf_counter() - started


def main():
    X, y = data.load_energy()
    fit = (
        BNNRegressor(likelihood="gaussian", hidden=(20, 20), prior="isotropic", effort=0.05)
        .fit(X[:614], y[:614])
        .fit_
    )
    model, position = fit.design.model(fit.training), fit.positions[-1]
    gradients = {
        "bnnstan": model.gradient(),
        "plain": replace(model, program=plain_form(model.program)).gradient(),
    }
    np.testing.assert_allclose(
        *(np.hstack(each(position)) for each in gradients.values()), rtol=1e-6, atol=1e-6
    )
    # The forms take turns, so that a drift in the machine's speed hits both.
    rounds = [
        {
            name: 1e6 * timeit.timeit(lambda each=each: each(position), number=200) / 200
            for name, each in gradients.items()
        }
        for _ in range(11)
    ]
    table = pd.DataFrame(rounds).median().rename_axis("form").to_frame("microseconds")
    table["times faster"] = table["microseconds"]["plain"] / table["microseconds"]
    parts = [
        "One gradient of the Gaussian program: 614 rows, 8-20-20-1, one core, median of 11 rounds of 200.",
        markdown(table),
        f"The default program's first compile, into an empty cache, took {compile_seconds():.0f} s.",
    ]
    write_markdown("reports/gradient.md", "Gradient and compile times", parts)


if __name__ == "__main__":
    main()
