"""Errors and warnings that a user can act on."""

from collections.abc import Collection


class BnnstanError(Exception):
    """A failure whose message says the cause. The command line prints it without a traceback."""


class InputError(BnnstanError, ValueError):
    """A table, an option or a saved model cannot be used."""


class StanError(BnnstanError, RuntimeError):
    """A Stan program could not be built or run."""


class MissingExtraError(BnnstanError, ImportError):
    """An optional part is not installed. The message gives the command."""


class DataWarning(UserWarning):
    """Something in the data changes how a result should be read."""


class StanWarning(UserWarning):
    """A Stan program works, but not as well as it could."""


def require_choice(what: str, value: object, choices: Collection[object]) -> None:
    if value not in list(choices):
        raise InputError(f"Unknown {what} {value!r}. Choose from: {', '.join(map(str, choices))}.")
