import os

import pytest


@pytest.fixture(params=range(int(os.environ.get("BNNSTAN_TEST_SEEDS", 1))))
def seed(request):
    """A seed gives other draws on another CPU, so a statistical test must hold for any."""
    return request.param
