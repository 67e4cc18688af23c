"""I3D beside a plain port, and its lower precisions beside its float32."""

import os
from collections.abc import Callable
from functools import partial
from itertools import islice

import cv2
import numpy as np
import torch

from benchmarks.frames import bgr_frames
from benchmarks.plain_i3d import PlainI3D
from benchmarks.row import Bench, Row, Unavailable
from hotpool.backbones import weights
from hotpool.backbones.i3d.extraction import Extractor
from hotpool.backbones.i3d.folding import State
from hotpool.backbones.i3d.gpu_moves import moves_for
from hotpool.backbones.i3d.hardware import choose_kernels
from hotpool.backbones.precision import auto_precision
from hotpool.compiling import OFF_VARIABLE
from hotpool.errors import InputError
from hotpool.store.result import Arrays, Result
from hotpool.video.views import Views, fixed_crops
from hotpool.video.windows import plan_windows, window_frames

SHORT_SIDE, CROP = 256, 224
LENGTHS = (48, 64, 80, 96)
# Frames in the clip, and the rates of its windows.
Work = tuple[int, tuple[int, ...]]
WINDOW: Work = 48, (1,)
CLIP: Work = 128, (1, 2, 3)


def _state() -> State:
    try:
        return weights.load(weights.locate("rgb", download=False), "rgb")
    except InputError as error:
        raise Unavailable(str(error)) from None


def _clip(bench: Bench, work: Work) -> tuple[np.ndarray, np.ndarray]:
    """Frames (T, 1, crop, crop, 3) of the first clip that is long enough, and their windows."""
    count, rates = work
    for path in bench.clips:
        frames: list[np.ndarray] = []
        for frame in islice(bgr_frames(path), count):
            scale = SHORT_SIDE / min(frame.shape[:2])
            frame = cv2.cvtColor(cv2.resize(frame, None, fx=scale, fy=scale), cv2.COLOR_BGR2RGB)
            centre = fixed_crops((frame.shape[1], frame.shape[0]), CROP, 1)
            frames.append(Views(centre, CROP)(frame))
        if len(frames) == count:
            return np.stack(frames), plan_windows(count, LENGTHS, rates)
    raise Unavailable(f"needs a clip of {count} frames")


def plain(work: Work, bench: Bench, tf32: bool = False) -> Callable[[], Arrays]:
    """The plain port, window by window.

    TF32, a GPU's default for float32, is too coarse to measure an error of 1e-3 against.
    """
    torch.backends.cudnn.allow_tf32 = tf32
    frames, windows = _clip(bench, work)
    network = PlainI3D(_state(), bench.device)

    def one(window: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        pixels = torch.from_numpy(frames[window_frames(window, len(frames)), 0]).to(bench.device)
        return network(pixels.permute(3, 0, 1, 2).contiguous() / 127.5 - 1)

    def call() -> Arrays:
        pooled, logits = zip(*map(one, windows), strict=True)
        return {"pooled": np.stack(pooled), "logits": np.stack(logits)}

    return call


def tuned(
    work: Work, mode: str, precision: str, bench: Bench, compiled: bool = True
) -> Callable[[], Arrays]:
    _require(precision, bench.device)
    frames, windows = _clip(bench, work)
    kernels = choose_kernels(precision, bench.device)
    if not compiled:
        os.environ[OFF_VARIABLE] = "1"
    elif bench.device != "cpu" and not moves_for(bench.device, kernels.dtype).compiled:
        raise Unavailable("I3D's kernels did not compile")
    extractor = Extractor(_state(), kernels, CROP)
    return lambda: dict(Result.gather(extractor.features(frames, len(frames), windows, mode)))


def _require(precision: str, device: str) -> None:
    if precision == "float16" and device == "cpu":
        raise Unavailable("needs a GPU")
    if precision == "bfloat16" and auto_precision(device) != "bfloat16":
        raise Unavailable("needs a CPU with bfloat16 instructions")
    if precision == "int8":
        features = torch.cpu.get_capabilities() if device == "cpu" else {}
        if not (features.get("avx512_vnni") or features.get("avx_vnni")):
            raise Unavailable("needs a CPU with VNNI instructions")


def logit_difference(ours: Arrays, baseline: Arrays) -> float:
    return float(np.abs(ours["logits"] - baseline["logits"]).max())


def cosine_distance(ours: Arrays, baseline: Arrays) -> float:
    """1 - cosine, for the window whose features differ most."""
    a, b = (torch.from_numpy(side["pooled"]).double() for side in (ours, baseline))
    return 1 - float(torch.cosine_similarity(a, b).min())


# The harness measures a side once, however many rows name it.
plain_clip = partial(plain, CLIP)
float32_window = partial(tuned, WINDOW, "exact", "float32")
float16 = {work: partial(tuned, work, "exact", "float16") for work in (WINDOW, CLIP)}

ONE = "I3D, one 48-frame window"
ALL = f"I3D, all windows of {CLIP[0]} frames at rates 1, 2, 3"
equal_row = partial(
    Row, error=logit_difference, error_name="largest logit difference", error_limit=1e-3
)
close_row = partial(Row, error=cosine_distance, error_name="1 - feature cosine")

ROWS = [
    equal_row(f"{ONE}, float32", "plain port", partial(plain, WINDOW), float32_window, 1.8),
    equal_row(
        f"{ALL}, exact, float32",
        "plain port, window by window",
        plain_clip,
        partial(tuned, CLIP, "exact", "float32"),
        target=4,
        repeats=1,
    ),
    close_row(
        f"{ALL}, shared, float32",
        "plain port, window by window",
        plain_clip,
        partial(tuned, CLIP, "shared", "float32"),
        target=8,
        repeats=1,
    ),
    *(
        close_row(
            f"{ONE}, {precision}",
            "our float32",
            float32_window,
            partial(tuned, WINDOW, "exact", precision),
            target=2,
            error_limit=limit,
        )
        for precision, limit in (("bfloat16", 0.001), ("int8", 0.01))
    ),
    *(
        close_row(
            f"{name}, float16 on a GPU",
            "plain port",
            partial(plain, work, tf32=True),
            float16[work],
            target=target,
            error_limit=0.001,
        )
        for name, work, target in ((ONE, WINDOW, 3), (f"{ALL}, exact", CLIP, 8))
    ),
    close_row(
        f"{ALL}, exact, compiled on a GPU",
        "ours in plain torch",
        partial(float16[CLIP], compiled=False),
        float16[CLIP],
        target=1,
        error_limit=1e-6,
    ),
]
