"""What the experiments share: keeping finished results, and Markdown for the files in reports/."""

import json
import os
import platform
import shlex
import sys
from pathlib import Path

from bnnstan.execution.cluster import code_digest
from bnnstan.files import digest, write_whole
from bnnstan.report.tables import as_text


def kept(saved, compute):
    """`compute()`, or what an earlier run left in the file `saved`, so that a stopped run resumes."""
    if not saved.exists():
        saved.parent.mkdir(parents=True, exist_ok=True)
        write_whole(saved, json.dumps(compute(), default=float).encode())
    return json.loads(saved.read_text())


def place(name, *key, runs=Path("runs")):
    """Where to keep a result of the script `name`. It changes with that script and with bnnstan."""
    script = Path(__file__).with_name(f"{name}.py").read_text()
    return runs / name / digest(repr(key), script, code_digest())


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
