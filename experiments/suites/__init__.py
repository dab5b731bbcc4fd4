"""The problems of `benchmark.py`, a file for each suite. None imports bnnstan, so any checkout can fit them."""
