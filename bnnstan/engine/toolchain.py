"""Finding CmdStan and its compiler, or installing them."""

import asyncio
import logging
import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from bnnstan.errors import StanError
from bnnstan.files import cache_folder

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

    def stanc(self, *arguments: str | Path, source: str = "") -> str:
        """stanc's output. Its complaint, with file and line, becomes the error."""
        done = subprocess.run(
            [self.cmdstan / "bin" / "stanc", *arguments],
            input=source,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        if done.returncode:
            raise StanError(done.stderr.strip() or f"stanc ended with status {done.returncode}.")
        return done.stdout


def find_toolchain() -> Toolchain | None:
    """The user's CmdStan if it is recent enough, otherwise ours if it is installed."""
    named = os.environ.get("CMDSTAN")
    if named:
        toolchain = Toolchain(Path(named).resolve())
        if not _is_usable(toolchain):
            raise StanError(
                f"CMDSTAN is {named}, which is not a built CmdStan {'.'.join(map(str, OLDEST_VERSION))} "
                "or newer. Correct it, or unset it to let bnnstan install its own."
            )
        return toolchain
    usual = [Toolchain(folder) for folder in (Path.home() / ".cmdstan").glob("cmdstan-*")]
    newest = max(filter(_is_usable, usual), key=lambda toolchain: toolchain.version, default=None)
    return newest or _installed()


def get_toolchain() -> Toolchain:
    return find_toolchain() or _install()


def _is_usable(toolchain: Toolchain) -> bool:
    built = (toolchain.cmdstan / "makefile").is_file() and any(toolchain.cmdstan.glob("bin/stanc*"))
    return built and toolchain.version >= OLDEST_VERSION


def _prefix() -> Path:
    return cache_folder() / f"cmdstan-{PINNED_VERSION}"


def _installed() -> Toolchain | None:
    if not (_prefix() / "complete").exists():
        return None
    return Toolchain(_prefix() / ("Library/bin/cmdstan" if os.name == "nt" else "bin/cmdstan"))


def _install() -> Toolchain:
    prefix = _prefix()
    prefix.parent.mkdir(parents=True, exist_ok=True)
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
