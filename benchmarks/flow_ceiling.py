"""The flow stage's host ceiling: how fast it would go with a GPU that took no time.

Each side runs its stage's GPU branch as a job does, from decoding to packing. The no-op stands for
all that lies between the upload and the download, which includes launching kernels and waiting for
them. It hands over real TV-L1 flow of the same clips, worked out beforehand, in the form in which
that side's flow leaves a card: float32 in the release, and int8 now. The download is one copy in
memory on both sides. Peak memory includes the prepared flow.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from benchmarks import runs
from benchmarks.absent_gpu import stand_in_for_pinned_memory
from benchmarks.frames import bgr_frames, grey_frames
from benchmarks.released import Released, released_runs
from benchmarks.row import Bench, Rate, Row
from hotpool.video.flow.quantize import quantize
from hotpool.video.flow.tvl1 import tvl1_fields

CLIPS = 32
SHORT_SIDE = 256
SETTINGS = {"flow.method": "tvl1", "video.short_side": SHORT_SIDE, "video.fps": 25}
# The CPU to torch, but not "cpu" to the step, which therefore takes its GPU branch.
DEVICE = "cpu:0"
# Enough prepared flow for the largest batch of either side.
BATCH_PIXELS = 128 * 340 * 256

Size = tuple[int, ...]


def released_stage(cores: int, bench: Bench) -> Callable[[], int]:
    from hotpool.video.flow import tvl1_batched

    runs.pin(cores)
    flow, pairs = _prepared_flow(bench), []

    def no_op(frames: Any) -> np.ndarray:
        pairs.append(len(frames) - 1)
        return flow[frames.shape[1:]][: len(frames) - 1].copy()

    vars(tvl1_batched)["_batch_flow"] = no_op
    return _stage(released_runs(), replace(bench, threads=cores), pairs)


def our_stage(cores: int, bench: Bench) -> Callable[[], int]:
    import torch

    from hotpool.video.flow import tvl1_batched

    runs.pin(cores)
    flow = {size: torch.from_numpy(quantize(f)) for size, f in _prepared_flow(bench).items()}
    pairs = []

    def no_op(videos: list[torch.Tensor], size: Size, device: str, quantized: bool) -> torch.Tensor:
        pairs.append(sum(len(frames) - 1 for frames in videos))
        return flow[size[::-1]][: pairs[-1]]

    vars(tvl1_batched)["_batch_fields"] = no_op
    call = _stage(runs, replace(bench, threads=cores), pairs)
    stand_in_for_pinned_memory()
    return call


def _prepared_flow(bench: Bench) -> dict[Size, np.ndarray]:
    """For each size of frame, a batch that repeats the flow in the middle of each clip."""
    fields: dict[Size, list[np.ndarray]] = defaultdict(list)
    for clip in bench.clips[:CLIPS]:
        size = next(bgr_frames(clip)).shape[:2]
        height, width = (round(side * (SHORT_SIDE / min(size))) for side in size)
        frames = list(grey_frames(clip, (width, height)))
        fields[height, width] += tvl1_fields(frames[len(frames) // 2 - 1 :][:2])
    return {
        size: np.resize(some, (BATCH_PIXELS // (size[0] * size[1]), *size, 2))
        for size, some in fields.items()
    }


def _stage(helpers: ModuleType, bench: Bench, pairs: list[int]) -> Callable[[], int]:
    """The call to time. It gives the number of pairs that reached the no-op."""
    bench = replace(bench, device="cpu")
    run = helpers.prepared(
        helpers.request(helpers.linked(bench.clips[:CLIPS]), bench, SETTINGS, "flow")
    )
    helpers.compute(run, ["decode"], bench)

    def call() -> int:
        pairs.clear()
        helpers.compute(run, ["flow"], replace(bench, device=DEVICE))
        return sum(pairs)

    return call


ONE_CORE, TWO_CORES = partial(our_stage, 1), partial(our_stage, 2)
_row = partial(
    Row,
    error=lambda ours, theirs: abs(ours - theirs),
    error_name="pairs missing",
    error_limit=0,
    rate=Rate(int, "pairs"),
)

ROWS = [
    _row(
        "host ceiling: flow on one core",
        "the release's ceiling",
        Released(partial(released_stage, 1)),
        ONE_CORE,
        target=3,
    ),
    _row(
        "host ceiling: flow on two cores",
        "the release's ceiling",
        Released(partial(released_stage, 2)),
        TWO_CORES,
        target=3,
    ),
    _row("host ceiling: flow, two cores against one", "one core", ONE_CORE, TWO_CORES, target=1.7),
]
