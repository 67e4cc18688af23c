"""A few frames from all over a clip, without decoding the hours between them."""

from collections.abc import Iterator

import numpy as np

from hotpool.video.clip import Clip

# Opening a file again and seeking is worth it where it spares this many frames.
SEEK_FRAMES = 50


def spread(count: int, length: int) -> np.ndarray:
    """The middle of each of `count` equal parts of `range(length)`."""
    return (2 * np.arange(count) + 1) * length // (2 * count)


def frames_at(
    clip: Clip, numbers: np.ndarray, size: tuple[int, int], grey: bool = False
) -> Iterator[np.ndarray]:
    """The clip's frames with these `numbers`.

    `Clip.frames` seeks only to its first frame, so each distant frame gets a call of its own.
    """
    sources = clip.source_frames[numbers]
    keyframes = np.append(0, clip.record.keyframes[:, 0])
    last_keyframes = keyframes[keyframes.searchsorted(sources, "right") - 1]
    is_distant = last_keyframes[1:] - sources[:-1] > SEEK_FRAMES
    for near in np.split(numbers, np.flatnonzero(is_distant) + 1):
        yield from clip.take(near).frames(size, grey)
