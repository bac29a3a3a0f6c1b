"""PartNet's HDF5 files."""
