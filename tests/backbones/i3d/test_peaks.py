"""The largest values of the earlier blocks, carried to the end of the network."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from benchmarks.plain_i3d import PlainI3D
from hotpool.backbones.i3d.architecture import PEAK_BLOCKS
from hotpool.backbones.i3d.extraction import Extractor
from hotpool.backbones.i3d.hardware import choose_kernels
from tests.backbones.i3d.running import features, least_cosine, noise, state

STEPS = [(first, 8, 1) for first in (0, 8, 16)]


def with_peaks(precision="float32", device="cpu"):
    return Extractor(state("rgb"), choose_kernels(precision, device), 32, peaks=True)


def plain_peaks(frames):
    """(time steps, channels), from the blocks of the plain port."""
    found = []

    class Watched(PlainI3D):
        def _mixed(self, name, x):
            x = super()._mixed(name, x)
            if name in PEAK_BLOCKS:
                found.append(x[0].reshape(PEAK_BLOCKS[name], len(frames) // 8, -1).amax(2).T)
            return x

    Watched(state("rgb"))(torch.from_numpy(frames[:, 0]).permute(3, 0, 1, 2) / 127.5 - 1)
    return torch.cat(found, 1).numpy()


def test_each_window_has_the_peaks_of_its_own_frames_and_the_same_other_arrays():
    frames, windows, extras = noise(24), [*STEPS, (8, 16, 1)], {"time_steps": True, "maps": True}
    found = features(frames, windows, "shared", with_peaks(), **extras)
    expected = plain_peaks(frames)
    assert_allclose(found["peaks"], [*expected, expected[1:].max(0)], rtol=2e-3, atol=1e-4)
    without = features(frames, windows, "shared", **extras)
    assert set(found) - set(without) == {"peaks"}
    for name, array in without.items():
        assert_allclose(found[name], array, rtol=1e-5, atol=1e-6)


def test_they_are_the_largest_of_any_view():
    frames = noise(24, views=2)
    expected = np.maximum(plain_peaks(frames), plain_peaks(frames[:, 1:]))
    found = features(frames, STEPS, "shared", with_peaks())["peaks"]
    assert_allclose(found, expected, rtol=2e-3, atol=1e-4)


def test_int8_gives_them_in_the_same_units():
    frames = noise(24)
    found = features(frames, STEPS, "shared", with_peaks("int8"))["peaks"].astype(np.float32)
    expected = plain_peaks(frames)
    assert least_cosine(found, expected) > 0.98
    assert found.mean() == pytest.approx(expected.mean(), rel=0.1)


@pytest.mark.parametrize(("mode", "size"), [("exact", 256), ("shared", 6)])
def test_a_gpus_equal_the_cpus(pretend_cuda, mode, size):
    frames, windows = noise(27, views=2), [*STEPS, (8, 19, 1), (0, 16, 2)]
    gpu = with_peaks(device="cuda")
    gpu.gpu.batcher.size = size
    found, expected = (features(frames, windows, mode, using) for using in (gpu, with_peaks()))
    assert_allclose(found["peaks"], expected["peaks"], rtol=2e-3, atol=1e-4)
    assert_allclose(found["pooled"], expected["pooled"], atol=1e-4)


def test_videos_that_share_a_gpus_batches_get_their_own(pretend_cuda):
    gpu = with_peaks(device="cuda")
    batcher, waiting, answers = gpu.gpu.batcher, [], {}
    batcher.size = 16

    def serve_all():
        answers.update(zip(map(id, waiting), merger(waiting), strict=True))
        waiting.clear()

    def once_both_are_waiting(pieces):
        waiting.extend(pieces)
        both.wait(60)
        return [answers[id(work)] for work in pieces]

    both, merger, batcher.merger = Barrier(2, serve_all), batcher.merger, once_both_are_waiting
    videos = noise(25, seed=1), noise(29, seed=2)
    with ThreadPoolExecutor(2) as threads:
        results = list(threads.map(lambda v: features(v, STEPS, "shared", gpu), videos))
    for video, result in zip(videos, results, strict=True):
        expected = features(video, STEPS, "shared", with_peaks())
        assert_allclose(result["peaks"], expected["peaks"], rtol=2e-3, atol=1e-4)
