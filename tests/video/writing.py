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


def numbered_frames(count, size=(64, 48), first=0):
    return (numbered_frame(number, size) for number in range(first, first + count))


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
    container_format=None,
    container_options=None,
    title=None,
    first_stamp=0,
    sound_from=None,
):
    """Encode uint8 RGB frames, by default in the container of the suffix, and return the path.

    `milliseconds` gives each frame's time, for a variable rate. `rotation` is the tag that tells
    players to turn the frames counter-clockwise, and `mirror` to then swap left and right.
    `first_stamp` starts the clock late, in frames, and `sound_from` adds sound from that second.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    frames = iter(frames)
    first = next(frames)
    with av.open(
        f"file:{path}", "w", container_format, container_options=container_options or {}
    ) as container:
        if title:
            container.metadata["title"] = title
        stream = container.add_stream(codec, rate=Fraction(fps), options=options or {})
        encoder = stream.codec_context
        encoder.height, encoder.width = first.shape[:2]
        encoder.pix_fmt, encoder.thread_count = pixel_format, 1
        if codec == "mpeg4":
            stream.codec_context.qmax = 3
        if milliseconds is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        if rotation or mirror:
            stream.set_display_rotation(rotation, hflip=mirror)
        if pixel_aspect:
            stream.codec_context.sample_aspect_ratio = pixel_aspect
        if sound_from is not None:
            _add_silence(container, sound_from)
        for number, image in enumerate(chain([first], frames)):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="rgb24")
            frame.pts = first_stamp + number if milliseconds is None else milliseconds[number]
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def _add_silence(container, start_seconds):
    stream = container.add_stream("aac", rate=48000, layout="mono")
    for number in range(8):
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 1024), np.float32), "fltp", "mono")
        frame.sample_rate, frame.pts = 48000, round(start_seconds * 48000) + 1024 * number
        container.mux(stream.encode(frame))
    container.mux(stream.encode())


def write_paletted(path, count):
    """Numbered frames, uncompressed, whose 8-bit values are places in a palette of greys."""
    palette = np.arange(256, dtype=np.uint8)[:, None].repeat(4, 1)
    palette[:, 0] = 255
    with av.open(str(path), "w") as container:
        stream = container.add_stream("rawvideo", rate=25, width=64, height=48, pix_fmt="pal8")
        for image in numbered_frames(count):
            frame = av.VideoFrame.from_ndarray((image[..., 1].copy(), palette), format="pal8")
            container.mux(stream.encode(frame))
    return path


def write_tracks(path, default=0):
    """Two video tracks, numbered from 0 and from 500. The second is the larger."""
    with av.open(str(path), "w") as container:
        streams = [container.add_stream("mpeg4", rate=25) for _ in range(2)]
        for track, stream in enumerate(streams):
            encoder = stream.codec_context
            encoder.width, encoder.height = 64 * (track + 1), 48 * (track + 1)
            stream.disposition = av.stream.Disposition.default.value * (track == default)
        for track, stream in enumerate(streams):
            size = stream.codec_context.width, stream.codec_context.height
            for image in numbered_frames(20, size, 500 * track):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
            container.mux(stream.encode())
    return path


def with_speed(path, speed):
    """Give an MP4's first edit this speed."""
    content = bytearray(path.read_bytes())
    # Past the name, the version and count, and that edit's length and start.
    at = content.index(b"elst") + 20
    content[at : at + 4] = (speed << 16).to_bytes(4)
    path.write_bytes(content)
    return path


def join(path, *parts):
    """As `cat` does."""
    path.write_bytes(b"".join(part.read_bytes() for part in parts))
    return path


def packet_spans(path):
    """The offset and size of each video packet."""
    with av.open(str(path)) as container:
        return [(packet.pos, packet.size) for packet in container.demux(video=0) if packet.size]


def blank_packet(path, number):
    content = bytearray(path.read_bytes())
    start, size = packet_spans(path)[number]
    content[start : start + size] = bytes(size)
    path.write_bytes(content)
    return path


def write_named(folder, names, images=None):
    """Write an image under each name, numbered frames by default, and return the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, image in zip(names, images or numbered_frames(len(names)), strict=True):
        (folder / name).write_bytes(cv2.imencode(Path(name).suffix, image)[1].tobytes())
    return folder


def write_folder(folder, frames, name="{}.png"):
    """Write frames as images that are numbered from 1, and return the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, frame in enumerate(frames, 1):
        path = folder / name.format(number)
        path.write_bytes(cv2.imencode(path.suffix, frame[..., ::-1])[1].tobytes())
    return folder
