"""I3D over a recording as the `timeline` preset sees it, and nothing else.

The file is decoded once, beside the network. Nothing is checked, cut, saved or predicted.
"""

import sys
from collections.abc import Iterator

import av
import numpy as np

from hotpool.backbones import weights
from hotpool.backbones.i3d.extraction import Extractor
from hotpool.backbones.i3d.hardware import choose_kernels
from hotpool.backbones.precision import auto_precision
from hotpool.backbones.read_ahead import read_ahead
from hotpool.settings import loading
from hotpool.video.windows import plan_windows


def frames_at(path: str, fps: float, side: int) -> Iterator[np.ndarray]:
    with av.open(path) as container:
        count = 0
        for number, frame in enumerate(container.decode(video=0)):
            if count < (number + 1) * fps / float(container.streams.video[0].average_rate or fps):
                yield frame.to_ndarray(format="rgb24", width=side, height=side, threads=1)[None]
                count += 1


def main(path: str, seconds: float, device: str) -> None:
    settings = loading.validate(loading.from_preset("timeline"))
    fps, side, planned = float(settings.video.fps), settings.video.crop, settings.windows
    state = weights.load(weights.locate("rgb", download=False), "rgb")
    kernels = choose_kernels(auto_precision(device), device)
    extractor = Extractor(state, kernels, side, settings.i3d.peaks)
    count = int(seconds * fps)
    windows = plan_windows(count, planned.lengths, planned.rates, planned.stride)
    frames = read_ahead(frames_at(path, fps, side), extractor.frames_in_a_round)
    for _ in extractor.features(frames, count, windows, settings.i3d.mode):
        pass


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]), sys.argv[3])
