"""The `i3d` stage for a user's own features, which take the place of every video stage."""

from typing import Any

import numpy as np

from hotpool.datasets.catalog import Video
from hotpool.datasets.exports import exported_times
from hotpool.datasets.features import USUAL_LAYOUT, read_features
from hotpool.settings import Settings
from hotpool.steps.base import Compute, Cost, Inputs, Machine, Step, VideoStep, Workload
from hotpool.store.result import Arrays, Result

# A value is taken for a fill value if it is this large, and this many times a usual row's largest.
LEAST_FILL, TIMES_USUAL = 9999, 1000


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
        found = []
        if "wild" in result:
            found.append(
                f"has a value over {TIMES_USUAL:,} times the size of those in its usual rows. If "
                "it is a fill value, drop its rows."
            )
        if _is_padded(result):
            found.append(
                "ends in rows of zeros, which count as windows. If they are padding, cut them off."
            )
        return found

    def load(self, fits: Inputs, machine: Machine) -> Compute:
        def compute(video: Video, inputs: Inputs) -> Arrays:
            pooled = read_features(video, self.settings.reading.feature_layout)
            windows = np.ones((len(pooled), 3), np.int64)
            windows[:, 0] = np.arange(len(pooled))
            return {"pooled": pooled, "windows": windows, **exported_times(video), **_wild(pooled)}

        return compute


def _is_padded(result: Result) -> bool:
    count = result.shape("pooled")[0]
    if result.rows("pooled", count - 1, count).any():
        return False
    # Zero rows are padding only if all are at the end. Sparse features have them elsewhere too.
    filled = np.flatnonzero(result["pooled"].any(axis=1))
    return not (len(filled) and filled[-1] >= len(filled))


def _wild(pooled: np.ndarray) -> Arrays:
    """The value that is furthest from zero, if it dwarfs most rows that are not empty."""
    sizes = np.maximum(pooled.max(1), -pooled.min(1))
    if (largest := sizes.max()) < LEAST_FILL:
        return {}
    if largest / TIMES_USUAL <= np.quantile(sizes[sizes > 0], 0.5, method="lower"):
        return {}
    return {"wild": np.array(max(pooled[sizes.argmax()], key=abs))}


def steps(settings: Settings) -> list[Step]:
    return [Imported(settings)] if settings.source == "features" else []
