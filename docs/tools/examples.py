"""Runs the code of the tutorial and the how-tos, and rewrites their printed results and pictures.

    python docs/tools/examples.py [PAGE ...]

A `text` block shows what the code before it prints, and a picture shows what that code draws.
The report's screenshot needs Chromium, and the page on R needs Rscript.
"""

import contextlib
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from matplotlib import pyplot
from PIL import Image

from bnnstan.cli import main

DOCS = Path(__file__).resolve().parents[1]
PAGES = [DOCS / "tutorial.md", *sorted(DOCS.glob("how-to/*.md"))]
_PART = re.compile(r"^```(?P<kind>\w+)\n(?P<code>.*?)^```$|^!\[[^\]]*\]\((?P<picture>[^)]+)\)$", re.M | re.S)


def save_small(image, path):
    Image.open(image).convert("RGB").quantize(128, dither=Image.Dither.NONE).save(path, optimize=True)


def screenshot(page, path, width=1100, height=900):
    browser = shutil.which("chromium") or shutil.which("chromium-browser") or "google-chrome"
    quiet = ["disable-gpu", "no-first-run", "disable-background-networking", "disable-component-update"]
    with tempfile.TemporaryDirectory() as folder:
        flags = ["headless", "hide-scrollbars", *quiet, *["no-sandbox"] * (os.geteuid() == 0)]
        flags += [f"user-data-dir={folder}", f"window-size={width},{height}", f"screenshot={folder}/shot.png"]
        command = [browser, *(f"--{flag}" for flag in flags), Path(page).resolve().as_uri()]
        subprocess.run(command, check=True, capture_output=True)
        save_small(Path(folder, "shot.png"), path)


def _run_block(kind, code, names):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        if kind == "python":
            exec(code, names)
        elif kind == "r":
            print(
                subprocess.run(
                    ["Rscript", "-"], input=code, text=True, check=True, stdout=subprocess.PIPE
                ).stdout
            )
        else:
            for program, *arguments in map(shlex.split, code.splitlines()):
                if program != "bnnstan" or main(arguments):
                    raise RuntimeError(f"This failed: {code}")
    return printed.getvalue().strip("\n")


def _save_picture(path):
    if path.name == "report.png":
        screenshot("report.html", path)
    else:
        pyplot.savefig(image := io.BytesIO(), dpi=100, bbox_inches="tight")
        save_small(image, path)


def run_page(page, saves_pictures=False):
    """In the current folder. Returns the page with what was printed this time, and the code's variables."""
    names, printed = {}, ""

    def run(part):
        nonlocal printed
        if part["picture"]:
            if saves_pictures:
                _save_picture(page.parent / part["picture"])
        elif part["kind"] == "text":
            return f"```text\n{printed}\n```"
        else:
            pyplot.close("all")
            printed = _run_block(part["kind"], part["code"], names)
        return part[0]

    with pyplot.rc_context({"figure.figsize": (6.4, 3.6)}):
        return _PART.sub(run, page.read_text(encoding="utf-8")), names


if __name__ == "__main__":
    pyplot.switch_backend("Agg")
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            page.write_text(run_page(page, saves_pictures=True)[0], encoding="utf-8")
