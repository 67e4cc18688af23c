"""The demo's person, seen from the front."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hotpool.demo.canvas import HEIGHT, WIDTH, Canvas, Colour

SHIRTS = ((220, 50, 50), (245, 140, 30), (140, 70, 190), (30, 110, 220), (225, 70, 150))
TROUSERS = ((35, 50, 100), (60, 60, 65), (95, 60, 40))
SKINS = ((250, 205, 170), (215, 160, 115), (150, 100, 65))
DARK, WHITE, SHADOW = (35, 25, 25), (255, 250, 235), (90, 145, 80)
# Lengths are shares of the person's height. Points are (right, up) from between the feet.
LEG, TRUNK, ARM = 0.44, 0.31, 0.36
NAVEL, RIGHT = np.array([0, 0.54]), np.array([1, 0])

# A line's start, end, width and colour.
_Stroke = tuple[np.ndarray, np.ndarray, float, Colour]


class Pose(NamedTuple):
    """By default the person stands, with hanging arms. Angles are in radians."""

    # How far the hips and the feet are lifted.
    hips: float = 0
    feet: float = 0
    # From the middle to each foot.
    stance: float = 0.09
    # The arms' angle away from the trunk.
    arms: float = 0
    # The clockwise angles of the trunk, and of the whole body.
    lean: float = 0
    turn: float = 0


class Person:
    """Place, size and colours are drawn by chance, so they say nothing about the motion."""

    def __init__(self, random: np.random.Generator) -> None:
        self._ground = np.array([WIDTH / 2, HEIGHT - 11]) + random.uniform((-12, -3), (12, 3))
        self._height = random.uniform(72, 82)
        self._shirt, self._trousers, self._skin = (
            random.choice(colours).tolist() for colours in (SHIRTS, TROUSERS, SKINS)
        )

    def draw(self, canvas: Canvas, pose: Pose) -> None:
        canvas.ellipse(self._ground, self._height * np.array([0.2, 0.035]), SHADOW)
        turning = np.array([_direction(pose.turn + np.pi / 2), _direction(pose.turn)])
        for start, end, width, colour in self._strokes(pose):
            turned = (np.array([start, end]) - NAVEL) @ turning + NAVEL
            ends = self._ground + self._height * turned * (1, -1)
            canvas.line(ends[0], ends[1], width * self._height, colour)

    def _strokes(self, pose: Pose) -> Iterator[_Stroke]:
        """The person's strokes, in order from the back to the front."""
        hips = np.array([0.12 * pose.lean, LEG + pose.hips])
        up, right = _direction(pose.lean), _direction(pose.lean + np.pi / 2)
        neck = hips + TRUNK * up
        for side in (-1, 1):
            foot = np.array([side * pose.stance, pose.feet])
            yield from self._leg(hips + 0.045 * side * RIGHT, foot, side * RIGHT)
        yield hips + 0.05 * up, neck - 0.05 * up, 0.2, self._shirt
        for middle in (hips + along * up for along in (0.07, 0.15, 0.23)):
            yield middle - 0.085 * right, middle + 0.085 * right, 0.025, WHITE
        yield from self._head(neck + 0.13 * up, up, right)
        for side in (-1, 1):
            direction = _direction(pose.lean + side * (np.pi - pose.arms))
            yield from self._arm(neck + 0.1 * side * right - 0.02 * up, ARM * direction)

    def _leg(self, hip: np.ndarray, foot: np.ndarray, outwards: np.ndarray) -> Iterator[_Stroke]:
        # The knee bends by as much as the leg is too long for the gap.
        bend = np.sqrt(max(LEG**2 - np.sum((hip - foot) ** 2), 0)) / 2
        knee = (hip + foot) / 2 + bend * outwards
        yield hip, knee, 0.09, self._trousers
        yield knee, foot, 0.08, self._trousers
        yield foot, foot + 0.05 * outwards, 0.06, WHITE

    def _head(self, centre: np.ndarray, up: np.ndarray, right: np.ndarray) -> Iterator[_Stroke]:
        yield _dot(centre + 0.03 * up, 0.21, DARK)
        yield _dot(centre, 0.185, self._skin)
        for beside in (centre - 0.035 * right, centre + 0.035 * right):
            yield _dot(beside + 0.015 * up, 0.025, DARK)
            yield centre - 0.05 * up, beside - 0.035 * up, 0.01, DARK

    def _arm(self, shoulder: np.ndarray, reach: np.ndarray) -> Iterator[_Stroke]:
        yield shoulder, shoulder + 0.85 * reach, 0.075, self._shirt
        for along in (0.35, 0.65):
            yield _dot(shoulder + along * reach, 0.05, WHITE)
        yield _dot(shoulder + reach, 0.095, self._skin)


def _dot(centre: np.ndarray, width: float, colour: Colour) -> _Stroke:
    return centre, centre, width, colour


def _direction(angle: float) -> np.ndarray:
    """The unit vector at `angle`, clockwise from straight up."""
    return np.array([np.sin(angle), np.cos(angle)])
