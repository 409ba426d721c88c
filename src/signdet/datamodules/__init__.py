"""Batches from HDF5."""
