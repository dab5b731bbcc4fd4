"""What the experiments share: keeping finished results, and Markdown for the files in reports/."""

import os
import platform
import shlex
import sys
from pathlib import Path

from bnnstan.execution.results import ResultStore
from bnnstan.report.tables import as_text


def kept(name, key, compute, runs=Path("runs")):
    """`compute()`, or its result from an earlier run of the same bnnstan and the same script `name`."""
    return ResultStore(runs / name).kept([key, Path(__file__).with_name(f"{name}.py").read_text()], compute)


def markdown(table):
    table = table.reset_index()
    rows = [table.columns, ["---"] * table.shape[1], *table.itertuples(index=False)]
    return "\n".join("| " + " | ".join(map(as_text, row)) + " |" for row in rows)


def write_markdown(path, title, parts):
    # Folders belong to one machine.
    arguments = [
        "…" if os.sep in each and not each.startswith("reports") else shlex.quote(each)
        for each in sys.argv[1:]
    ]
    command = " ".join([f"python experiments/{Path(sys.argv[0]).name}", *arguments])
    origin = f"Made by `{command}` on {os.cpu_count()} {platform.machine()} cores."
    Path(path).write_text(text := "\n\n".join([f"# {title}", origin, *parts]) + "\n", encoding="utf-8")
    print(text)
