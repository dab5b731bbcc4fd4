import pytest

from bnnstan import StanError
from bnnstan.engine import toolchain


@pytest.fixture(autouse=True)
def bare_machine(monkeypatch, tmp_path):
    monkeypatch.delenv("CMDSTAN", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("BNNSTAN_CACHE", str(tmp_path / "cache"))


def fake_cmdstan(folder, version):
    (folder / "bin").mkdir(parents=True)
    (folder / "bin" / "stanc").touch()
    (folder / "makefile").write_text(f"CMDSTAN_VERSION := {version}\n")
    return folder


def test_the_users_cmdstan_comes_first(monkeypatch, tmp_path):
    fake_cmdstan(tmp_path / ".cmdstan" / "cmdstan-2.20.0", "2.20.0")
    assert toolchain.find_toolchain() is None
    usual = fake_cmdstan(tmp_path / ".cmdstan" / "cmdstan-2.39.0", "2.39.0")
    assert toolchain.get_toolchain().cmdstan == usual
    monkeypatch.setenv("CMDSTAN", str(named := fake_cmdstan(tmp_path / "mine", "2.38.0")))
    assert toolchain.get_toolchain().cmdstan == named
    monkeypatch.setenv("CMDSTAN", str(tmp_path))
    with pytest.raises(StanError, match="not a built CmdStan"):
        toolchain.get_toolchain()


def test_an_interrupted_download_is_started_afresh(monkeypatch, caplog):
    async def interrupted(prefix):
        fake_cmdstan(prefix / "bin" / "cmdstan", "0.0.0")
        raise ConnectionError("connection reset")

    async def whole(prefix):
        fake_cmdstan(prefix / "bin" / "cmdstan", "2.39.0")

    monkeypatch.setattr(toolchain, "_fetch", interrupted)
    with pytest.raises(StanError, match="connection reset"):
        toolchain.get_toolchain()
    assert toolchain.find_toolchain() is None
    monkeypatch.setattr(toolchain, "_fetch", whole)
    assert toolchain.get_toolchain().version == (2, 39, 0)
    assert "Fetching CmdStan" in caplog.text
