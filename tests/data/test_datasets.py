import threading
from types import SimpleNamespace

import pandas as pd
import pytest
import ucimlrepo

from bnnstan import BnnstanError
from bnnstan.data import load_energy, load_uci


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    def refuse(id):
        raise ConnectionError("Error connecting to server")

    monkeypatch.setenv("BNNSTAN_CACHE", str(tmp_path))
    monkeypatch.setattr(ucimlrepo, "fetch_ucirepo", refuse)


def test_energy_needs_no_network():
    X, y = load_uci(242)
    assert X.shape == (768, 8)
    assert (y.min(), y.max(), load_energy("cooling_load")[1].max()) == (6.01, 43.1, 48.03)


def test_a_download_is_cached(monkeypatch):
    data = SimpleNamespace(
        features=pd.DataFrame({"a": [1, 2]}), targets=pd.DataFrame({"s": [3, 4], "t": [5, 6]})
    )
    with monkeypatch.context() as online:
        online.setattr(ucimlrepo, "fetch_ucirepo", lambda id: SimpleNamespace(data=data))
        assert load_uci(165)[1].tolist() == [3, 4]
    X, y = load_uci(165, "t")
    assert (X["a"].tolist(), y.tolist()) == ([1, 2], [5, 6])


def test_being_offline_is_explained():
    with pytest.raises(BnnstanError, match=r"UCI data set 165.*that you are online"):
        load_uci(165)


def test_a_silent_server_is_given_up_on(monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(ucimlrepo, "fetch_ucirepo", lambda id: release.wait())
    with pytest.raises(BnnstanError, match=r"no answer in 0\.05 s"):
        load_uci(165, timeout=0.05)
    release.set()
