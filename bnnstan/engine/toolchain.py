"""Finding CmdStan and its compiler, or installing them."""

import asyncio
import logging
import os
import re
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from filelock import FileLock

from bnnstan.errors import StanError
from bnnstan.files import cache_folder, require_writable_cache

PINNED_VERSION = "2.39.0"
OLDEST_VERSION = (2, 36)

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Toolchain:
    cmdstan: Path

    @property
    def version(self) -> tuple[int, ...]:
        found = re.search(r"^CMDSTAN_VERSION := (\d+)\.(\d+)\.(\d+)", self._makefile.read_text(), re.M)
        return tuple(map(int, found.groups())) if found else ()

    @property
    def _makefile(self) -> Path:
        return self.cmdstan / "makefile"

    @property
    def environment(self) -> dict[str, str]:
        """Variables for a build. A conda CmdStan has its compiler beside it."""
        # An outer make would pass on its own options and variables.
        variables = {name: value for name, value in os.environ.items() if name != "MAKEFLAGS"}
        tools = self.cmdstan.parent
        compilers = sorted([*tools.glob("*-conda-*-c++"), *tools.glob("*-apple-*-clang++")])
        if compilers:
            variables["PATH"] = f"{tools}{os.pathsep}{variables.get('PATH', '')}"
            variables["CXX"] = compilers[0].name
        return variables

    @property
    def compiler(self) -> list[str]:
        """The compiler's command, with any flags that CXX gives it."""
        return shlex.split(self.environment.get("CXX", "")) or ["c++"]

    @property
    def stanc(self) -> Path:
        return self.cmdstan / "bin" / "stanc"

    def locate(self, tool: str) -> str | None:
        return shutil.which(tool, path=self.environment.get("PATH"))

    @property
    def fault(self) -> str | None:
        """Why programs cannot be built with it, if they cannot."""
        if not (self._makefile.is_file() and os.access(self.stanc, os.X_OK)):
            return "is not a built CmdStan"
        if self.version < OLDEST_VERSION:
            return f"is older than {'.'.join(map(str, OLDEST_VERSION))}"
        for tool in (self.compiler[0], "make"):
            if not self.locate(tool):
                return f"needs {tool}, which is not on PATH"
        return _stanc_fault(self.stanc)


@cache
def _stanc_fault(stanc: Path) -> str | None:
    try:
        subprocess.run([stanc, "--version"], capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return "has a stanc that does not run on this machine"
    return None


def find_toolchain() -> Toolchain | None:
    """The user's CmdStan if it can be used, otherwise ours if it is installed."""
    if sys.platform == "win32":
        raise StanError(
            "bnnstan does not run on Windows itself. Install WSL (`wsl --install`) and use bnnstan inside it."
        )
    if named := os.environ.get("CMDSTAN"):
        toolchain = Toolchain(Path(named).resolve())
        if fault := toolchain.fault:
            raise StanError(
                f"CMDSTAN is {named}, which {fault}. Correct that, or unset it to let bnnstan choose."
            )
        return toolchain
    usable = [toolchain for toolchain in usual_toolchains() if not toolchain.fault]
    return max(usable, key=lambda toolchain: toolchain.version, default=None) or _installed()


def usual_toolchains() -> list[Toolchain]:
    """Those in the folder where cmdstanpy and cmdstanr install them, usable or not."""
    folders = (Path.home() / ".cmdstan").glob("cmdstan-*")
    return [Toolchain(folder) for folder in sorted(folders) if folder.is_dir()]


def get_toolchain() -> Toolchain:
    return find_toolchain() or _install()


def _prefix() -> Path:
    return cache_folder() / f"cmdstan-{PINNED_VERSION}"


def _installed() -> Toolchain | None:
    if not (_prefix() / "complete").exists():
        return None
    return Toolchain(_prefix() / "bin" / "cmdstan")


def _install() -> Toolchain:
    prefix = _prefix()
    require_writable_cache(prefix.parent)
    with FileLock(f"{prefix}.lock"):
        if not _installed():
            # Conda packages hold their own path, so they cannot be staged elsewhere and moved.
            # Whatever lacks the marker is the remains of an interrupted install.
            shutil.rmtree(prefix, ignore_errors=True)
            _log.warning(
                "Fetching CmdStan %s and a C++ compiler from conda-forge (about 210 MB, once) into %s",
                PINNED_VERSION,
                prefix,
            )
            try:
                _run_coroutine(prefix)
            except Exception as error:
                raise StanError(
                    f"Could not install CmdStan from conda-forge: {error}\n"
                    "Check the network and the free disk space and run again, or set CMDSTAN to your own."
                ) from error
            shutil.rmtree(prefix / "downloads", ignore_errors=True)
            # GCC's specs file holds the prefix, and would split it at each space.
            for specs in prefix.glob("lib/gcc/*/*/specs"):
                specs.write_bytes(
                    specs.read_bytes().replace(bytes(prefix), bytes(prefix).replace(b" ", b"\\ "))
                )
            (prefix / "complete").touch()
    toolchain = _installed()
    assert toolchain
    return toolchain


def _run_coroutine(prefix: Path) -> None:
    # A notebook's thread already runs an event loop, so this one gets its own thread.
    loop = asyncio.new_event_loop()
    task = loop.create_task(_fetch(prefix))
    with ThreadPoolExecutor(1) as pool:
        try:
            pool.submit(loop.run_until_complete, task).result()
        finally:
            loop.call_soon_threadsafe(task.cancel)
    loop.close()


async def _fetch(prefix: Path) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        [f"cmdstan=={PINNED_VERSION}"],
        gateway=rattler.Gateway(cache_dir=prefix / "downloads"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=prefix / "downloads", show_progress=False)
