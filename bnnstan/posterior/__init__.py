"""From draws to predictions, scores, diagnostics and the netCDF file."""
