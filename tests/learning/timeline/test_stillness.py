import numpy as np
import pytest

from hotpool.datasets.catalog import Video
from hotpool.learning.timeline import recordings
from hotpool.learning.timeline.stillness import unchanging
from hotpool.settings import Settings
from hotpool.steps.timeline import FindBouts


class Steps:
    def __init__(self, values):
        self.values, self.edges = values, np.arange(len(values) + 1) / 2

    def __len__(self):
        return len(self.values)

    def rows(self, start, stop):
        return self.values[start:stop]


def test_a_long_stretch_with_no_change_is_named_also_across_blocks(monkeypatch):
    monkeypatch.setattr(recordings, "BLOCK_STEPS", 16)
    steps = Steps(np.random.default_rng(0).random((80, 4)))
    assert not len(unchanging(steps)) and not len(unchanging(Steps(steps.values[:1])))
    steps.values[10:40], steps.values[60:66] = 1, 2
    result = {"edges": steps.edges, "unchanging": unchanging(steps)}
    [warning] = FindBouts(Settings(task="timeline")).warnings(Video("a", "/a"), result)
    assert warning.startswith("its picture does not change at all from 5 to 20 s; if")


def test_a_recording_of_one_step_is_warned_of():
    step, video = FindBouts(Settings(task="timeline")), Video("a", "/a")
    [warning] = step.warnings(video, {"edges": np.array([0, 0.1])})
    assert warning.startswith("it lasts only 0.1 s")
    assert not step.warnings(video, {"edges": np.array([0, 0.32, 0.64])})


@pytest.mark.parametrize(
    ("fps", "slow", "count"), [("native", 8, 1), ("native", 0.6, 0), (25, 8, 0)]
)
def test_a_few_long_steps_among_many_short_ones_are_warned_of(fps, slow, count):
    step = FindBouts(Settings(task="timeline", video={"fps": fps}))
    edges = np.cumsum([0, slow, slow, *[0.32] * 20])
    found = step.warnings(Video("a", "/a"), {"edges": edges})
    assert len(found) == "".join(found).count("lasts up to 8 s") == count
