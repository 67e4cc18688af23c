"""Write small videos for tests. The pixels of a numbered frame tell its number."""

from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import cv2
import numpy as np

BITS = 16


def numbered_frame(number, size=(64, 48)):
    """Black and white bars that spell `number` in binary, above a red and a blue half."""
    width, height = size
    frame = np.zeros((height, width, 3), np.uint8)
    frame[: height // 2] = (255 * (number >> (np.arange(width) * BITS // width) & 1))[:, None]
    frame[height // 2 :, : width // 2] = (200, 40, 40)
    frame[height // 2 :, width // 2 :] = (40, 40, 200)
    return frame


def numbered_frames(count, size=(64, 48)):
    return (numbered_frame(number, size) for number in range(count))


def frame_number(frame):
    """Read a numbered frame, at any size, in colour or grey."""
    height, width = frame.shape[:2]
    bars = frame[height // 4, ((np.arange(BITS) + 0.5) * width / BITS).astype(int)]
    return int((bars.reshape(BITS, -1).mean(axis=1) > 127) @ (1 << np.arange(BITS)))


def write_video(
    path,
    frames,
    fps=25,
    codec="mpeg4",
    pixel_format="yuv420p",
    *,
    milliseconds=None,
    rotation=0,
    mirror=False,
    pixel_aspect=None,
    options=None,
    container_options=None,
    title=None,
):
    """Encode uint8 RGB frames in the container that the suffix names, and return the path.

    `milliseconds` gives each frame's time, for a variable rate. `rotation` is the tag that tells
    players to turn the frames counter-clockwise, and `mirror` to then swap left and right.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    frames = iter(frames)
    first = next(frames)
    with av.open(f"file:{path}", "w", container_options=container_options or {}) as container:
        if title:
            container.metadata["title"] = title
        stream = container.add_stream(codec, rate=Fraction(fps), options=options or {})
        stream.height, stream.width = first.shape[:2]
        stream.pix_fmt = pixel_format
        stream.thread_count = 1
        if codec == "mpeg4":
            stream.codec_context.qmax = 3
        if milliseconds is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        if rotation or mirror:
            stream.set_display_rotation(rotation, hflip=mirror)
        if pixel_aspect:
            stream.codec_context.sample_aspect_ratio = pixel_aspect
        for number, image in enumerate(chain([first], frames)):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="rgb24")
            frame.pts = number if milliseconds is None else milliseconds[number]
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_folder(folder, frames, name="{}.png"):
    """Write frames as images that are numbered from 1, and return the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, frame in enumerate(frames, 1):
        path = folder / name.format(number)
        path.write_bytes(cv2.imencode(path.suffix, frame[..., ::-1])[1].tobytes())
    return folder
