"""PartNet's HDF5 files, at level 1."""
