"""The problems of `benchmark.py`. No suite imports bnnstan, so any checkout can fit them."""
