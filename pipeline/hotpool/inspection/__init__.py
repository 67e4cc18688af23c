"""Looking inside a run or one of its HDF5 files: what is there, what made it, what is amiss."""
