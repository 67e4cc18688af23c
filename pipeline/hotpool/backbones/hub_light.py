"""A video model that is too slow to see every window, and so sees only the shortest ones."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from hotpool.backbones.hub import HubBackbone
from hotpool.backbones.windowed import Features, gather_windows
from hotpool.settings.hub import LightInput
from hotpool.settings.video import WindowSettings
from hotpool.video.on_device import DeviceViews


class LightBackbone(HubBackbone):
    """A window's features are the mean over the shortest windows, at the lowest rate, within it."""

    def __init__(
        self, folder: Path, device: str, precision: str, light: LightInput, windows: WindowSettings
    ) -> None:
        super().__init__(folder, device, precision, light=light)
        self._light, self._windows = light, windows

    def frames_of(self, window: np.ndarray, frame_count: int, frame_step: int) -> np.ndarray:
        """The frames of each short window that lies within `window`, one window after another.

        If none does, a single short window starts at `window`'s first frame, rounded up to a
        multiple of the lowest rate.
        """
        first, length, rate = window
        least_length, least_rate = min(self._windows.lengths), min(self._windows.rates)
        step = self._windows.step_frames
        end = min(first + length * rate, frame_count)
        within = range(_next_multiple(first, step), end - (least_length - 1) * least_rate, step)
        starts = within or [_next_multiple(first, least_rate)]
        short = [np.array([start, least_length, least_rate]) for start in starts]
        taken = super().frames_of
        return np.concatenate([taken(one, frame_count, frame_step) for one in short])

    def features(
        self,
        views: Iterable[np.ndarray],
        windows: Sequence[np.ndarray],
        finish: DeviceViews | None = None,
    ) -> Iterator[tuple[int, Features]]:
        frames = np.concatenate(windows).reshape(-1, self._light.frames)
        short, places = np.unique(frames, axis=0, return_inverse=True)
        ends = np.cumsum([len(window) // self._light.frames for window in windows])
        # The short windows are equally long and sorted by first frame, so they finish in order.
        rows = (row for _, row in super().features(views, list(short), finish))
        for number, within in gather_windows(rows, np.split(places.ravel(), ends[:-1])):
            yield number, {k: np.mean([row[k] for row in within], axis=0) for k in within[0]}


def _next_multiple(number: int, of: int) -> int:
    return -(-number // of) * of
