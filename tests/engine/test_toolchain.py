import pytest

from bnnstan import StanError
from bnnstan.cli import main
from bnnstan.engine import build, toolchain


@pytest.fixture(autouse=True)
def bare_machine(monkeypatch, tmp_path):
    monkeypatch.delenv("CMDSTAN", raising=False)
    monkeypatch.delenv("CXX", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "tools"))
    for tool in ("c++", "make"):
        fake_tool(tmp_path / "tools" / tool)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("BNNSTAN_CACHE", str(tmp_path / "cache"))


def fake_tool(path, script="exit 0"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def fake_cmdstan(folder, version, stanc="exit 0"):
    fake_tool(folder / "bin" / "stanc", stanc)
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


@pytest.mark.parametrize(
    ("version", "stanc", "absent", "reason"),
    [
        ("2.35.0", "exit 0", None, "is older than 2.36"),
        ("2.39.0", "exit 126", None, "has a stanc that does not run"),
        ("2.39.0", "exit 0", ".cmdstan/cmdstan-x/bin/stanc", "is not a built CmdStan"),
        ("2.39.0", "exit 0", "tools/c++", "needs c++"),
        ("2.39.0", "exit 0", "tools/make", "needs make"),
    ],
)
def test_an_unusable_cmdstan_is_passed_over_and_doctor_says_why(
    version, stanc, absent, reason, monkeypatch, tmp_path, capsys
):
    async def fetch(prefix):
        fake_cmdstan(prefix / "bin" / "cmdstan", "2.39.0")

    monkeypatch.setattr(toolchain, "_fetch", fetch)
    theirs = fake_cmdstan(tmp_path / ".cmdstan" / "cmdstan-x", version, stanc)
    if absent:
        (tmp_path / absent).unlink()
    assert toolchain.get_toolchain().cmdstan.is_relative_to(tmp_path / "cache")
    main(["doctor"])
    assert f"Passed over {theirs}, which {reason}" in capsys.readouterr().out


def test_cxx_may_have_flags_and_they_change_the_cache_key(monkeypatch, tmp_path):
    theirs = fake_cmdstan(tmp_path / ".cmdstan" / "cmdstan-2.39.0", "2.39.0")
    fake_tool(tmp_path / "tools" / "my++")
    keys = set()
    for flags in ("-m64", "-m64 -DNAME='a b'"):
        monkeypatch.setenv("CXX", f"my++ {flags}")
        assert toolchain.find_toolchain().cmdstan == theirs
        keys.add(build._describe.__wrapped__(toolchain.find_toolchain()))
    assert len(keys) == 2


def test_windows_is_refused_before_any_download(monkeypatch, tmp_path):
    monkeypatch.setattr(toolchain, "_fetch", lambda prefix: pytest.fail("It began to download."))
    with monkeypatch.context() as patch, pytest.raises(StanError, match="WSL"):
        patch.setattr("sys.platform", "win32")
        toolchain.get_toolchain()
    assert not (tmp_path / "cache").exists()
