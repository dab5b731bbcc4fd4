"""Compiling a flat Stan program into the cache."""

import logging
import platform
import re
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from filelock import FileLock

from bnnstan.engine.process import run_supervised
from bnnstan.engine.stanc import translate
from bnnstan.engine.toolchain import Toolchain, get_toolchain
from bnnstan.errors import StanError
from bnnstan.files import cache_folder, digest, replacing, require_writable_cache

LIBRARY, EXECUTABLE = "model.so", "model.exe"

_NATIVE = Path(__file__).with_name("native")
_BRIDGE = _NATIVE / "bridge.hpp"
_TUNING = "-mcpu=native" if platform.machine().lower() in ("arm64", "aarch64") else "-march=native"
# Objects that every program shares.
_RUNTIME = ("tbb.o", "main.o", "sundials.o")
_SOLVERS = re.compile(r"\b(ode_|integrate_ode|dae|solve_|algebra_solver|laplace_)\w*\s*\(")

_log = logging.getLogger(__name__)


def build(source: str, executable: bool = False, optimise: bool = True) -> Path:
    """The folder holding the program's library and, if asked for, its CmdStan executable.

    `optimise=False` uses CmdStan's default flags, as the baseline of benchmarks.
    """
    toolchain = get_toolchain()
    variables = ["STAN_THREADS=true", "PRECOMPILED_HEADERS=false"]
    # Stan's range checks stay on. They cost 2% of a gradient at most, and a bad index would crash Python.
    if optimise:
        variables += [f"TUNING={_TUNING}"]
    if platform.system() == "Linux":
        variables += ["TBB_LIB=", "TBB_INC=", "TBB_INTERFACE_NEW="]
    family = cache_folder() / "programs" / digest(_describe(toolchain), *variables)
    if _SOLVERS.search(source):
        variables += ["SOLVERS=sundials.o"]
    folder = family / digest(source, _BRIDGE.read_text(), *variables)
    goals = [LIBRARY, EXECUTABLE] if executable else [LIBRARY]
    if all((folder / goal).exists() for goal in goals):
        return folder

    require_writable_cache(folder)
    with FileLock(f"{folder}.lock"), tempfile.TemporaryDirectory(prefix="bnnstan-") as scratch:
        goals = [goal for goal in goals if not (folder / goal).exists()]
        if goals:
            _log.warning("Compiling the Stan program (a few minutes, once)")
            work = Path(scratch)
            (work / "model.hpp").write_text(translate(source, "--O1" if optimise else "--O0"), "utf-8")
            kept = [*(family / name for name in _RUNTIME), folder / "model.o"]
            _make(toolchain, work, goals, variables, [path for path in kept if path.exists()])
            # Each file appears whole or not at all, so a killed build leaves nothing to distrust.
            for path in [*kept, *(folder / goal for goal in goals)]:
                if (work / path.name).exists() and not path.exists():
                    with replacing(path) as staged:
                        shutil.copy(work / path.name, staged)
    return folder


def _make(
    toolchain: Toolchain, work: Path, goals: list[str], variables: list[str], reused: list[Path]
) -> None:
    if " " in str(work):
        raise StanError(f"make cannot build in {work}. Set TMPDIR to a folder with no space in its path.")
    for path in [*_NATIVE.glob("*.*"), *reused]:
        shutil.copyfile(path, work / path.name)
    run_supervised(
        [
            "make",
            "--silent",
            "--jobs=2",
            "--file=makefile",
            f"--file={work.as_posix()}/build.mk",
            *(f"--old-file={work.as_posix()}/{path.name}" for path in reused),
            f"WORK={work.as_posix()}",
            f"GOALS={' '.join(goals)}",
            *variables,
        ],
        log=work / "make.log",
        failure="The C++ compiler failed. It needs about 4 GB of memory and some free disk space.",
        cwd=toolchain.cmdstan,
        environment=toolchain.environment | {"TMPDIR": str(work)},
    )


@cache
def _describe(toolchain: Toolchain) -> str:
    """All that shapes the shared objects: CmdStan, the compiler, this CPU and our headers."""
    environment = toolchain.environment
    # The predefined macros spell out the compiler's version and the CPU's instruction sets.
    macros = subprocess.run(
        [*toolchain.compiler, _TUNING, "-dM", "-E", "-x", "c++", "-"],
        input="",
        capture_output=True,
        text=True,
        env=environment,
    ).stdout
    files = [*sorted(set(_NATIVE.glob("*.*")) - {_BRIDGE}), *toolchain.cmdstan.glob("make/local")]
    return digest(
        str(toolchain.cmdstan),
        str(toolchain.version),
        *sorted(macros.splitlines()),
        *(environment.get(name, "") for name in ("CXX", "CXXFLAGS", "CPPFLAGS", "LDFLAGS")),
        *(path.read_text() for path in files),
    )
