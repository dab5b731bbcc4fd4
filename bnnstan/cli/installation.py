"""The commands that concern the installation."""

import platform
import shutil
from argparse import Namespace
from importlib.metadata import version

from bnnstan import __version__
from bnnstan.engine.build import LIBRARY
from bnnstan.engine.toolchain import PINNED_VERSION, find_toolchain, usual_toolchains
from bnnstan.errors import InputError
from bnnstan.files import STAN_FOLDER, cache_folder


def init(options: Namespace) -> None:
    for source in STAN_FOLDER.rglob("*.stan"):
        copy = options.folder / source.relative_to(STAN_FOLDER)
        if copy.exists() and copy.read_bytes() != source.read_bytes():
            raise InputError(f"{copy} exists and has been edited. Nothing was copied; choose another folder.")
    for source in STAN_FOLDER.rglob("*.stan"):
        copy = options.folder / source.relative_to(STAN_FOLDER)
        if not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            # Without the permissions, since the installed files may be read-only.
            shutil.copyfile(source, copy)
    print(f"Copied the Stan programs. Edit, then fit with --stan-file {options.folder / 'adaptive.stan'}")


def doctor(options: Namespace) -> None:
    cache, toolchain = cache_folder(), find_toolchain()
    programs = cache / "programs"
    size = sum(path.stat().st_size for path in programs.rglob("*") if path.is_file())
    facts = {
        "bnnstan": __version__,
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "libraries": ", ".join(
            f"{name} {version(name)}" for name in ("arviz", "numpy", "pandas", "scikit-learn")
        ),
        "CmdStan": f"none yet; the first fit installs {PINNED_VERSION} from conda-forge",
        "cache": f"{cache} (safe to delete; BNNSTAN_CACHE moves it)",
        "programs": f"{len(list(programs.glob(f'*/*/{LIBRARY}')))} compiled, {size / 1e6:.0f} MB",
    }
    if toolchain:
        facts["CmdStan"] = f"{'.'.join(map(str, toolchain.version))} in {toolchain.cmdstan}"
        for label, tool in (("compiler", toolchain.compiler[0]), ("make", "make")):
            facts[label] = toolchain.locate(tool) or f"{tool} is not on PATH"
    print("\n".join(f"{label:<10} {fact}" for label, fact in facts.items()))
    for other in usual_toolchains():
        if fault := other.fault:
            print(f"Passed over {other.cmdstan}, which {fault}.")
