"""Pooling 20 windows within their span, against decomposing the whole tensor.

Both sides take the same float32 vectors and return the same descriptor. The baselines run in
float32, their fastest type, and build their index tables before the clock starts.
"""

import math
from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import combinations_with_replacement
from typing import Any

import cv2
import numpy as np
import torch

from benchmarks.row import Bench, Row, Unavailable
from hotpool.pooling import pool

WINDOWS = 20
STEEPNESS = 40


def vectors(bench: Bench, size: int) -> np.ndarray:
    """Unit vectors as alike as the windows of a clip are: random projections of its frames."""
    frames: list[np.ndarray] = []
    for clip in bench.clips:
        capture = cv2.VideoCapture(str(clip))
        while len(frames) < WINDOWS and (frame := capture.read()[1]) is not None:
            frames.append(cv2.resize(frame, (32, 24)).ravel())
        capture.release()
    if len(frames) < WINDOWS:
        raise Unavailable(f"the clips hold fewer than {WINDOWS} frames")
    pixels = np.stack(frames) - 127.5
    projected = pixels @ np.random.default_rng(0).normal(size=(pixels.shape[1], size))
    return (projected / np.linalg.norm(projected, axis=1, keepdims=True)).astype(np.float32)


def packing(size: int, order: int) -> tuple[np.ndarray, np.ndarray]:
    """Flat positions of a symmetric tensor's distinct entries, and their factors."""
    entries = list(combinations_with_replacement(range(size), order))
    copies = [
        math.factorial(order) / math.prod(map(math.factorial, Counter(entry).values()))
        for entry in entries
    ]
    positions = np.ravel_multi_index(tuple(np.transpose(entries)), (size,) * order)
    return np.asarray(positions), np.sqrt(copies, dtype=np.float32)


def ours(order: int, size: int, bench: Bench) -> Callable[[], np.ndarray]:
    features = torch.from_numpy(vectors(bench, size)).to(bench.device)
    return lambda: pool(features, order=order, strength=STEEPNESS).cpu().numpy()


def full_eigh(size: int, bench: Bench) -> Callable[[], np.ndarray]:
    features = torch.from_numpy(vectors(bench, size)).to(bench.device)
    positions, factors = (torch.from_numpy(table).to(bench.device) for table in packing(size, 2))

    def run() -> np.ndarray:
        values, basis = torch.linalg.eigh(features.T @ features / WINDOWS)
        mapped = torch.tanh(STEEPNESS / 2 * values / values.abs().sum())
        whole = (basis * mapped) @ basis.T
        return (whole.flatten().index_select(0, positions) * factors).cpu().numpy()

    return run


def full_hosvd(size: int, bench: Bench) -> Callable[[], np.ndarray]:
    from tensorly.decomposition import tucker
    from tensorly.tenalg import multi_mode_dot

    features = vectors(bench, size)
    positions, factors = packing(size, 3)

    def run() -> np.ndarray:
        pairs = (features[:, :, None] * features[:, None]).reshape(WINDOWS, -1)
        tensor = (features.T @ pairs / WINDOWS).reshape(size, size, size)
        # With no iterations, Tucker's decomposition is its starting point, the HOSVD.
        core, bases = tucker(tensor, rank=[size] * 3, init="svd", n_iter_max=0)
        mapped = np.tanh(STEEPNESS / 2 * core / np.abs(core).sum())
        return multi_mode_dot(mapped, bases).take(positions) * factors

    return run


def largest_difference(descriptor: Any, expected: Any) -> float:
    return float(np.abs(descriptor - expected).max())


ROWS = [
    Row(
        work=f"pooling {WINDOWS} windows, order {order}, d={size}",
        baseline_name=name,
        baseline=partial(baseline, size),
        ours=partial(ours, order, size),
        target=20,
        error=largest_difference,
        error_name="largest difference",
        error_limit=1e-5,
        repeats=30,
    )
    for order, size, name, baseline in [
        (2, 400, "full eigh", full_eigh),
        (3, 80, "full HOSVD with tensorly", full_hosvd),
    ]
]
