"""Find the zeros that an unfinished copy leaves in a file of weights, which still loads."""

from pathlib import Path

from hotpool import disk

# Trained weights have few zeros in a row: at most those of an unused token or two.
STRETCH_BYTES = 1 << 15
# Each run looks again, and a model may have gigabytes, so only a small file is read whole.
PLACES = 256


def has_zeroed_stretch(path: Path) -> bool:
    """Whether the file has a stretch of zeros at its end, or at evenly spread places before it."""
    # A plug-in's model may be a folder.
    if not disk.is_file(path):
        return False
    last = path.stat().st_size - STRETCH_BYTES
    with path.open("rb") as file:
        for start in range(last, -1, -max(last // PLACES, STRETCH_BYTES)):
            file.seek(start)
            if file.read(STRETCH_BYTES) == bytes(STRETCH_BYTES):
                return True
    return False
