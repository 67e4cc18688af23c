import numpy as np
import pytest

from hotpool.trajectories.extraction import FLOWS
from hotpool.trajectories.layout import PARTS
from hotpool.trajectories.scales import plan_levels
from tests.trajectories.scenes import PATCH_SIDE, PATCH_START, extract, scene, texture

pytestmark = pytest.mark.parametrize("flow", FLOWS)


def directions(found):
    """Each trajectory's displacements, summed: a unit vector if it is straight."""
    return found.descriptors[:, PARTS["shape"]].astype(float).reshape(-1, 15, 2).sum(axis=1)


def test_every_level_recovers_a_shift_in_its_own_pixels(flow):
    image, levels = texture(180, 140), plan_levels(160, 120)
    estimator, frames = FLOWS[flow](levels), (image[10:130, 10:170], image[13:133, 5:165])

    found = estimator.between(*(estimator.prepare(frame.copy()) for frame in frames))

    for field, level in zip(found, levels, strict=True):
        assert field.shape == (2, level.height, level.width)
        assert np.median(field, axis=(1, 2)) * level.scale == pytest.approx((5, -3), abs=0.15)


def test_trajectories_follow_a_moving_patch(flow):
    found = extract(scene(patch=(2, 1)), flow)

    points = found.points.astype(float) * (160, 120)
    centres = PATCH_START + PATCH_SIDE / 2 + (found.info[:, :1] - 15) * (2, 1)
    from_centre = np.abs(points[:, 0] - centres).max(axis=1) / PATCH_SIDE
    # Points on the patch's edge slip off it, as they do in any smooth flow.
    inside = from_centre < 0.3
    assert inside.sum() > 30
    assert np.median(from_centre) < 0.5
    travel = points[inside, -1] - points[inside, 0]
    assert np.median(travel, axis=0) == pytest.approx((30, 15), abs=1.5)
    assert np.median(directions(found)[inside], axis=0) == pytest.approx((0.894, 0.447), abs=0.02)


def test_info_summarises_the_points(flow):
    found = extract(scene(patch=(2, 1)), flow)

    points = found.points.astype(float) * (160, 120)
    length = np.linalg.norm(np.diff(points, axis=1), axis=2).sum(axis=1)
    assert (found.info[:, 0].min(), found.info[:, 0].max()) == (15, 17)
    np.testing.assert_allclose(found.info[:, 1:3], points.mean(axis=1), atol=0.1)
    np.testing.assert_allclose(found.info[:, 3:5], points.std(axis=1), atol=0.1)
    np.testing.assert_allclose(found.info[:, 5], length, atol=0.5)
    assert np.unique(found.info[:, 6]) == pytest.approx([1, 2**0.5, 2, 8**0.5])
    np.testing.assert_allclose(found.info[:, 7:9], found.points.mean(axis=1), atol=1e-3)
    np.testing.assert_allclose(found.info[:, 9], (found.info[:, 0] - 7.5) / 18, atol=1e-6)


def test_each_period_of_hof_points_along_the_motion(flow):
    found = extract(scene(patch=(0, 2)), flow)

    hof = found.descriptors[:, PARTS["hof"]].astype(float).reshape(-1, 3, 4, 9)
    assert (hof[..., :8].mean(axis=0).argmax(axis=-1) == 2).all()
    assert np.median(np.linalg.norm(hof, axis=(2, 3)), axis=0) == pytest.approx([1] * 3, abs=0.01)


def test_a_pure_pan_leaves_almost_none(flow):
    video = scene(pan=2)
    # With the whole frame marked as a person, nothing tells the camera's motion.
    uncompensated = extract(video, flow, boxes=[np.array([[0, 0, 1, 1]])] * len(video))

    assert len(uncompensated.info) > 1000
    assert len(extract(video, flow).info) < 0.01 * len(uncompensated.info)


def test_displacements_are_relative_to_the_background(flow):
    found = extract(scene(pan=2, patch=(0, 2)), flow)

    assert np.median(directions(found), axis=0) == pytest.approx((0.707, 0.707), abs=0.05)


def test_a_boxed_person_who_fills_the_frame_is_not_taken_for_the_camera(flow):
    video = scene(size=(180, 140), patch=(2, 0), side=120)
    boxes = [
        np.array([[15 + 2 * t, 15, 145 + 2 * t, 140]]) / (180, 140, 180, 140) for t in range(18)
    ]

    boxed, unboxed = extract(video, flow, boxes), extract(video, flow)

    assert np.median(directions(boxed)[:, 0]) > 0.95
    # Without boxes the person is taken for the camera, and that motion is lost.
    assert np.median(directions(unboxed)[:, 0]) < 0.2


def test_still_and_blank_scenes_have_none(flow):
    assert extract(scene(), flow).descriptors.shape == (0, 426)
    assert extract(np.zeros((17, 48, 64), np.uint8), flow).descriptors.shape == (0, 426)


def test_sixteen_frames_are_the_fewest(flow):
    video = scene(frames=16, patch=(2, 1))

    assert len(extract(video, flow).info) > 0
    assert len(extract(video[:15], flow).info) == 0
    assert len(extract(video[:1], flow).info) == 0


@pytest.mark.parametrize("size", [(2, 2), (31, 200), (32, 32), (33, 47), (401, 32), (32, 401)])
def test_tiny_and_odd_frames_work(flow, size):
    noise = np.random.default_rng(0).integers(256, size=(17, *size[::-1]), dtype=np.uint8)

    found = extract(noise, flow)

    assert all(np.isfinite(array).all() for array in found)
    assert min(size) >= 32 or len(found.info) == 0


def test_hog_describes_the_frame_that_each_step_leaves(flow, monkeypatch):
    def drift(self, first, second):
        return [np.ones((2, level.height, level.width), np.float32) for level in levels]

    def changed_periods(frame):
        other = video.copy()
        other[frame] = texture(*size, seed=2)
        hogs = (extract(v, flow, all_person).descriptors[:, PARTS["hog"]] for v in (video, other))
        return np.not_equal(*hogs).reshape(-1, 3, 32).any(axis=(0, 2)).tolist()

    # With a fixed flow and no camera, the tracks are the same whatever the later frames show.
    size = 64, 48
    levels, video = plan_levels(*size), scene(frames=16, size=size)
    all_person = [np.array([[0, 0, 1, 1]])] * len(video)
    monkeypatch.setattr(FLOWS[flow], "between", drift)

    assert changed_periods(4) == [True, False, False]
    assert changed_periods(5) == [False, True, False]
    assert changed_periods(15) == [False, False, False]
