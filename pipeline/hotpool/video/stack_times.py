"""When the pages of a TIFF stack were taken, by its OME or ImageJ metadata."""

from contextlib import suppress
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from hotpool.video.record import Clock
from hotpool.video.timing import DEFAULT_FPS

PACE_TOLERANCE = 0.1
# OME fixes its names of units. In ImageJ they are typed, and a micro sign is stored as an escape.
UNIT_SECONDS = {
    name: seconds
    for seconds, names in {
        1e-9: "ns",
        1e-6: r"us µs μs \u00b5s usec",
        1e-3: "ms msec millisecond milliseconds",
        1: "s sec secs second seconds",
        60: "min mins minute minutes",
        3600: "h hr hour hours",
    }.items()
    for name in names.split()
}


def page_seconds(tiff: tifffile.TiffFile, pages: int) -> tuple[np.ndarray, Clock]:
    """Each page's time since the first page, and the kind of clock that gave it.

    The first source in the metadata that gives rising times at the camera's true pace is taken.
    """
    places, imagej = np.arange(pages), tiff.imagej_metadata or {}
    pixels, planes = _ome_pixels(tiff.ome_metadata)
    taken = np.array([_seconds(plane.get("DeltaT"), plane.get("DeltaTUnit")) for plane in planes])
    sources: list[tuple[np.ndarray, Clock]] = [
        (places * _seconds(imagej.get("finterval"), imagej.get("tunit")), "stated"),
        # A camera that cannot keep up is slower than the increment that it was asked for.
        (taken - taken[:1], "stated"),
        (places * _seconds(pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit")), "stated"),
        (places / (_seconds(imagej.get("fps"), None) or np.nan), "playback"),
    ]
    for seconds, clock in sources:
        # Times with a tie or a hole cannot be used, but still tell the camera's true pace.
        is_refuted = abs(_pace(seconds) / _pace(taken) - 1) > PACE_TOLERANCE
        if len(seconds) == pages and np.all(np.diff(seconds) > 0) and not is_refuted:
            return seconds, clock
    return places / DEFAULT_FPS, "order"


def _pace(seconds: np.ndarray) -> float:
    """The mean time from page to page, by those that have one. NaN if time never advances."""
    known = np.flatnonzero(np.isfinite(seconds))
    span = np.ptp(seconds[known]) if len(known) else 0
    return float(span / np.ptp(known)) if span else np.nan


def _ome_pixels(xml: str | None) -> tuple[dict[str, str], list[dict[str, str]]]:
    """The attributes of the first image, if it runs over time, and those of its planes in order."""
    with suppress(ElementTree.ParseError, ValueError):
        pixels = ElementTree.fromstring(xml or "").find(".//{*}Pixels")
        if pixels is not None and int(pixels.get("SizeT", 1)) > 1:
            planes = [plane.attrib for plane in pixels.iterfind("{*}Plane")]
            return pixels.attrib, sorted(planes, key=lambda plane: int(plane.get("TheT", 0)))
    return {}, []


def _seconds(amount: Any, unit: Any) -> float:
    """The amount in seconds, or NaN if there is no number or its unit is not known."""
    with suppress(TypeError, ValueError):
        if np.isfinite(value := float(amount)):
            return value * UNIT_SECONDS.get(str(unit or "s").lower(), np.nan)
    return np.nan
