import numpy as np
import pytest

from hotpool.video.people import People

BOXES = np.array([[0.4, 0.4, 0.5, 0.6], [0.5, 0.4, 0.6, 0.6], [0.0, 0.0, 0.9, 0.5]])
SPANS = np.array([[0, 2], [0, 2], [5, 6]])


def test_each_frame_gets_the_boxes_of_its_source_frame():
    people = People(BOXES, SPANS, source_frames=np.array([0, 1, 2, 5, 5, 6]))
    assert [len(people[frame]) for frame in range(len(people))] == [2, 2, 0, 1, 1, 0]
    assert np.array_equal(people[3], BOXES[2:])


@pytest.mark.parametrize(
    ("frames", "region"),
    [
        pytest.param([0, 1], (0.38, 0.26, 0.62, 0.74), id="a square round everybody"),
        pytest.param([0, 5], (0, 0, 1, 1), id="no larger than the frame"),
        pytest.param([2, 4], (0.25, 0, 0.75, 1), id="the centre when nobody is there"),
    ],
)
def test_the_region_of_a_clip(frames, region):
    assert People(BOXES, SPANS, np.array(frames)).region((200, 100)) == pytest.approx(region)


def test_a_square_at_the_edge_is_moved_inside_the_frame():
    people = People(np.array([[0.9, 0.5, 1, 1]]), SPANS[:1], np.array([0]))
    assert people.region((200, 100)) == pytest.approx((0.7, 0.4, 1, 1))
