"""Fitting and scoring Dask arrays and frames where they are."""
