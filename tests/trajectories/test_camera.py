import cv2
import numpy as np

from hotpool.trajectories.camera import estimate_camera, find_landmarks, undo_camera
from tests.trajectories.scenes import texture

NOBODY = np.empty((0, 4))


def test_keypoints_alone_recover_a_turn_that_the_flow_gets_wrong():
    first = cv2.equalizeHist(texture(320, 240))
    turn = cv2.getRotationMatrix2D((100, 80), 2, 1)
    second = cv2.warpAffine(first, turn, (320, 240), borderMode=cv2.BORDER_REFLECT)
    before, after = find_landmarks(first, NOBODY), find_landmarks(second, NOBODY)
    noise = np.random.default_rng(0).normal(0, 10, (2, 240, 320)).astype(np.float32)

    camera = estimate_camera(before._replace(corners=before.corners[:100]), after, noise)

    assert np.abs(undo_camera(first, second, camera) - first.astype(int)).mean() < 8
    assert np.abs(second - first.astype(int)).mean() > 40


def test_points_that_disagree_give_no_camera():
    first, blank = texture(160, 120), np.zeros((120, 160), np.uint8)
    noise = np.random.default_rng(0).normal(0, 20, (2, 120, 160)).astype(np.float32)

    before, after = find_landmarks(first, NOBODY), find_landmarks(blank, NOBODY)

    assert len(before.corners) > 50
    assert estimate_camera(before, after, noise) is None


def test_no_landmark_lies_in_a_box_even_one_that_overhangs():
    found = find_landmarks(texture(320, 240), np.array([[-0.2, -0.1, 0.5, 1.3]]))

    assert found.corners[:, 0].min() >= 160
    assert found.keypoints[:, 0].min() >= 160
