"""DataModule from HDF5."""
