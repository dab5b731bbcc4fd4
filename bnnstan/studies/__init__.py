"""Studies: several methods on repeated splits of one table, declared in a small TOML file."""
