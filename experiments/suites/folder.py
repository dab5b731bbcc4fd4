"""Shuffled tables in a folder, each a CSV file with the target last.

If the folder has a scores.csv, its columns `table` and `training_rows` choose the tables and split them.
Otherwise every table is used, and its first 70% train.
"""

from pathlib import Path

import pandas as pd

from suites.problem import Problem, from_table


def problems(folder: Path) -> list[Problem]:
    if (listing := folder / "scores.csv").exists():
        sizes = pd.read_csv(listing).groupby("table")["training_rows"].first().to_dict()
    else:
        sizes = dict.fromkeys(path.stem for path in sorted(folder.glob("*.csv")))
    tables = {name: pd.read_csv(folder / f"{name}.csv") for name in sizes}
    return [from_table(name, table, sizes[name] or int(0.7 * len(table))) for name, table in tables.items()]
