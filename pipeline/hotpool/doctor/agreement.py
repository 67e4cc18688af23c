"""Each computation that a GPU does, on a small input, against the same on the CPU."""

import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import torch

from hotpool.backbones import weights
from hotpool.backbones.i3d.extraction import Extractor
from hotpool.backbones.i3d.hardware import choose_kernels
from hotpool.doctor import learners, seeded
from hotpool.doctor.drawn import drawn_frames
from hotpool.errors import InputError
from hotpool.pooling import pool
from hotpool.store.result import Result
from hotpool.video import on_device
from hotpool.video.views import Views, fixed_crops
from hotpool.video.windows import plan_windows

# Odd sizes, because padding and partly filled blocks of threads are where kernels go wrong.
CROP, FLOW_SIZE = 71, (47, 34)


@dataclass(frozen=True)
class Comparison:
    """One computation, which `compute` does on the device that it is given.

    `limit` is the largest mean difference allowed, as a share of the CPU result's mean magnitude.
    """

    name: str
    compute: Callable[[str], np.ndarray]
    limit: float
    needs: tuple[str, ...] = ()

    def lacking(self) -> str | None:
        """A module that this needs, and that is not installed."""
        return next((module for module in self.needs if find_spec(module) is None), None)

    def difference(self, device: str) -> float:
        expected, found = (self.compute(on).astype(np.float64) for on in ("cpu", device))
        if found.shape != expected.shape:
            return np.inf
        return float(np.abs(found - expected).mean() / np.abs(expected).mean())


def _extractor(stream: str, precision: str, device: str, peaks: bool = False) -> Extractor:
    """I3D in `precision`, or in float32 on the CPU.

    Real weights are preferred to seeded ones, since they may overflow float16.
    """
    try:
        state = weights.load(weights.locate(stream, download=False), stream)
    except InputError:
        state = seeded.seeded_state(stream)
    kernels = choose_kernels("float32" if device == "cpu" else precision, device)
    return Extractor(state, kernels, CROP, peaks)


def _i3d(stream: str, mode: str, precision: str, device: str) -> np.ndarray:
    frames = drawn_frames(29, (CROP, CROP))[:, None]
    if stream == "flow":
        frames = (frames[..., :2] // 4).astype(np.int8) - 32
    windows = plan_windows(len(frames), (16,), (1, 2))
    pieces = _extractor(stream, precision, device).features(frames, len(frames), windows, mode)
    return Result.gather(pieces)["pooled"]


def _i3d_as_in_a_job(device: str) -> np.ndarray:
    """Threads read a video each, and upload it in rounds while others' batches run."""
    extractor, size = _extractor("rgb", "float32", device, peaks=True), (CROP + 20, CROP + 4)
    views = Views(fixed_crops(size, CROP, 1), CROP)
    if device != "cpu":
        extractor.gpu.batcher.size = 8

    def features(seed: int) -> np.ndarray:
        frames = drawn_frames(17, (60 + seed, 50), seed)
        finish = None if device == "cpu" else on_device.DeviceViews((60 + seed, 50), size, views)
        cut = (finish.source.part_of(f) if finish else views(cv2.resize(f, size)) for f in frames)
        windows = plan_windows(len(frames), (16,), (1,))
        found = Result.gather(extractor.features(cut, len(frames), windows, "exact", finish=finish))
        return np.concatenate([found["pooled"], found["peaks"]], 1)

    with ThreadPoolExecutor(3) as threads:
        return np.stack(list(threads.map(features, range(3))))


def _tvl1(device: str) -> np.ndarray:
    from hotpool.video.flow.tvl1 import tvl1_fields
    from hotpool.video.flow.tvl1_batched import batched_tvl1_fields

    frames = drawn_frames(19, FLOW_SIZE)[::6].mean(-1).astype(np.uint8)
    fields = tvl1_fields(frames) if device == "cpu" else batched_tvl1_fields(frames, device)
    return np.stack(list(fields))


def _resizing(device: str) -> np.ndarray:
    frames, size = drawn_frames(2, FLOW_SIZE), (CROP, 29)
    if device == "cpu":
        return np.stack([cv2.cvtColor(cv2.resize(f, size), cv2.COLOR_RGB2GRAY) for f in frames])
    return on_device.grey(on_device.resized(torch.tensor(frames).to(device), size)).cpu().numpy()


def _hub(device: str) -> np.ndarray:
    from hotpool.backbones.hub import HubBackbone

    with tempfile.TemporaryDirectory() as folder:
        precision = "float32" if device == "cpu" else "float16"
        backbone = HubBackbone(seeded.write_video_model(Path(folder)), device, precision)
        windows = [np.arange(start, start + 4) for start in range(3)]
        found = dict(backbone.features(drawn_frames(6, (48, 48))[:, None], windows))
    return np.stack([found[number]["pooled"] for number in range(len(windows))])


def _detector(device: str) -> np.ndarray:
    from hotpool.video.detector import PersonDetector

    with tempfile.TemporaryDirectory() as folder:
        detector = PersonDetector(seeded.write_detector(Path(folder)), 0.5, device)
        return np.sort(detector(drawn_frames(1, (64, 48))[0]), axis=0)


def _pooling(order: int, device: str) -> np.ndarray:
    """Descriptors of sequences of several lengths, followed by their gradient."""
    features = torch.randn(3, 9, 16, generator=torch.Generator().manual_seed(0))
    features = features.to(device).requires_grad_()
    descriptors = pool(features, order=order, mask=np.arange(9) < np.array([[9], [4], [1]]))
    descriptors[:, ::2].sum().backward()
    assert features.grad is not None
    return torch.cat([descriptors.flatten(), features.grad.flatten()]).numpy(force=True)


COMPARISONS = [
    *(
        Comparison(
            f"I3D {stream}, {mode}, {precision}", partial(_i3d, stream, mode, precision), limit
        )
        for stream, mode, precision, limit in [
            ("rgb", "exact", "float32", 1e-4),
            ("rgb", "exact", "float16", 2e-2),
            ("rgb", "shared", "float16", 2e-2),
            ("flow", "shared", "float16", 2e-2),
        ]
    ),
    # OpenCV's builds for other processors than x86 may round otherwise.
    Comparison("resizing", _resizing, 5e-3),
    Comparison("I3D on several videos", _i3d_as_in_a_job, 5e-3),
    # Rounding can change the iteration at which a pair settles.
    Comparison("TV-L1", _tvl1, 5e-2),
    Comparison("hub model, float16", _hub, 2e-2, needs=("transformers", "PIL")),
    Comparison("detector", _detector, 2e-2, needs=("transformers", "PIL")),
    *(Comparison(f"pooling, order {order}", partial(_pooling, order), 1e-3) for order in (2, 3)),
    Comparison("ridge head", learners.ridge, 1e-3),
    Comparison("adapter and Adam", partial(learners.adapter, False), 1e-2),
    Comparison("fine-tuning", partial(learners.adapter, True), 5e-2),
]
