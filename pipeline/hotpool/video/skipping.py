"""Skip the unwanted frames that no other frame is made from. Runs in a decoder process.

In H.264 those are often half of all frames. A packet's timestamp tells whether its frame is wanted,
and each decoded frame's timestamp must then be the one that the record gives its number.
"""

from collections.abc import Iterable, Iterator

import av
import numpy as np
from av.container import InputContainer
from av.video import VideoFrame, VideoStream

from hotpool.video.containers import container_name
from hotpool.video.packets import Decoding, Numbered
from hotpool.video.record import Record
from hotpool.video.timing import typical_gap


class LostCount(Exception):
    """The next frame was not the expected one, so its number is unknown."""


def suits_skipping(
    container: InputContainer, stream: VideoStream, stamps: np.ndarray, packet_count: int
) -> bool:
    """Whether an undamaged stream's frames may be skipped. `stamps` are in the order of showing."""
    decoder, gaps = stream.codec_context, np.diff(stamps)
    return (
        # In HEVC, FFmpeg also skips frames that a higher temporal layer is made from.
        decoder.codec.canonical_name == "h264"
        and bool(decoder.has_b_frames)
        and container_name(container) in ("matroska", "mov")
        and packet_count == len(stamps)
        # A stream that was copied out of an AVI file may be stamped in another order.
        and bool(np.all(gaps > 0))
        # A gap may be a lost frame, which FFmpeg quietly makes up from the last that it decoded.
        and bool(np.all(gaps < 1.5 * typical_gap(stamps)))
    )


class Skipping(Decoding):
    """Skips only while its frames are read through `numbered`, and so not during a seek."""

    def __init__(
        self, container: InputContainer, stream: VideoStream, record: Record, wanted: np.ndarray
    ) -> None:
        super().__init__(container, stream)
        self._stamps = record.stamps(float(stream.time_base or np.nan))
        self._wanted = set(wanted.tolist())
        self._is_counting = False
        # The frames that the decoder was allowed to skip. It does not say whether it did.
        self._waived: set[int] = set()

    def numbered(self, frames: Iterable[VideoFrame], first: int) -> Numbered:
        """Raises `LostCount` before it would give a wrong number, or miss a wanted frame."""
        number, self._is_counting = first, True
        for frame in frames:
            while number in self._waived and frame.pts != self._stamps[number]:
                self._waived.remove(number)
                number += 1
            if frame.pts != self._stamps[number]:
                break
            self._waived.discard(number)
            yield number, frame
            number += 1
        raise LostCount

    def _packets(self) -> Iterator[av.Packet | None]:
        for packet in super()._packets():
            number = self._number_of(packet) if self._is_counting else None
            if number is None or number in self._wanted:
                self._stream.codec_context.skip_frame = "DEFAULT"
            else:
                self._stream.codec_context.skip_frame = "NONREF"
                self._waived.add(number)
            yield packet

    def _number_of(self, packet: av.Packet | None) -> int | None:
        if packet is None or packet.pts is None:
            return None
        number = min(int(self._stamps.searchsorted(packet.pts)), len(self._stamps) - 1)
        return number if self._stamps[number] == packet.pts else None
