"""Person boxes for each video: from its file if it has one, or else from a detector.

The result is `boxes` (K, 4), as fractions of the frame, and `spans` (K, 2), the first source
frame that each box holds for and the one after its last. A file also gives `doubts`, as texts.
"""

from collections.abc import Callable, Iterator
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
from hotpool.video.boxes import BoxFile, read_boxes
from hotpool.video.clip import Clip
from hotpool.video.people import People
from hotpool.video.timing import frame_numbers, keeps_pace, numbered_seconds

# Pixels that are this close to square move no box by much.
SQUARE_SLACK = 0.02
# Detectors see no more than this, so larger frames need not leave the decoder.
DETECTOR_SHORT_SIDE = 800
NOBODY = "the detector found no person in it, so the networks see its centre"


class Boxes(VideoStep):
    name = "boxes"
    stage = section = "boxes"
    reads_boxes = warns = True

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.reads_frames = settings.boxes.enabled
        self._crops_to_detections = settings.boxes.enabled and settings.video.region == "person"
        self.warns_anew = self._crops_to_detections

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
        return [f"the detector {boxes.detector} {d}" for d in doubts] + super().model_warnings()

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
                clip = open_clip(video, inputs, self.settings, native=True)
                return _from_file(video, video.boxes, clip)
            if detector is not None:
                clip = open_clip(video, inputs, self.settings, native=True)
                return _detected(detector, clip, boxes.every_seconds)
            return _result(np.empty((0, 4)), np.empty((0, 2)))

        return compute

    def warnings(self, video: Video, result: Result) -> list[str]:
        if not video.boxes:
            return [NOBODY] if self._crops_to_detections and not len(result["spans"]) else []
        if "doubts" in result:
            return result["doubts"].tolist()
        # An older result has no `doubts`, so they are worked out from the frames of its boxes.
        frames = result["spans"][:, 0]
        return list(_about_frames(video, frames, is_empty=not len(frames)))


def steps(settings: Settings) -> list[Step]:
    return [Boxes(settings)]


def clip_boxes(clip: Clip, inputs: Inputs) -> People:
    return People(inputs["boxes"]["boxes"], inputs["boxes"]["spans"], clip.source_frames)


def _from_file(video: Video, path: str, clip: Clip) -> Arrays:
    # The number of each frame that was read. Images keep theirs when others are lost.
    numbers = frame_numbers(clip.record)
    try:
        file = read_boxes(path)
        boxes = file.fractions(clip.size, len(numbered_seconds(clip.record)))
    except InputError as error:
        raise VideoError(str(error), transient=isinstance(error.__cause__, OSError)) from None
    frames = numbers.searchsorted(file.frames)
    first, last = clip.source_frames[[0, -1]]
    # At another frame rate, the segment may reach one frame further at either end.
    kept = (frames >= first - 1) & (frames <= last + 1) & np.isin(file.frames, numbers)
    own = np.unique(file.frames[kept & (frames >= first) & (frames <= last)])
    # A short segment has too few rows to show how often the file lists a frame.
    listed = own if len(own) > 2 else file.frames
    doubts = [*_about_frames(video, listed, not len(own)), *_about_pixels(file, boxes, clip)]
    return {**_result(boxes[kept], frames[kept, None] + [0, 1]), "doubts": np.array(doubts, str)}


def _about_frames(video: Video, frames: np.ndarray, is_empty: bool) -> Iterator[str]:
    """Warnings about which frames the box file lists, which are `frames`.

    `is_empty` says that none of them is in the video's segment.
    """
    if is_empty and (video.start_seconds or video.start_frame):
        yield (
            "its box file has no person in this segment; frames count from the start of the "
            "video, not of the segment"
        )
    # A detector misses some frames, and one that looks every half second steps unevenly.
    elif len(listed := np.unique(frames)) > 2 and (step := np.diff(listed).min()) > 1:
        yield (
            f"at most one frame in {step} has a row in its box file, so the others count as "
            "having no person; give each frame its rows"
        )


def _about_pixels(file: BoxFile, fractions: np.ndarray, clip: Clip) -> Iterator[str]:
    """Signs that the boxes were measured on a picture of another size."""
    width, height = clip.size
    inside = (fractions[:, 2:] - fractions[:, :2]).prod(axis=1) * width * height
    is_cut = 2 * inside < (file.boxes[:, 2:] - file.boxes[:, :2]).prod(axis=1)
    if 2 * is_cut.sum() > len(is_cut):
        yield (
            f"most of its boxes lie mainly outside the {width}x{height} frame; they may have "
            "been measured on a larger picture"
        )
    elif len(is_cut) and abs(clip.record.pixel_aspect - 1) > SQUARE_SLACK:
        yield (
            "its pixels are not square, so tools give it different sizes; its boxes are taken "
            f"to be measured on {width}x{height}"
        )


def _detected(
    detector: Callable[[np.ndarray], np.ndarray], clip: Clip, every_seconds: float
) -> Arrays:
    """Each frame takes the boxes of the nearest frame that the detector saw."""
    seen = clip.take(_looks(clip, every_seconds))
    size = clip.resized(min(*clip.size, DETECTOR_SHORT_SIDE))
    found = [detector(frame) for frame in seen.frames(size)]
    halfway = (seen.source_frames[:-1] + seen.source_frames[1:] + 1) // 2
    spans = np.column_stack([[0, *halfway], [*halfway, len(clip.record)]])
    return _result(np.concatenate(found), spans.repeat([len(boxes) for boxes in found], axis=0))


def _looks(clip: Clip, every_seconds: float) -> np.ndarray:
    """The frames that the detector sees: one in the middle of each stretch."""
    start, end = clip.edges[[0, -1]]
    step = min(max(round(every_seconds * clip.fps), 1), len(clip))
    is_typical = 0.5 < clip.fps * (end - start) / len(clip) < 2
    if len(clip) == 1 or (is_typical and keeps_pace(clip.edges, every_seconds)):
        return np.arange(step // 2, len(clip), step)
    times = np.arange(start + min(every_seconds, end - start) / 2, end, every_seconds)
    return np.unique(clip.edges.searchsorted(times, side="right") - 1)


def _result(boxes: np.ndarray, spans: np.ndarray) -> Arrays:
    return {"boxes": boxes.astype(np.float32), "spans": spans.astype(np.int32)}
