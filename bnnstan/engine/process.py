"""Child processes that never outlive Python."""

import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from bnnstan.errors import StanError

_SUPERVISOR = Path(__file__).with_name("supervisor.py")


def run_supervised(
    command: Sequence[str | Path],
    log: Path,
    failure: str,
    cwd: Path | None = None,
    environment: Mapping[str, str] | None = None,
    watch: Callable[[str], None] = lambda output: None,
) -> None:
    """Run `command`, giving `watch` its new output a few times a second. `watch` may raise to stop it."""
    with (
        log.open("wb") as sink,
        log.open(errors="replace") as output,
        subprocess.Popen(
            [sys.executable, "-I", "-S", _SUPERVISOR, *command],
            stdin=subprocess.PIPE,
            stdout=sink,
            stderr=subprocess.STDOUT,
            cwd=cwd,
            env=environment,
            start_new_session=True,
        ) as child,
    ):
        while child.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                child.wait(0.2)
            watch(output.read())
    if child.returncode:
        last_lines = log.read_text(errors="replace").strip().splitlines()[-12:]
        raise StanError("\n  ".join([failure, *(line[:300] for line in last_lines)]))
