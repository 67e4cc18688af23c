"""I3D's GPU branch, on a device that only pretends."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from benchmarks.frames import bgr_frames
from hotpool.backbones import weights
from hotpool.backbones.i3d import gpu_engine
from hotpool.backbones.i3d.extraction import Extractor
from hotpool.backbones.i3d.hardware import choose_kernels
from hotpool.backbones.i3d.kernels import Kernels
from hotpool.demo.clips import write_clips
from hotpool.errors import InputError, VideoError
from tests.backbones.i3d.running import features, fresh_extractor, least_cosine, noise, state

WINDOWS = [(0, 16, 1), (8, 19, 1), (0, 16, 2)]


def assert_same(found, expected):
    assert set(found) == set(expected)
    for name, array in expected.items():
        assert found[name].dtype == array.dtype
        assert_allclose(found[name], array, atol=1e-4, rtol=2e-3 * (array.dtype == np.float16))


@pytest.mark.parametrize(("mode", "side", "size"), [("exact", 45, 256), ("shared", 32, 32)])
def test_every_array_equals_the_cpus(pretend_cuda, mode, side, size):
    pretend_cuda.count = 2
    frames, extras = noise(27, side, 2), {"time_steps": True, "maps": True}
    gpu = fresh_extractor(device="cuda:1")
    gpu.gpu.batcher.size = size
    found = features(frames, WINDOWS, mode, gpu, **extras)
    plain = Extractor(state("rgb"), Kernels(torch.float32, "cpu"), side)
    assert_same(found, features(frames, WINDOWS, mode, plain, **extras))


def test_flow_equals_the_cpus(pretend_cuda):
    fields = noise(9)[..., :2].view(np.int8)
    cpu, gpu = (Extractor(state("flow"), choose_kernels("float32", d), 32) for d in ("cpu", "cuda"))
    assert_same(features(fields, [(0, 9, 1)], using=gpu), features(fields, [(0, 9, 1)], using=cpu))


def test_float32_runs_without_tf32(pretend_cuda, monkeypatch):
    gpu, seen, record = fresh_extractor(device="cuda"), set(), pretend_cuda.record

    def note(operation, number):
        if operation == "convolution":
            seen.add(torch.backends.cudnn.conv.fp32_precision)
        record(operation, number)

    monkeypatch.setattr(pretend_cuda, "record", note)
    features(noise(8), [(0, 8, 1)], using=gpu)
    assert seen == {"ieee"}


def test_the_operations_of_a_round_do_not_grow_with_its_windows(pretend_cuda):
    gpu, counts = fresh_extractor(device="cuda"), []
    for windows in ([(0, 8, 1)], [(0, 27, 1)], WINDOWS):
        pretend_cuda.operations.clear()
        features(noise(27), windows, using=gpu)
        counts.append(pretend_cuda.operations.copy())
    assert counts[1] == counts[2]
    assert [counts[2][name] for name in ("upload", "convolution", "download")] == [2, 20, 1]


def test_waiting_videos_of_one_shape_share_calls_and_get_their_own_features(pretend_cuda):
    gpu = fresh_extractor(device="cuda")
    batcher, waiting, answers = gpu.gpu.batcher, [], {}
    batcher.size, uploads = 16, pretend_cuda.operations["upload"]

    def serve_all():
        answers.update(zip(map(id, waiting), merger(waiting), strict=True))
        waiting.clear()

    def once_all_are_waiting(pieces):
        waiting.extend(pieces)
        everyone.wait(60)
        return [answers[id(work)] for work in pieces]

    everyone, merger, batcher.merger = Barrier(4, serve_all), batcher.merger, once_all_are_waiting
    videos = [noise(27, seed=1), noise(28, seed=2), noise(29, seed=3), noise(27, 40)]
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(lambda v: features(v, WINDOWS, using=gpu, maps=True), videos))
    # The frames of two rounds of four videos, and the indices of two rounds of two shapes.
    assert pretend_cuda.operations["upload"] - uploads == 2 * 4 + 2 * 2
    for video, result in zip(videos, results, strict=True):
        assert_same(result, features(video, WINDOWS, maps=True))


def test_a_full_card_gets_smaller_batches_and_the_same_features(pretend_cuda):
    gpu, frames = fresh_extractor(device="cuda"), noise(27, 64)
    pretend_cuda.peak = loaded = pretend_cuda.allocated
    expected = features(frames, WINDOWS, using=gpu)
    pretend_cuda.memory = loaded + (pretend_cuda.peak - loaded) * 2 // 3
    assert_same(features(frames, WINDOWS, using=gpu), expected)
    assert pretend_cuda.out_of_memory
    assert gpu.gpu.batcher.size == 256 >> pretend_cuda.out_of_memory
    pretend_cuda.memory = loaded
    with pytest.raises(torch.OutOfMemoryError):
        features(frames, WINDOWS, using=gpu)


@pytest.mark.slow
def test_a_round_that_does_not_fit_in_any_batch_is_run_in_halves(pretend_cuda):
    gpu, frames = fresh_extractor(device="cuda"), noise(64)
    windows = [(start, 16, 1) for start in range(0, 48, 2)]
    loaded, expected = pretend_cuda.allocated, features(frames, windows)
    gpu.gpu.batcher.size = 16
    features(frames, windows, using=gpu)
    pretend_cuda.memory, gpu.gpu.batcher.size = loaded + (pretend_cuda.peak - loaded) * 5 // 4, 64
    assert_same(features(frames, windows, using=gpu), expected)
    # Seven are the batches from 64 down to 1.
    assert pretend_cuda.out_of_memory >= 7


def test_large_frames_cross_a_few_at_a_time(pretend_cuda, monkeypatch):
    frames, windows = noise(9), [(0, 9, 1)]
    monkeypatch.setattr(gpu_engine, "UPLOAD_BYTES", 5 * frames[0].nbytes)
    gpu = fresh_extractor(device="cuda")
    pretend_cuda.operations.clear()
    assert_same(features(frames, windows, using=gpu), features(frames, windows))
    # The frames and the indices of two rounds.
    assert pretend_cuda.operations["upload"] == 4


def test_a_decoders_error_costs_only_its_video(pretend_cuda):
    def cut_off():
        yield from noise(20)
        raise VideoError("truncated")

    gpu = fresh_extractor(device="cuda")
    gpu.gpu.batcher.size = 16
    with pytest.raises(VideoError, match="truncated"):
        list(gpu.features(cut_off(), 27, np.array(WINDOWS), "exact"))
    assert_same(features(noise(9), [(0, 9, 1)], using=gpu), features(noise(9), [(0, 9, 1)]))


def test_float16_keeps_the_features_of_the_real_weights(pretend_cuda, real_weights, tmp_path):
    write_clips(tmp_path, per_class=1, frames=16)
    frames = np.stack(list(bgr_frames(min(tmp_path.glob("*/*")))))[:, None, :96, :96]
    loaded = weights.load(real_weights / "rgb_imagenet.pt", "rgb")
    half, full = (
        features(frames, [(0, 16, 1)], using=Extractor(loaded, choose_kernels(*choice), 96))
        for choice in (("float16", "cuda"), ("float32", "cpu"))
    )
    assert least_cosine(half["pooled"], full["pooled"]) > 0.9999
    assert 0 < np.abs(half["logits"] - full["logits"]).max() < 0.01 * np.ptp(full["logits"])


@pytest.mark.parametrize("device", ["cuda", "cpu"])
def test_overflow_in_float16_is_an_error_with_the_remedy(pretend_cuda, device):
    loud = state("rgb") | {"Conv3d_2c_3x3.bn.bias": torch.full((192,), 6e4)}
    half = Extractor(loud, Kernels(torch.float16, device), 32)
    with pytest.raises(InputError, match=r"infinity in float16: set i3d\.precision=float32"):
        features(noise(8), [(0, 8, 1)], using=half)
