"""Person boxes for each video: from its file if it has one, or else from a detector.

The result is `boxes` (K, 4), as fractions of the frame, and `spans` (K, 2), the first source
frame that each box holds for and the one after its last.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from hotpool.backbones import hub_families, hub_files
from hotpool.datasets.catalog import Video
from hotpool.errors import InputError, VideoError
from hotpool.settings import Settings
from hotpool.steps.base import Compute, Cost, Inputs, Machine, Step, VideoStep, Workload
from hotpool.steps.decode import clip_identity, open_clip
from hotpool.store.result import Arrays, Result
from hotpool.video.boxes import read_boxes
from hotpool.video.clip import Clip
from hotpool.video.people import People
from hotpool.video.timing import numbered_seconds

# Detectors see no more than this, so larger frames need not leave the decoder.
DETECTOR_SHORT_SIDE = 800


class Boxes(VideoStep):
    name = "boxes"
    stage = section = "boxes"
    reads_boxes = warns = True

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.reads_frames = settings.boxes.enabled

    def inputs(self) -> tuple[str, ...]:
        return ("decode",)

    def identity(self) -> dict[str, Any]:
        detection = super().identity() if self.settings.boxes.enabled else {}
        return clip_identity(self.settings) | detection

    def model_files(self, download: bool) -> list[Path]:
        boxes = self.settings.boxes
        if not boxes.enabled:
            return []
        return hub_files.model_files(hub_files.locate(boxes.detector, download))

    def model_warnings(self) -> list[str]:
        boxes = self.settings.boxes
        if not boxes.enabled:
            return []
        doubts = hub_families.unused_shards(hub_files.locate(boxes.detector, download=False))
        return [f"the detector {boxes.detector} {doubt}" for doubt in doubts]

    def uses_gpu(self) -> bool:
        return self.settings.boxes.enabled

    def memory_mb(self) -> int:
        return 3000 if self.settings.boxes.enabled else 1000

    def cost(self, video: Workload, device: str) -> Cost:
        if not self.settings.boxes.enabled:
            return Cost(seconds=0.001, bytes=1000)
        looks = max(video.seconds / self.settings.boxes.every_seconds, 1)
        # The time on a GPU is a guess.
        return Cost(seconds=looks * (3.5 if device == "cpu" else 0.05), bytes=1000 + 50 * looks)

    def load(self, fits: Inputs, machine: Machine) -> Compute:
        boxes = self.settings.boxes
        detector = None
        if boxes.enabled:
            folder = hub_files.locate(boxes.detector, download=False)
            from hotpool.video.detector import PersonDetector

            detector = PersonDetector(folder, boxes.threshold, machine.device)

        def compute(video: Video, inputs: Inputs) -> Arrays:
            if video.boxes:
                return _from_file(video.boxes, open_clip(video, inputs, self.settings, native=True))
            if detector is not None:
                clip = open_clip(video, inputs, self.settings, native=True)
                return _detected(detector, clip, boxes.every_seconds)
            return _result(np.empty((0, 4)), np.empty((0, 2)))

        return compute

    def warnings(self, video: Video, result: Result) -> list[str]:
        if not video.boxes:
            return []
        frames = np.unique(result["spans"][:, 0])
        if not len(frames) and (video.start_seconds or video.start_frame):
            return [
                "its box file has no person in this segment; frames count from the start of the "
                "video, not of the segment"
            ]
        # A detector misses some frames, and one that looks every half second steps unevenly.
        if len(frames) > 2 and (step := np.diff(frames).min()) > 1:
            return [
                f"at most one frame in {step} has a row in its box file, so the others count as "
                "having no person; give each frame its rows"
            ]
        return []


def steps(settings: Settings) -> list[Step]:
    return [Boxes(settings)]


def clip_boxes(clip: Clip, inputs: Inputs) -> People:
    return People(inputs["boxes"]["boxes"], inputs["boxes"]["spans"], clip.source_frames)


def _from_file(path: str, clip: Clip) -> Arrays:
    # The number of each frame that was read. Images keep theirs when others are lost.
    numbered = numbered_seconds(clip.record)
    numbers = np.arange(len(clip.record))
    if len(numbered) > len(numbers):
        numbers = numbered.searchsorted(clip.record.seconds - 1e-6)
    try:
        file = read_boxes(path)
        boxes = file.fractions(clip.size, len(numbered))
    except InputError as error:
        raise VideoError(str(error)) from None
    frames = numbers.searchsorted(file.frames)
    # At another frame rate, the segment may reach one frame further at either end.
    kept = (frames >= clip.source_frames[0] - 1) & (frames <= clip.source_frames[-1] + 1)
    kept &= np.isin(file.frames, numbers)
    return _result(boxes[kept], frames[kept, None] + [0, 1])


def _detected(
    detector: Callable[[np.ndarray], np.ndarray], clip: Clip, every_seconds: float
) -> Arrays:
    """Each frame takes the boxes of the nearest frame that the detector saw."""
    step = min(max(round(every_seconds * clip.fps), 1), len(clip))
    seen = clip.take(np.arange(step // 2, len(clip), step))
    size = clip.resized(min(*clip.size, DETECTOR_SHORT_SIDE))
    found = [detector(frame) for frame in seen.frames(size)]
    halfway = (seen.source_frames[:-1] + seen.source_frames[1:] + 1) // 2
    spans = np.column_stack([[0, *halfway], [*halfway, len(clip.record)]])
    return _result(np.concatenate(found), spans.repeat([len(boxes) for boxes in found], axis=0))


def _result(boxes: np.ndarray, spans: np.ndarray) -> Arrays:
    return {"boxes": boxes.astype(np.float32), "spans": spans.astype(np.int32)}
