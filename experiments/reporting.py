"""What the experiments share: keeping finished results, and Markdown for the files in reports/."""

import hashlib
import json
import os
import platform
import shlex
import sys
from pathlib import Path

from bnnstan.execution.cluster import code_digest
from bnnstan.files import replacing
from bnnstan.report.tables import as_text


def kept(name, key, compute):
    """`compute()`, or its result from an earlier run of the same code, so that a stopped run resumes."""
    script = Path(__file__).with_name(f"{name}.py").read_text()
    saved = Path("runs", name, hashlib.sha256(repr([key, script, code_digest()]).encode()).hexdigest()[:20])
    if not saved.exists():
        saved.parent.mkdir(parents=True, exist_ok=True)
        result = json.dumps(compute(), default=float)
        with replacing(saved) as scratch:
            scratch.write_text(result)
    return json.loads(saved.read_text())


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
