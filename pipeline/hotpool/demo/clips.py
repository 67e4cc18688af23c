"""Clips of a textured disc on a textured ground. Only its motion tells the classes apart."""

from collections.abc import Callable, Iterator
from pathlib import Path

import av
import cv2
import numpy as np

from hotpool.store.files import replacing

WIDTH, HEIGHT, FPS = 160, 120, 25
# From the phase of a cycle to the disc's offset, in units of its swing.
MOTIONS: dict[str, Callable[[float], tuple[float, float]]] = {
    "bounce": lambda phase: (0, np.sin(phase)),
    "circle": lambda phase: (np.cos(phase), np.sin(phase)),
    "sway": lambda phase: (np.sin(phase), 0),
}


def write_clips(folder: Path, per_class: int = 12, frames: int = 64) -> None:
    """One subfolder for each motion. Clips that are there already are kept."""
    for kind, motion in enumerate(MOTIONS):
        for number in range(per_class):
            path = folder / motion / f"{motion}_{number:02}.mp4"
            if not path.exists():
                _write(path, _frames(motion, frames, np.random.default_rng([kind, number])))


def _frames(motion: str, count: int, random: np.random.Generator) -> Iterator[np.ndarray]:
    ground, skin = _texture(random, 14), _texture(random, 5)
    radius, swing = random.uniform(16, 22), random.uniform(16, 24)
    centre = np.array([WIDTH, HEIGHT]) / 2 + random.uniform(-12, 12, 2)
    start, speed = random.uniform(0, 2 * np.pi), random.uniform(0.16, 0.26) * random.choice([-1, 1])
    rows, columns = np.mgrid[:HEIGHT, :WIDTH]
    for frame in range(count):
        offset = swing * np.array(MOTIONS[motion](start + speed * frame))
        shift = np.column_stack([np.eye(2), offset])
        moved = cv2.warpAffine(skin, shift, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REFLECT)
        x, y = centre + offset
        inside = np.clip(radius - np.hypot(columns - x, rows - y), 0, 1)[..., None]
        yield (inside * moved + (1 - inside) * ground).astype(np.uint8)


def _texture(random: np.random.Generator, grain: int) -> np.ndarray:
    coarse = random.integers(0, 256, (HEIGHT // grain, WIDTH // grain, 3), dtype=np.uint8)
    return cv2.resize(coarse, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)


def _write(path: Path, frames: Iterator[np.ndarray]) -> None:
    with replacing(path) as scratch, av.open(str(scratch), "w", format="mp4") as file:
        stream = file.add_stream("mpeg4", rate=FPS)
        stream.width, stream.height, stream.bit_rate = WIDTH, HEIGHT, 1_000_000
        for frame in frames:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        file.mux(stream.encode())
