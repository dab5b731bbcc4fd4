"""Reading tables, encoding their columns, and ready-made data sets."""

from bnnstan.data.datasets import load_energy, load_uci
from bnnstan.data.tables import read_table

__all__ = ["load_energy", "load_uci", "read_table"]
