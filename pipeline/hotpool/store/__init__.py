"""The cache: keys, packs and the public HDF5 files. It knows nothing of any one stage."""
