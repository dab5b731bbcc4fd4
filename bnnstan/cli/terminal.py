"""How both commands behave in a terminal: messages on stderr, and exit codes."""

import logging
import signal
import sys
import warnings
from collections.abc import Callable
from types import FrameType

from bnnstan.errors import BnnstanError, InputError


def _stop(number: int, frame: FrameType | None) -> None:
    # Unwinding, unlike the default action, removes scratch files.
    raise SystemExit(128 + number)


def _say(message: object) -> None:
    print(message, file=sys.stderr, flush=True)


def run_command(action: Callable[[], None]) -> int:
    """0 on success, 2 for bad input, 1 for any other failure, and 128 plus the signal if stopped."""
    signal.signal(signal.SIGTERM, _stop)
    logger, handler = logging.getLogger("bnnstan"), logging.StreamHandler(sys.stderr)
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: _say(f"Note: {message}")  # type: ignore[assignment]
            action()
    except KeyboardInterrupt:
        _say("Stopped.")
        return 128 + signal.SIGINT
    except (BnnstanError, OSError, MemoryError) as error:
        _say(f"Error: {str(error) or 'out of memory.'}")
        return 2 if isinstance(error, InputError) else 1
    finally:
        logger.removeHandler(handler)
    return 0
