"""The settings' choice of crops and windows, shared by every backbone."""

from typing import Any

import numpy as np

from hotpool.settings import Settings
from hotpool.steps.base import Inputs
from hotpool.steps.boxes import clip_boxes
from hotpool.steps.decode import clip_identity
from hotpool.video.clip import Clip
from hotpool.video.views import Views, fixed_crops, region_rectangle
from hotpool.video.windows import plan_windows


def view_inputs(settings: Settings) -> tuple[str, ...]:
    """The steps that `open_clip` and `clip_views` read."""
    return ("decode", "boxes") if settings.video.region == "person" else ("decode",)


def view_identity(settings: Settings) -> dict[str, Any]:
    """The settings that decide which pixels of which frames a backbone sees."""
    pixels = {"short_side", "crop", "region", "crops", "flip"}
    return {
        **clip_identity(settings),
        **settings.video.model_dump(mode="json", include=pixels),
        "lengths": sorted(set(settings.windows.lengths)),
        "rates": sorted(set(settings.windows.rates)),
        "stride": settings.windows.stride,
    }


def view_count(settings: Settings) -> int:
    return settings.video.crops * (2 if settings.video.flip else 1)


def windows_of(frame_count: int, settings: Settings) -> np.ndarray:
    windows = settings.windows
    return plan_windows(frame_count, windows.lengths, windows.rates, windows.stride)


def clip_views(clip: Clip, inputs: Inputs, settings: Settings) -> Views:
    """The views of frames whose size is `clip.resized(settings.video.short_side)`."""
    video = settings.video
    size = clip.resized(video.short_side)
    if video.region == "center":
        rectangles = fixed_crops(size, video.crop, video.crops)
    elif video.region == "full":
        rectangles = [region_rectangle(size, (0, 0, 1, 1))]
    elif video.region == "person":
        rectangles = [region_rectangle(size, clip_boxes(clip, inputs).region(size))]
    else:
        rectangles = [region_rectangle(size, video.region)]
    return Views(rectangles, video.crop, video.flip)
