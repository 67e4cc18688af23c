"""Time and disk space of each result, from a sample of the input and this machine's speeds."""

import math
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from statistics import fmean

from hotpool import speeds
from hotpool.datasets.catalog import Video
from hotpool.datasets.features import read_features
from hotpool.errors import VideoError
from hotpool.runs.run import Run
from hotpool.steps.base import Cost, Step, Workload
from hotpool.steps.learning_costs import READ_SECONDS

SAMPLE = 64
# A file outside the sample may be this many times as long as its size suggests.
GUESS_MARGIN = 10
# Features are read whole, so no more are read once they come to this.
SAMPLE_BYTES = 200e6
# For input that cannot be read: a clip like those of HMDB-51, or 100 rows of I3D's features.
ASSUMED = Workload(seconds=3.0, frames=90, width=320, height=240)
ASSUMED_FEATURES = Workload(seconds=3.0, frames=100, width=1024, height=1)
# What any result takes beside its arrays: saving, packing, and its link in a public file.
SAVE_SECONDS = 3e-3
SAVE_BYTES = 1800


class Estimator:
    """The length of a file outside the sample is guessed from its size."""

    def __init__(self, run: Run, sizes: Mapping[str, int], on_cluster: bool = False) -> None:
        self._run, self._sizes = run, sizes
        self._speeds = speeds.saved_speeds(on_cluster)

    def cost(self, step: Step, device: str, videos: int = 1) -> Cost:
        """A step's mean cost for one video of the sample, if it has this many videos to work on."""
        device = device if step.uses_gpu() else "cpu"
        sample = self._samples[step.per_segment or not step.per_video]
        counts = {"classes": self._classes, "videos": max(videos, 1)}
        costs = [step.cost(video._replace(**counts), device) for video in sample]
        seconds = fmean(cost.seconds for cost in costs)
        seconds *= speeds.slowness(self._speeds, speeds.name_of(step), device)
        # Beside a GPU, decoding takes other cores at the same time.
        seconds += self.decoding_seconds(step) if device == "cpu" else 0
        size = fmean(cost.bytes for cost in costs)
        if self._run.scopes.get(step.stage) == "run":
            return Cost(seconds, size)
        steps = self._run.steps
        read = sum(name not in steps or steps[name].per_video for name in step.inputs())
        storing = READ_SECONDS * read + SAVE_SECONDS * step.per_video
        storing *= speeds.slowness(self._speeds, speeds.SAVE, "cpu")
        # A GPU's job saves in other threads, while the GPU works.
        seconds = max(seconds, storing) if device != "cpu" and step.per_video else seconds + storing
        return Cost(seconds, size + SAVE_BYTES * step.per_video)

    def decoding_seconds(self, step: Step) -> float:
        """One core's time to decode the mean video. With large frames it can exceed the step's."""
        if not step.reads_frames:
            return 0.0
        decode = self._run.steps["decode"]
        seconds = fmean(decode.cost(video, "cpu").seconds for video in self._samples[True])
        return seconds * speeds.slowness(self._speeds, speeds.name_of(decode), "cpu")

    def scale(self, step: Step, video: Video) -> float:
        """This video's cost over the mean."""
        if self._run.scopes.get(step.stage) != "video" or self._run.settings.source == "features":
            return 1.0
        return self._workload(video, step.per_segment).frames / self._mean_frames[step.per_segment]

    def piece_count(self, step: Step, video: Video) -> int:
        return step.piece_count(self._workload(video, True)) if step.cuts_videos else 1

    @cached_property
    def _classes(self) -> int:
        if self._run.settings.task != "classify":
            return ASSUMED.classes
        return max(len({video.label for video in self._run.videos} - {None}), 2)

    @cached_property
    def _sampled(self) -> list[Video]:
        """The videos of the sample, spread evenly over the input."""
        videos = [video for video in self._run.videos if video.id not in self._run.unopened]
        count = min(len(videos), SAMPLE)
        return [videos[(2 * turn + 1) * len(videos) // (2 * count)] for turn in range(count)]

    @cached_property
    def _samples(self) -> dict[bool, list[Workload]]:
        """The sample's workloads: under True those of its segments, under False of whole files."""
        if self._run.settings.source == "features":
            return dict.fromkeys((False, True), self._feature_shapes() or [ASSUMED_FEATURES])
        return {
            per_segment: [self._workload(video, per_segment) for video in self._sampled]
            or [ASSUMED]
            for per_segment in (False, True)
        }

    @cached_property
    def _mean_frames(self) -> dict[bool, float]:
        return {key: fmean(v.frames for v in sample) for key, sample in self._samples.items()}

    def _feature_shapes(self) -> list[Workload]:
        shapes, read = [], 0
        # Every eighth first, so that a sample that is cut short is still spread.
        for video in (video for start in range(8) for video in self._sampled[start::8]):
            with suppress(VideoError):
                array = read_features(video, self._run.settings.reading.feature_layout)
                shapes.append(ASSUMED_FEATURES._replace(frames=len(array), width=array.shape[1]))
                if (read := read + array.nbytes) > SAMPLE_BYTES:
                    break
        return shapes

    @cached_property
    def _headers(self) -> dict[str, Workload]:
        from hotpool.video.probe import glance

        paths = dict.fromkeys(video.path for video in self._sampled)
        seen = {path: found for path in paths if (found := glance(Path(path)))}
        # A stream that begins with no keyframe may state a size of 0 × 0.
        return {
            path: Workload(max(seconds, 0.04), frames, width, height)
            for path, (seconds, frames, width, height) in seen.items()
            if width and height
        }

    @cached_property
    def _mean_file(self) -> tuple[Workload, float]:
        """The mean workload of the sampled files, and their mean size in bytes."""
        seen = self._headers.values() or [ASSUMED]
        seconds, frames, width, height, *_ = map(fmean, zip(*seen, strict=True))
        paths = self._headers or [video.path for video in self._sampled]
        size = fmean([self._sizes.get(path, 0) for path in paths] or [0]) or 1
        return Workload(seconds, frames, round(width), round(height)), size

    def _workload(self, video: Video, per_segment: bool) -> Workload:
        if whole := self._headers.get(video.path):
            frames = longest = whole.frames
        else:
            whole, size = self._mean_file
            # Bit rates differ, so part of a file's size is put down to that rather than to length.
            frames = whole.frames * (0.25 + 0.75 * self._sizes.get(video.path, size) / size)
            # If no header states a length, as in raw streams, a size suggests nothing.
            longest = GUESS_MARGIN * frames if self._headers else math.inf
        fps = video.fps or whole.frames / whole.seconds
        if per_segment and video.is_segment:
            start, end = (edge * (1 if video.is_in_frames else fps) for edge in video.span)
            # People type a large end for "to the end", which the file's length then overrules.
            is_cut_off = end == math.inf or (start < frames and end > longest)
            frames = max((frames if is_cut_off else end) - start, 1)
        return Workload(frames / fps, frames, whole.width, whole.height)
