"""The `i3d` stage for a user's own features, which take the place of every video stage."""

from typing import Any

import numpy as np

from hotpool.datasets.catalog import Video
from hotpool.datasets.exports import exported_times
from hotpool.datasets.features import USUAL_LAYOUT, read_features
from hotpool.settings import Settings
from hotpool.steps.base import Compute, Cost, Inputs, Machine, Step, VideoStep, Workload
from hotpool.store.result import Arrays, Result


class Imported(VideoStep):
    name = "imported"
    stage = "i3d"
    public = "imported.h5"
    warns = True

    def identity(self) -> dict[str, Any]:
        layout = self.settings.reading.feature_layout
        return {} if layout == USUAL_LAYOUT else {"layout": layout}

    def memory_mb(self) -> int:
        return 4000

    def cost(self, video: Workload, device: str) -> Cost:
        values = video.frames * video.width
        return Cost(seconds=5e-4 + 8e-9 * values, bytes=4 * values + 24 * video.frames)

    def warnings(self, video: Video, result: Result) -> list[str]:
        count = result.shape("pooled")[0]
        if result.rows("pooled", count - 1, count).any():
            return []
        # Sparse features have such rows among the others too.
        filled = np.flatnonzero(result["pooled"].any(axis=1))
        if len(filled) and filled[-1] >= len(filled):
            return []
        return ["ends in rows of zeros, which count as windows. If they are padding, cut them off."]

    def load(self, fits: Inputs, machine: Machine) -> Compute:
        def compute(video: Video, inputs: Inputs) -> Arrays:
            pooled = read_features(video, self.settings.reading.feature_layout)
            windows = np.ones((len(pooled), 3), np.int64)
            windows[:, 0] = np.arange(len(pooled))
            return {"pooled": pooled, "windows": windows, **exported_times(video)}

        return compute


def steps(settings: Settings) -> list[Step]:
    return [Imported(settings)] if settings.source == "features" else []
