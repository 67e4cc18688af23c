"""A clip's views, cut out in the decoder's process or left to a GPU."""

from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from hotpool.video.clip import Clip
from hotpool.video.views import Views

if TYPE_CHECKING:
    from hotpool.video.on_device import DeviceViews


def decoded_views(clip: Clip, size: tuple[int, int], views: Views) -> Iterator[np.ndarray]:
    """The same as `map(views, clip.frames(size))`."""
    return chain.from_iterable(clip.blocks(size, cut=views))


def frames_for(
    device: str, clip: Clip, size: tuple[int, int], views: Views
) -> tuple[Iterator[np.ndarray], "DeviceViews | None"]:
    """Each frame's views; or else parts of frames, and what makes the views of them on a GPU."""
    from hotpool.video.on_device import DeviceViews

    clip = clip.for_device(device)
    if device == "cpu" or not clip.is_near(size):
        return decoded_views(clip, size, views), None
    finish = DeviceViews(clip.size, size, views)
    return chain.from_iterable(clip.blocks(cut=finish.source.part_of)), finish
