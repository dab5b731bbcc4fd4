"""The `inspect` command: how a table would be read."""

from argparse import Namespace

from bnnstan.cli.reading import read_columns, schema_text
from bnnstan.data.encoder import choose_columns
from bnnstan.data.inference import Hints


def inspect(options: Namespace) -> None:
    table, training, params = read_columns(options)
    encoder = choose_columns(training["X"], Hints(params["schema"]), takes_indices=True)[0]
    schema = encoder.schema.loc[[name for name in table if name in encoder.schema.index]]
    for name, column in table.items():
        found = [schema.loc[name, "details"]]
        if schema.loc[name, "kind"] != "left out":
            if column.dtype.kind in "fM":
                low, high = (_as_text(value) for value in (column.min(), column.max()))
                found.insert(0, f"{low} to {high}")
            if gaps := column.isna().sum():
                found.append(f"{gaps:,} gap(s)")
        schema.loc[name, "details"] = "; ".join(filter(None, found))
    print(f"{len(table):,} rows, from row {table.index[0]:,} to row {table.index[-1]:,} of the file\n")
    print(schema_text(schema, most=None))


def _as_text(value: object) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value).removesuffix(" 00:00:00")
