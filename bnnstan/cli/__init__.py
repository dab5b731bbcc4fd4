"""The `bnnstan` command."""

from collections.abc import Sequence
from importlib import import_module

from bnnstan.cli.arguments import build_parser
from bnnstan.cli.terminal import run_command

# The module of each command that is not in `commands`.
_HOMES = {
    "init": "installation",
    "doctor": "installation",
    "amortize": "amortize",
    "explain": "explain",
    "inspect": "inspection",
    "predict": "predict",
}


def main(arguments: Sequence[str] | None = None) -> int:
    options = build_parser().parse_args(arguments)
    # Imported only now, so that --help does not wait for pandas and scikit-learn.
    home = f"{__name__}.{_HOMES.get(options.command, 'commands')}"
    return run_command(lambda: getattr(import_module(home), options.command)(options))
