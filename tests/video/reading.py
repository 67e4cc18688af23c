"""Read a video as the stages do."""

import numpy as np

from hotpool.datasets.catalog import Video
from hotpool.settings import Settings
from hotpool.steps.decode import open_clip, warnings
from hotpool.store.result import Result
from hotpool.video.probe import probe
from hotpool.video.record import Record
from tests.video.writing import frame_number


class Reading:
    """`row` has what a manifest's row may say of the video, such as `fps`."""

    def __init__(self, path, **row):
        self.path, self.row = str(path), row
        self.record = probe(path)
        self.result = Result(self.record.to_arrays())
        self.warnings = warnings(Video("a", self.path, **row), self.result, Settings())

    def clip(self, start=None, end=None, **settings):
        video = Video("a", self.path, start_seconds=start, end_seconds=end, **self.row)
        return open_clip(video, {"decode": self.result}, Settings(video=settings))

    def numbers(self, start=None, end=None, **settings):
        return [frame_number(frame) for frame in self.clip(start, end, **settings).frames()]

    def warns(self, words):
        return any(words in warning for warning in self.warnings)


def made_record(seconds, container="mov", **fields):
    """The record of a sound file with frames at these times, but for `fields`."""
    seconds = np.array(seconds, float)
    end = seconds[-1] + np.median(np.diff(seconds))
    picture = {"width": 64, "height": 48, "rotation": 0, "pixel_aspect": 1.0, "regular": True}
    stream = {"codec": "h264", "pixel_format": "yuv420p", "keyframes": np.zeros((1, 2), int)}
    sound = picture | stream | {"damaged_frames": 0, "reading": 3}
    return Record(seconds, end, container=container, **sound | fields)
