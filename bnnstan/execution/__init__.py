"""Running work on threads, on processes and on a Dask cluster."""
