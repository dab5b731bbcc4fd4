"""Real runs of stanc and the C++ compiler."""

import shutil

import numpy as np
import pytest
from helpers import FIXTURES

from bnnstan import InputError, StanError
from bnnstan.engine import stanc
from bnnstan.engine.model import Model
from bnnstan.engine.program import parse_program, read_program
from bnnstan.engine.toolchain import get_toolchain
from bnnstan.files import STAN_FOLDER

# One program for both faults, since each compile takes a minute.
DECAY = """
functions {
  vector change(real t, vector amount, real rate) { return -rate * amount; }
}
data {
  int contract_v1, N, want_location, want_log_lik, want_y_rep, chosen;
  matrix[N, 1] X;
  vector[N] y, case_weight;
  real likelihood_weight;
}
parameters {
  real rate;
}
model {
  target += ode_bdf(change, y, 0, {2.0}, rate)[1, chosen];
}
generated quantities {
  vector[N] log_lik, y_rep;
}
"""


def decay(chosen):
    rows = {"X": np.zeros((2, 1)), "y": np.array([3.0, 5.0]), "case_weight": np.ones(2)}
    return Model(parse_program(DECAY), rows, {"chosen": chosen}).gradient()(np.array([0.5]))


def test_a_stiff_solver_links_and_is_differentiated():
    amount, slope = decay(chosen=2)
    assert [amount, *slope] == pytest.approx([5 * np.exp(-1), -10 * np.exp(-1)], rel=1e-4)


@pytest.mark.parametrize("chosen", [0, 3, 10**9])
def test_an_index_out_of_range_gives_stans_message(chosen):
    with pytest.raises(StanError, match=r"out of range.*line 15"):
        decay(chosen)


def test_only_the_exact_sources_that_we_ship_count_as_bundled(tmp_path):
    copy = read_program(shutil.copy(STAN_FOLDER / "gaussian.stan", tmp_path))
    assert copy.is_bundled and parse_program(copy.source).is_bundled
    assert not parse_program(copy.source.replace("model {", "model {\n  target += y[N + 1];")).is_bundled


def test_a_program_tells_its_declarations():
    program = read_program(FIXTURES / "normal.stan")
    assert [program.declarations[name] for name in ("N", "y_raw", "X_raw")] == [
        ("int", 0),
        ("real", 1),
        ("real", 2),
    ]
    assert program.parameters == ("theta",)


@pytest.mark.parametrize("name", ["Smith, J", "naïve folder"])
def test_the_users_includes_win_and_each_edit_is_seen(name, tmp_path):
    folder = shutil.copytree(STAN_FOLDER, tmp_path / name)
    activation = folder / "include" / "activation.stan"
    activation.write_text(activation.read_text() + "\n#include extra.stan\n")
    for number in (1, 2):
        (folder / "extra.stan").write_text(f"real extra() {{ return {number}234; }}\n")
        assert f"return {number}234;" in stanc.flatten(folder / "gaussian.stan")
    (folder / "extra.stan").write_text("real extra() { return [1]; }\n")
    with pytest.raises(StanError) as caught:
        stanc.flatten(folder / "gaussian.stan")
    assert str(folder / "extra.stan") in str(caught.value)


def test_stanc_is_asked_each_question_once(monkeypatch):
    source = stanc.flatten(STAN_FOLDER / "gaussian.stan")
    declared = stanc.describe(source)
    monkeypatch.setattr(stanc, "_run", lambda *_: pytest.fail("stanc ran again"))
    assert stanc.describe(stanc.flatten(STAN_FOLDER / "gaussian.stan")) == declared


def test_a_cache_that_cannot_be_written_names_its_variable(monkeypatch, tmp_path):
    monkeypatch.setenv("CMDSTAN", str(get_toolchain().cmdstan))
    # No permission stops the superuser, but nobody can make a folder inside a file.
    (tmp_path / "file").touch()
    monkeypatch.setenv("BNNSTAN_CACHE", str(tmp_path / "file" / "cache"))
    program = read_program(STAN_FOLDER / "gaussian.stan")
    with pytest.raises(InputError, match="Set BNNSTAN_CACHE"):
        program.compile()
