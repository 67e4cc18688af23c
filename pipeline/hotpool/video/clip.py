"""A stretch of a video at a chosen frame rate, whose frames are decoded when asked for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hotpool.errors import VideoError
from hotpool.video.isolation import isolated
from hotpool.video.record import Record
from hotpool.video.timing import frames_within, has_long_pauses, typical_gap

Cut = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Clip:
    path: Path
    record: Record
    fps: float
    # The source frame that each frame shows.
    source_frames: np.ndarray
    # Time in the source at which each frame begins, and then that at which the last one ends.
    edges: np.ndarray
    decoder: str = "auto"
    timeout_seconds: float = 60

    @classmethod
    def cut(
        cls,
        path: str | Path,
        record: Record,
        fps: float | None = None,
        start_seconds: float | None = None,
        end_seconds: float | None = None,
    ) -> "Clip":
        """Resample by timestamps to `fps`, or keep the source's frames. A clip is never empty."""
        # The picture may begin after the sound.
        begin = float(record.seconds[0])
        start = max(start_seconds or 0.0, begin)
        end = record.duration_seconds
        if start >= end:
            raise VideoError(f"the segment starts at {start:g} s, but the video ends at {end:g} s")
        if end_seconds is not None:
            if begin and end_seconds <= begin:
                raise VideoError(
                    f"the segment ends at {end_seconds:g} s, but the picture begins at {begin:g} s"
                )
            end = min(end, end_seconds)
        own_fps = len(record) / (record.duration_seconds - begin)
        beat_fps = 1 / typical_gap(record.seconds) if has_long_pauses(record) else own_fps
        # Half a frame of slack absorbs rounded timestamps.
        slack = 0.499 / max(beat_fps, fps or 0)
        if fps is None:
            first = int(np.searchsorted(record.seconds, start + slack, side="right")) - 1
            stop = max(int(np.searchsorted(record.seconds, end - slack)), first + 1)
            # Where frames come faster than usual, that slack spans several.
            if inside := frames_within(record, start, end):
                first, stop = min(first, inside.start), max(stop, inside.stop)
            numbers = np.arange(first, len(record) if end == record.duration_seconds else stop)
            times = record.seconds[numbers]
            # A frame that is held through a pause may have begun long before the segment.
            if start - times[0] > 1 / beat_fps:
                times[0] = start
        else:
            times = start + np.arange(max(round((end - start) * fps), 1)) / fps
            numbers = np.searchsorted(record.seconds, times + slack, side="right") - 1
        return cls(Path(path).absolute(), record, fps or own_fps, numbers, np.append(times, end))

    def __len__(self) -> int:
        return len(self.source_frames)

    @property
    def size(self) -> tuple[int, int]:
        """Width and height as displayed."""
        return self.record.width, self.record.height

    def resized(self, short_side: int) -> tuple[int, int]:
        scale = short_side / min(self.size)
        return round(self.record.width * scale), round(self.record.height * scale)

    def is_near(self, size: tuple[int, int]) -> bool:
        """Whether a GPU should resize the frames to `size`, and not the decoder.

        One resizing must be all that they need. Frames with over twice the pixels of `size` are not
        worth sending to the GPU.
        """
        record = self.record
        # Records of the first rules do not store `plain`, so it is true whatever their frames are.
        has_one_size = record.plain if record.reading > 1 else record.regular
        is_plain = has_one_size and record.pixel_aspect == 1 and not record.rotation
        return is_plain and record.width * record.height <= 2 * size[0] * size[1]

    def take(self, frames: np.ndarray) -> "Clip":
        """Only these frames, given in increasing order. Each lasts until the next."""
        return replace(
            self,
            fps=self.fps * len(frames) / len(self),
            source_frames=self.source_frames[frames],
            edges=np.append(self.edges[frames], self.edges[-1]),
        )

    def frames(
        self, size: tuple[int, int] | None = None, grey: bool = False
    ) -> Iterator[np.ndarray]:
        """Stream uint8 frames of `size` (width, height): (H, W, 3) RGB, or (H, W) if `grey`."""
        for block in self.blocks(size, grey):
            yield from block.copy()

    def blocks(
        self, size: tuple[int, int] | None = None, grey: bool = False, cut: Cut | None = None
    ) -> Iterator[np.ndarray]:
        """The same frames, several at a time, in memory that the decoder lends.

        The decoder's process applies `cut` to each. Decoding slows down while many blocks are held.
        """
        return isolated(
            "hotpool.video.clip:read_clip",
            *(self, size or self.size, grey, cut),
            timeout_seconds=self.timeout_seconds,
        )

    def for_device(self, device: str) -> "Clip":
        """The clip as `device` should read it.

        A GPU waits for decoding, so there the decoder `auto` becomes PyAV, which is quicker.
        """
        return replace(self, decoder="pyav") if device != "cpu" and self.decoder == "auto" else self

    def seconds(self, windows: np.ndarray) -> np.ndarray:
        """Start and end in the source, (N, 2), of rows of (first frame, length, rate)."""
        first, length, rate = np.asarray(windows).T
        stop = np.minimum(first + length * rate, len(self))
        return np.stack([self.edges[first], self.edges[stop]], axis=1)


def read_clip(
    clip: Clip, size: tuple[int, int], grey: bool, cut: Cut | None
) -> Iterator[np.ndarray | None]:
    """The decoder's side of `Clip.blocks`."""
    from hotpool.video.decoders import read_frames

    for frame in read_frames(clip.path, clip.record, clip.source_frames, size, grey, clip.decoder):
        yield frame if cut is None or frame is None else cut(frame)
