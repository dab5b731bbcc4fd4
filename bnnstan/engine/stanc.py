"""Asking the Stan compiler about a program. Each answer is kept in the cache, under what determined it."""

import json
import re
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from bnnstan.engine.toolchain import get_toolchain
from bnnstan.errors import InputError, StanError
from bnnstan.files import STAN_FOLDER, cache_folder, digest, write_whole

_INCLUDE = re.compile(r'#include\s*(?:"([^"\n]+)"|<([^>\n]+)>|(\S+))')
_FLAT = "--filename-in-msg=the flat Stan program"


def flatten(path: Path) -> str:
    """The file's source with its includes, which are looked up beside it, then among the bundled ones."""
    folders = {"own-folder": path.absolute().parent, "bundled-folder": STAN_FOLDER}

    def ask() -> str:
        with tempfile.TemporaryDirectory(prefix="bnnstan-") as scratch:
            # stanc splits its include paths at commas, so it gets links with plain names.
            for link, folder in folders.items():
                Path(scratch, link).symlink_to(folder)
            arguments = [f"--include-paths={','.join(folders)}", f"own-folder/{path.name}"]
            try:
                # Formatting alone would let a type error through, to be found in the flat source.
                _run(scratch, "--info", *arguments)
                return _run(scratch, "--auto-format", "--canonicalize=includes", *arguments)
            except StanError as error:
                message = re.sub("|".join(folders), lambda link: str(folders[link[0]]), str(error))
                raise StanError(message) from None

    return _remembered(ask, "flatten", *_texts(path.name, list(folders.values())))


def describe(source: str) -> dict[str, Any]:
    """The variables that each block declares."""
    return json.loads(_remembered(lambda: _run_on(source, "--info"), "describe", source))


def memory_layouts(source: str) -> str:
    arguments = ("--O1", "--debug-mem-patterns", "--o=program.hpp")
    return _remembered(lambda: _run_on(source, *arguments), "layouts", source)


def translate(source: str, level: str) -> str:
    """The program as C++, at this level of optimisation."""
    return _run_on(source, level, "--name=program", "--o=program.hpp", "--print-cpp")


def _texts(name: str, folders: list[Path]) -> list[str]:
    """The contents of every file that this one could include, directly or not."""
    names, texts = [name], []
    for name in names:
        for folder in folders:
            text = "absent"
            with suppress(OSError, ValueError):
                text = "present " + (folder / name).read_text("utf-8", "surrogateescape")
            texts += [name, text]
            names += [new for found in _INCLUDE.findall(text) if (new := "".join(found)) not in names]
    return texts


def _remembered(ask: Callable[[], str], *question: str) -> str:
    toolchain = get_toolchain()
    kept = cache_folder() / "stanc" / digest(str(toolchain.stanc), str(toolchain.version), *question)
    with suppress(OSError):
        return kept.read_text("utf-8")
    answer = ask()
    # A read-only cache that already holds the compiled program is of use as it is.
    with suppress(OSError, InputError):
        kept.parent.mkdir(parents=True, exist_ok=True)
        write_whole(kept, answer.encode())
    return answer


def _run_on(source: str, *arguments: str) -> str:
    with tempfile.TemporaryDirectory(prefix="bnnstan-") as scratch:
        Path(scratch, "program.stan").write_text(source, "utf-8")
        return _run(scratch, _FLAT, *arguments, "program.stan")


def _run(folder: str, *arguments: str) -> str:
    """stanc's output. Its complaint, with file and line, becomes the error."""
    done = subprocess.run(
        [get_toolchain().stanc, *arguments],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        raise StanError(done.stderr.strip() or f"stanc ended with status {done.returncode}.")
    return done.stdout
