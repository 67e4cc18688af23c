"""What the steps of Hugging Face models and of plug-ins' backbones share."""

import tempfile
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from hotpool.datasets.catalog import Video
from hotpool.steps.base import Inputs, Machine
from hotpool.steps.decode import open_clip
from hotpool.steps.i3d import MOST_VIDEOS_AT_ONCE
from hotpool.steps.pieces import BLOCK_ROWS, ComputePiece, PiecewiseStep, starts_in
from hotpool.steps.views import clip_views, view_inputs, windows_of
from hotpool.store.result import Arrays
from hotpool.video.view_blocks import frames_for

if TYPE_CHECKING:
    from hotpool.backbones.windowed import WindowBackbone

# An array that is there only if the backbone had left its precision by the end of the video.
FELL_BACK = "fell_back"


class WindowStep(PiecewiseStep):
    stage = "i3d"
    notes = (FELL_BACK,)

    def inputs(self) -> tuple[str, ...]:
        return view_inputs(self.settings)

    def uses_gpu(self) -> bool:
        return True

    def videos_at_once(self, machine: Machine) -> int:
        # On a GPU the videos share batches. On a CPU all cores work on one video's batch.
        return 1 if machine.device == "cpu" else min(machine.threads, MOST_VIDEOS_AT_ONCE)

    def computing(self, backbone: "WindowBackbone") -> ComputePiece:
        """The `compute` function for this backbone, which a subclass's `load` returns."""
        settings = self.settings

        def compute(video: Video, inputs: Inputs, piece: range | None = None) -> Iterator[Arrays]:
            clip = open_clip(video, inputs, settings)
            windows = windows_of(len(clip), self.settings)
            windows = windows[starts_in(windows, piece or range(len(clip)))]
            chosen = [backbone.frames_of(w, len(clip), settings.hub.frame_step) for w in windows]
            needed = np.unique(np.concatenate(chosen))
            size = clip.resized(settings.video.short_side)
            views = clip_views(clip, inputs, settings)
            frames, finish = frames_for(backbone.device.type, clip.take(needed), size, views)
            yield {"windows": windows, "seconds": clip.seconds(windows)}
            positions = [needed.searchsorted(own) for own in chosen]
            yield from _in_order(backbone.features(frames, positions, finish))
            if backbone.has_fallen_back():
                yield {FELL_BACK: np.array([True])}

        return compute


def _in_order(rows: Iterable[tuple[int, Arrays]]) -> Iterator[Arrays]:
    """Windows finish in time order but are stored by rate and length, so they wait on disk."""
    with tempfile.TemporaryFile() as file:
        for number, row in rows:
            layout = np.dtype([(name, part.dtype, part.shape) for name, part in row.items()])
            file.seek(number * layout.itemsize)
            file.write(np.array(tuple(row.values()), layout).tobytes())
        file.seek(0)
        while block := file.read(BLOCK_ROWS * layout.itemsize):
            records = np.frombuffer(block, layout)
            yield {name: records[name].copy() for name in row}
