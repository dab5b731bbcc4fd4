"""Comparing fits on held-out rows: the runner, and the studies that small TOML files declare."""
