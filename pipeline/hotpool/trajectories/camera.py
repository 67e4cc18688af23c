"""The camera's motion between two frames, as a homography of the background."""

from typing import NamedTuple

import cv2
import numpy as np
from numba import njit

KEYPOINTS = 500
MATCH_RADIUS = 25
CORNERS = 1000
CORNER_QUALITY = 0.001
CORNER_SPACING = 3
MIN_MATCHES = 50
MIN_INLIERS = 25
INLIER_DISTANCE = 1.0

_BIT_COUNTS = np.array([byte.bit_count() for byte in range(256)], np.uint8)


class Landmarks(NamedTuple):
    """What a frame shows outside its people. Points are (N, 2): x, y."""

    corners: np.ndarray
    keypoints: np.ndarray
    # Each keypoint's ORB bits, (N, 32).
    codes: np.ndarray


def find_landmarks(frame: np.ndarray, boxes: np.ndarray) -> Landmarks:
    """`boxes` is (K, 4): left, top, right and bottom of each person, as fractions."""
    mask = _background(frame.shape, boxes) if len(boxes) else None
    corners = cv2.goodFeaturesToTrack(frame, CORNERS, CORNER_QUALITY, CORNER_SPACING, mask=mask)
    # Neighbouring frames hardly differ in scale, so one level is enough.
    keypoints, codes = cv2.ORB.create(KEYPOINTS, nlevels=1).detectAndCompute(frame, mask)
    return Landmarks(
        np.empty((0, 2), np.float32) if corners is None else corners.reshape(-1, 2),
        np.array(cv2.KeyPoint.convert(keypoints), np.float32).reshape(-1, 2),
        np.empty((0, 32), np.uint8) if codes is None else codes,
    )


def estimate_camera(first: Landmarks, second: Landmarks, flow: np.ndarray) -> np.ndarray | None:
    """The homography from the first frame to the second, or None if too few points agree.

    `flow` is (2, H, W), and moves the first frame's corners.
    """
    nearest = _match(first.keypoints, first.codes, second.keypoints, second.codes)
    matched = nearest >= 0
    x, y = first.corners.astype(int).T
    before = np.concatenate([first.keypoints[nearest[matched]], first.corners])
    after = np.concatenate([second.keypoints[matched], first.corners + flow[:, y, x].T])
    if len(before) <= MIN_MATCHES:
        return None
    homography, inliers = cv2.findHomography(before, after, cv2.RANSAC, INLIER_DISTANCE)
    return homography if np.count_nonzero(inliers) > MIN_INLIERS else None


def undo_camera(first: np.ndarray, second: np.ndarray, homography: np.ndarray) -> np.ndarray:
    """The second frame from the first one's viewpoint.

    What has left the view is filled from the first frame, so that it appears still.
    """
    return cv2.warpPerspective(
        second,
        homography,
        first.shape[::-1],
        dst=first.copy(),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_TRANSPARENT,
    )


def _background(shape: tuple[int, ...], boxes: np.ndarray) -> np.ndarray:
    height, width = shape
    mask = np.full(shape, 255, np.uint8)
    pixels = np.rint(np.clip(boxes, 0, 1) * (width, height, width, height)).astype(int)
    for left, top, right, bottom in pixels:
        mask[top:bottom, left:right] = 0
    return mask


@njit(cache=True, nogil=True)
def _match(
    old_points: np.ndarray, old_codes: np.ndarray, new_points: np.ndarray, new_codes: np.ndarray
) -> np.ndarray:
    """For each new keypoint, the most similar old one nearby, or -1."""
    nearest = np.full(len(new_points), -1)
    by_x = np.argsort(old_points[:, 0], kind="mergesort")
    xs = old_points[by_x, 0]
    starts = np.searchsorted(xs, new_points[:, 0] - MATCH_RADIUS, side="right")
    stops = np.searchsorted(xs, new_points[:, 0] + MATCH_RADIUS)
    for new in range(len(new_points)):
        least = np.inf
        for old in by_x[starts[new] : stops[new]]:
            if abs(new_points[new, 1] - old_points[old, 1]) < MATCH_RADIUS:
                distance = 0
                for byte in range(new_codes.shape[1]):
                    distance += _BIT_COUNTS[new_codes[new, byte] ^ old_codes[old, byte]]
                if distance < least:
                    least, nearest[new] = distance, old
    return nearest
