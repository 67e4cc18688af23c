"""Clips of a drawn person in a park. Only the person's motion tells the classes apart."""

from collections.abc import Callable, Iterator
from pathlib import Path

import av
import numpy as np

from hotpool import disk
from hotpool.demo.canvas import HEIGHT, WIDTH, Canvas
from hotpool.demo.park import draw_park
from hotpool.demo.person import Person, Pose
from hotpool.store.files import replacing

FPS = 25


def _bounce(phase: float) -> Pose:
    """Jumps on the spot, and crouches between jumps."""
    height = 0.45 + 0.75 * np.sin(phase)
    return Pose(hips=0.2 * height, feet=0.3 * max(height - 0.25, 0), arms=0.45 + 0.2 * height)


def _circle(phase: float) -> Pose:
    """Turns cartwheels on the spot, clockwise."""
    return Pose(arms=2.3, stance=0.2, turn=phase / 2)


def _sway(phase: float) -> Pose:
    """Leans from side to side, with both arms up."""
    return Pose(lean=0.55 * np.sin(phase), arms=2.7)


# From the phase of a cycle, in radians, to the person's pose.
MOTIONS: dict[str, Callable[[float], Pose]] = {"bounce": _bounce, "circle": _circle, "sway": _sway}


def write_clips(folder: Path, per_class: int = 12, frames: int = 64) -> None:
    """One subfolder for each motion. Clips that are there already are kept."""
    for kind, motion in enumerate(MOTIONS):
        for number in range(per_class):
            path = folder / motion / f"{motion}_{number:02}.mp4"
            if not disk.exists(path):
                _write(path, _frames(motion, frames, np.random.default_rng([kind, number])))


def _frames(motion: str, count: int, random: np.random.Generator) -> Iterator[np.ndarray]:
    park, person = draw_park(random), Person(random)
    # Each clip starts early in the cycle, so that even short ones of a class show the same
    # movement.
    start, speed = random.uniform(0, 0.8), random.uniform(0.2, 0.28)
    for frame in range(count):
        canvas = Canvas(park.pixels.copy())
        person.draw(canvas, MOTIONS[motion](start + speed * frame))
        yield canvas.frame()


def _write(path: Path, frames: Iterator[np.ndarray]) -> None:
    with replacing(path) as scratch, av.open(str(scratch), "w", format="mp4") as file:
        stream = file.add_stream("mpeg4", rate=FPS)
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.bit_rate = WIDTH, HEIGHT, 1_000_000
        for frame in frames:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        file.mux(stream.encode())
