"""Tell a TIFF stack, which is a video, from a TIFF image, which is one frame."""

import logging
from pathlib import Path

from hotpool import disk
from hotpool.watched_file import watched

TIFF_SUFFIXES = (".tif", ".tiff")
# In both byte orders, and the same for BigTIFF.
TIFF_HEADS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# Writers call pages channels when nobody tells them otherwise. More than these are frames.
MAX_CHANNELS = 8

# tifffile remarks on every damaged file, which the run names in its own words.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)


def is_stack(file: Path, if_forbidden: bool = False) -> bool:
    """Whether it has several pages of one size. A thumbnail or a colour channel is no page."""
    if file.suffix.lower() not in TIFF_SUFFIXES or not disk.is_file(file):
        return False
    from tifffile import TiffFile

    try:
        with watched(file) as stream, TiffFile(stream) as tiff:
            if imagej := tiff.imagej_metadata:
                return bool(imagej.get("images", 1) > min(imagej.get("channels", 1), MAX_CHANNELS))
            if tiff.pages.is_multipage:
                return tiff.pages[1].shape == tiff.pages.first.shape
            # Some describe their other pages at the end of the file, which may be cut off.
            return tiff.is_shaped and tiff.series[0].size > tiff.pages.first.size
    except PermissionError:
        return if_forbidden
    except OSError:
        raise
    # A damaged file fails in many ways. Reading its pixels will name it.
    except Exception:
        return False
