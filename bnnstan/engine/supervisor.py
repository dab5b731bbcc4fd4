"""Runs a command, and kills it with all its children when standard input closes.

The parent holds the other end of that pipe, so the command ends however the parent does.
This file is run as a script and must import nothing from the package.
"""

import os
import signal
import subprocess
import sys
import threading


def _kill_all_when_abandoned() -> None:
    os.read(0, 1)
    if sys.platform == "win32":
        subprocess.call(["taskkill", "/F", "/T", "/PID", str(os.getpid())])
    else:
        os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    try:
        child = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL)
    except OSError as error:
        sys.exit(f"Cannot start {sys.argv[1]}: {error.strerror}.")
    threading.Thread(target=_kill_all_when_abandoned, daemon=True).start()
    status = child.wait()
    if status < 0:
        sys.exit(f"Ended by a signal: {signal.strsignal(-status)}.")
    sys.exit(status)
