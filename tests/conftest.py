import os
import sys

import matplotlib
import pytest
from helpers import quick, wavy
from hypothesis import settings

# The amortized extra cannot be installed before Python 3.12.
collect_ignore = ["amortized"] if sys.version_info < (3, 12) else []

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


def pytest_sessionfinish(session):
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and os.environ.get("BNNSTAN_FORBID_SKIPS"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def fitted():
    """One small fit of the default model, shared by many tests. Do not change it."""
    return quick(effort=0.3).fit(*wavy(200))


@pytest.fixture(scope="session")
def saved(fitted, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model.nc"
    fitted.save(path)
    return path
