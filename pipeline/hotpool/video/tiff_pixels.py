"""Ways of storing a TIFF's pixels that OpenCV silently misreads. Runs in a decoder process."""

from pathlib import Path

import cv2
import numpy as np

from hotpool.errors import VideoError
from hotpool.tiff import MAX_CHANNELS, TIFF_SUFFIXES
from hotpool.watched_file import watched

# The values of the Orientation tag for which stored rows are read from their ends.
MIRRORED_ORIENTATIONS = (2, 3, 6, 7)


def odd_pixels(image: Path, in_one_block: bool = False) -> str:
    """How the picture will differ from the file's, or "". Raises `VideoError` if it is no use.

    Values of over 8 bits are taken as they are stored, and so are pages that lie `in_one_block`.
    """
    if image.suffix.lower() not in TIFF_SUFFIXES:
        return ""
    from tifffile import EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, TiffFile

    try:
        with watched(image) as file, TiffFile(file) as tiff:
            page, imagej = tiff.pages.first, tiff.imagej_metadata or {}
            orientation = page.tags.valueof("Orientation")
            paged_channels = int(imagej.get("channels", 1)) if tiff.pages.is_multipage else 1
    except OSError:
        raise
    # A damaged file fails in many ways. Reading its pixels will name it.
    except Exception:
        return ""
    is_deep, channels = page.bitspersample > 8, page.samplesperpixel
    is_as_stored = is_deep or in_one_block
    if is_as_stored and channels > 1 and page.planarconfig == PLANARCONFIG.SEPARATE:
        raise VideoError("its channels are in separate planes; save them interleaved, or save one")
    is_tiled = page.is_tiled and page.tilewidth < page.imagewidth
    if is_tiled and not is_deep and orientation in MIRRORED_ORIENTATIONS:
        return "its orientation tag is applied to each tile, which scrambles it; save it untiled"
    if 1 < paged_channels <= MAX_CHANNELS:
        return f"its images have {paged_channels} channels, and only the first is read"
    if in_one_block and page.photometric == PHOTOMETRIC.PALETTE:
        return "its values are read as grey, without their palette"
    if is_as_stored and page.photometric == PHOTOMETRIC.MINISWHITE:
        return "its values take 0 for white, so the picture is read as a negative"
    # Three deep channels are read as red, green and blue, whatever the file calls them.
    is_colour = page.photometric == PHOTOMETRIC.RGB or (is_deep and channels == 3)
    is_colour |= page.photometric == PHOTOMETRIC.YCBCR and not is_as_stored
    if EXTRASAMPLE.UNSPECIFIED in page.extrasamples and not is_colour:
        return f"its grey pixels have {channels} channels, not all of which are read"
    if channels > (3 if is_colour else 1) and not _is_opaque(image, channels):
        if is_colour and not is_as_stored and EXTRASAMPLE.UNASSALPHA in page.extrasamples:
            return "its fourth channel is taken as opacity, so it darkens the other three"
        return f"its pixels have {channels} channels, not all of which are read"
    return ""


def _is_opaque(image: Path, channels: int) -> bool:
    """Whether the first page's last channel is an opacity that is full everywhere.

    Programs also call a microscope's second or fourth channel an opacity.
    """
    import tifffile

    try:
        # OpenCV knows more kinds of compression, but drops the opacity of grey pixels.
        if channels == 2:
            page = tifffile.imread(image, key=0)
        else:
            # Given the file's own name, OpenCV would need it to be UTF-8.
            with image.open("rb") as file:
                page = np.asarray(cv2.imread(f"/dev/fd/{file.fileno()}", cv2.IMREAD_UNCHANGED))
        return channels <= 4 and bool(page[..., channels - 1].min() == np.iinfo(page.dtype).max)
    # A page that cannot be read here counts as not opaque, and so brings a warning.
    except Exception:
        return False
