"""The cache: keys, packs and the public HDF5 files. It knows nothing of any one stage."""

import os

# Every file has one writer and appears by rename, and network file systems often refuse locks.
os.environ.setdefault("HDF5_USE_FILE_LOCKING", "FALSE")
