"""Ways of storing a TIFF's pixels that OpenCV silently misreads. Runs in a decoder process."""

from pathlib import Path

from hotpool.errors import VideoError
from hotpool.tiff import TIFF_SUFFIXES


def odd_pixels(image: Path, in_one_block: bool = False) -> str:
    """How the picture will differ from the file's, or "". Raises `VideoError` if it is no use.

    Deep values are taken as they are stored, and so are pages that lie `in_one_block`.
    """
    if image.suffix.lower() not in TIFF_SUFFIXES:
        return ""
    from tifffile import EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, TiffFile

    try:
        with TiffFile(image) as tiff:
            page = tiff.pages.first
    # A damaged file fails in many ways. Reading its pixels will name it.
    except Exception:
        return ""
    is_deep, channels = page.bitspersample > 8, page.samplesperpixel
    is_as_stored = is_deep or in_one_block
    if is_as_stored and channels > 1 and page.planarconfig == PLANARCONFIG.SEPARATE:
        raise VideoError("its channels are in separate planes; save them interleaved, or save one")
    if in_one_block and page.photometric == PHOTOMETRIC.PALETTE:
        return "its values are read as grey, without their palette"
    if is_as_stored and page.photometric == PHOTOMETRIC.MINISWHITE:
        return "its values take 0 for white, so the picture is read as a negative"
    # Three deep channels are read as red, green and blue, whatever the file calls them.
    is_colour = page.photometric == PHOTOMETRIC.RGB or (is_deep and channels == 3)
    if EXTRASAMPLE.UNSPECIFIED in page.extrasamples and not is_colour:
        return f"its grey pixels have {channels} channels, not all of which are read"
    return ""
