"""Synthetic grey videos whose motion is known, and descriptors to encode."""

import cv2
import numpy as np

from hotpool.trajectories.extraction import Trajectories, extract_trajectories
from hotpool.trajectories.layout import DESCRIPTOR_SIZE

PATCH_SIDE = 40
PATCH_START = 20


def texture(width, height, seed=0):
    noise = np.random.default_rng(seed).random((height, width), np.float32)
    smooth = cv2.GaussianBlur(noise, (0, 0), 1.5) + 2 * cv2.GaussianBlur(noise, (0, 0), 4)
    return cv2.normalize(smooth, None, 0, 255, cv2.NORM_MINMAX).astype(np.uint8)


def scene(frames=18, size=(160, 120), pan=0, patch=None, side=PATCH_SIDE):
    """The background moves left by `pan` a frame, and a square moves by `patch` (x, y)."""
    width, height = size
    background = texture(width + pan * frames, height)
    video = np.stack([background[:, t * pan : t * pan + width] for t in range(frames)])
    if patch:
        for t, frame in enumerate(video):
            x, y = (PATCH_START + t * speed for speed in patch)
            square = frame[y : y + side, x : x + side]
            square[:] = texture(side, side, seed=1)[: square.shape[0], : square.shape[1]]
    return video


def extract(video, flow, boxes=None):
    size = video.shape[2], video.shape[1]
    return Trajectories.join(extract_trajectories(video, size, len(video), flow, boxes))


def descriptors(count, seed=0, clusters=4):
    """Points around centres that are the same for every seed."""
    centres = np.random.default_rng(99).random((clusters, DESCRIPTOR_SIZE)) / 4
    random = np.random.default_rng(seed)
    noise = random.normal(0, 0.02, (count, DESCRIPTOR_SIZE))
    return (centres[random.integers(clusters, size=count)] + noise).astype(np.float16)
