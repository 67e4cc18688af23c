"""What one full reading of a video found out."""

from collections.abc import Mapping
from dataclasses import MISSING, dataclass, fields
from typing import Literal

import numpy as np

# The `container` of a folder of frames, and that of a TIFF file with a page for each frame.
FOLDER = "folder"
STACK = "tiff"
# JPEG frames between boundary lines, as network cameras send them. FFmpeg cannot seek in these.
MULTIPART = "mpjpeg"
# Containers that hold a codec's bytes and no timestamps.
RAW_STREAMS = ("h264", "hevc", "m4v", "mjpeg", "mpegvideo", MULTIPART)
# Containers for broadcast, whose clock may start anywhere, restart and jump.
BROADCASTS = ("mpeg", "mpegts", "ogg")
# Today's rules of reading. `changes.py` finds the files that earlier rules read otherwise.
READING = 3

# Where times come from: the file, a guessed rate, the images' names, only the images' order, or
# the speed at which ImageJ plays a stack.
Clock = Literal["stated", "guessed", "names", "order", "playback"]
# Which of a file's earlier results today's rules change: none, all, those of segments that start
# late, those that read a segment at its own rate, or only its record, which has more to warn of.
Outdated = bool | Literal["segments", "native", "record"]


@dataclass(frozen=True, eq=False)
class Record:
    # When a player shows each frame, and when the last one ends.
    seconds: np.ndarray
    duration_seconds: float
    # As displayed: after the pixel aspect and the rotation.
    width: int
    height: int
    # Counter-clockwise degrees that make a stored frame upright: 0, 90, 180 or 270.
    rotation: int
    pixel_aspect: float
    container: str
    codec: str
    pixel_format: str
    # Rows of (frame number, timestamp in the stream's own units), where decoding can begin.
    keyframes: np.ndarray
    # Frames with errors: concealed by the decoder, undecodable, or cut off the end.
    damaged_frames: int
    # Whether the video is `plain`, and the header counts all its frames.
    regular: bool

    # The rest describe unusual videos, and are stored only where they differ from the default.
    reading: int = 1
    # Whether the first frame is tagged as mirrored. Earlier records do not say.
    mirrored: bool = False
    clock: Clock = "stated"
    # Times at which the file's clock restarted or jumped, and was joined up.
    clock_breaks: np.ndarray | None = None
    # What the file's clock shows at second 0, if some players count from there.
    clock_start_seconds: float = 0.0
    # How a player's times may differ from these.
    odd_times: str = ""
    # Frames that the numbers or times in a folder's names leave out.
    missing_frames: int = 0
    # The number in the name of a folder's first image, if others seem to have come before it.
    first_number: int = 0
    # The image at which a folder's numbers jump so far that they give only the order.
    jump_to: str = ""
    # Places, in the order of the images, of those that cannot be read.
    unreadable_images: np.ndarray | None = None
    # A sign of damage that FFmpeg went past, and how many frames are known to come before it.
    flaw: str = ""
    frames_before_flaw: int = 0
    # Whether the file ends before its frames do.
    cut_short: bool = False
    # A sign that the recording went on after its last frame.
    early_end: str = ""
    # Whether another recording follows in the same file, and is not read.
    appended: bool = False
    # How many video tracks there are, and which is read, from 0.
    tracks: int = 1
    track: int = 0
    # How many bits of its 16-bit values are in use. It is left at 16 for a video of any other
    # depth.
    bits: int = 16
    # Whether those values come to only a few levels of grey.
    flat: bool = False
    # How the picture that is read differs from the one in the file.
    odd_pixels: str = ""
    # Rows of (first frame, width over height before rotation) for each change of shape.
    shapes: np.ndarray | None = None
    # Whether the frames have one stored size and format, and no tag hides or mirrors any.
    plain: bool = True
    # Whether a reading may leave unwanted frames undecoded, as `skipping.py` does.
    can_skip: bool = False
    # Whether the record comes from the packets alone, so that each reading must confirm it. Such a
    # record is never cached.
    presumed: bool = False

    def __len__(self) -> int:
        return len(self.seconds)

    @property
    def can_seek(self) -> bool:
        # Joined recordings reuse timestamps, which then do not tell where a seek has landed.
        has_one_clock = self.clock_breaks is None and np.all(np.diff(self.keyframes[:, 1]) > 0)
        return bool(has_one_clock) and self.container != MULTIPART

    def stamps(self, tick_seconds: float) -> np.ndarray:
        """Each frame's timestamp in the stream's own units, if `seconds` are the stream's."""
        number, stamp = self.keyframes[0]
        return stamp + ((self.seconds - self.seconds[number]) / tick_seconds).round()

    def image_places(self, numbers: np.ndarray) -> np.ndarray:
        """Where these frames are among the images, of which the unreadable ones are no frames."""
        if self.unreadable_images is None:
            return numbers
        count = len(self) + len(self.unreadable_images)
        return np.delete(np.arange(count), self.unreadable_images)[numbers]

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {
            name: np.asarray(value)
            for name, value in vars(self).items()
            if isinstance(value, np.ndarray) or value != OPTIONAL.get(name, MISSING)
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Record":
        stored = {name: arrays[name] for name in arrays if name in cls.__dataclass_fields__}
        values = {name: array if array.ndim else array.item() for name, array in stored.items()}
        if "reading" not in values and values["container"] == FOLDER:
            values["clock"] = "order"
        return cls(**values)  # type: ignore[arg-type]


OPTIONAL = {field.name: field.default for field in fields(Record) if field.default is not MISSING}
