import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from hotpool.backbones.i3d.last_block import LastBlock, mean_over_time
from hotpool.video.windows import plan_windows
from tests.backbones.i3d.running import (
    extractor,
    features,
    fresh_extractor,
    noise,
    state,
    window_by_window,
)


@pytest.mark.parametrize(
    ("count", "lengths", "rates", "stride"),
    [
        (100, (48, 64, 96), (1, 2, 3), None),
        (36, (16,), (1, 2), 4),
        (34, (13, 27), (1,), 7),
        (70, (8,), (1,), 40),
        (4, (1, 2), (1,), 1),
        (1, (16,), (1, 2), None),
        (9, (48,), (1, 3), None),
    ],
)
def test_exact_equals_running_each_window_alone(count, lengths, rates, stride):
    frames, windows = noise(count), plan_windows(count, lengths, rates, stride)
    pooled, logits = window_by_window(frames, windows)
    result = features(frames, windows)
    assert_allclose(result["pooled"], pooled, atol=1e-4)
    assert_allclose(result["logits"], logits, atol=1e-4)


def test_shared_equals_exact_when_one_window_is_the_whole_sequence():
    frames, windows = noise(32), [(0, 32, 1), (0, 16, 2), (0, 16, 3)]
    pooled, _ = window_by_window(frames, windows)
    assert_allclose(features(frames, windows, "shared")["pooled"], pooled, atol=1e-4)


def test_shared_pools_the_steps_of_one_pass_over_each_window():
    result = features(noise(100), [(0, 24, 1), (48, 32, 1), (32, 24, 2)], "shared", time_steps=True)
    steps = torch.from_numpy(result["steps"]).float()
    expected = [mean_over_time(steps[start:stop]) for start, stop in [(0, 3), (6, 10), (15, 18)]]
    assert_allclose(result["pooled"], np.stack(expected), rtol=2e-3, atol=1e-5)


@pytest.mark.parametrize("rate", [1, 2])
def test_shared_windows_between_two_steps_get_a_shifted_pass(rate):
    frames = noise(45 * rate)
    shifted = features(frames, [(0, 16, rate), (12 * rate, 16, rate)], "shared")["pooled"][1]
    expected = features(frames[4 * rate :: rate], [(8, 16, 1)], "shared")["pooled"][0]
    assert_allclose(shifted, expected, atol=1e-4)


def test_shared_steps_start_at_multiples_of_eight_whatever_the_length():
    frames = noise(131)
    odd, even = (features(f, [(0, 16, 1)], "shared")["pooled"] for f in (frames, frames[:128]))
    assert_allclose(odd, even, atol=1e-4)


def test_time_steps_cover_the_clip_once_at_each_rate_in_both_modes():
    frames, windows = noise(20), plan_windows(20, (16,), (1, 2))
    exact, shared = (features(frames, windows, m, time_steps=True) for m in ("exact", "shared"))
    places = [(0, 8, 1), (8, 8, 1), (16, 4, 1), (0, 8, 2), (16, 2, 2)]
    assert_array_equal(exact["step_windows"], places)
    assert (exact["steps"].shape, exact["steps"].dtype) == ((5, 1024), np.float16)
    assert_allclose(exact["steps"], shared["steps"], rtol=2e-3, atol=1e-4)


@pytest.mark.parametrize("count", [10, 127])
def test_the_whole_clip_is_resampled_to_64_frames(count):
    frames = noise(count)
    resampled = frames[np.linspace(0, count - 1, 64).round().astype(int)]
    pooled, _ = window_by_window(resampled, [(0, 64, 1)])
    result = features(frames, [(0, 8, 1)], whole_clip=True)
    assert_allclose(result["whole_clip"], pooled[0], atol=1e-4)


def test_several_views_are_kept_and_averaged():
    frames, windows = noise(24, views=2), [(0, 16, 1), (8, 16, 1)]
    extras = {"maps": True, "time_steps": True, "whole_clip": True}
    both = features(frames, windows, **extras)
    each = [features(frames[:, [view]], windows, **extras) for view in range(2)]
    assert "view_pooled" not in each[0]
    assert_allclose(both["view_pooled"], np.stack([r["pooled"] for r in each], 1), atol=1e-4)
    for name, rounding in {"logits": 0, "whole_clip": 0, "steps": 2e-3}.items():
        assert_allclose(both[name], np.mean([r[name] for r in each], 0), rtol=rounding, atol=1e-4)
    assert_allclose(both["maps"], each[0]["maps"], rtol=2e-3, atol=1e-4)


def test_the_last_block_turns_cached_maps_into_the_exact_features():
    windows = [(0, 8, 1), (0, 24, 1), (8, 19, 1), (0, 16, 2)]
    result = features(noise(32, 64), windows, maps=True, time_steps=True, whole_clip=True)
    maps, block = torch.from_numpy(result["maps"]), LastBlock(state("rgb"))
    assert (maps.shape, maps.dtype) == ((9, 2, 2, 832), torch.float16)
    pooled = torch.cat([block(maps[None, start:stop]) for start, stop in result["map_rows"]])
    assert_allclose(pooled.detach(), result["pooled"], atol=5e-3)


def test_every_weight_of_the_last_block_trains_and_the_source_stays_as_it_was():
    before = {key: value.clone() for key, value in state("rgb").items() if "5c" in key}
    block = LastBlock(state("rgb"))
    block(torch.rand(2, 2, 1, 1, 832, generator=torch.Generator().manual_seed(0))).sum().backward()
    torch.optim.SGD(block.parameters(), lr=1).step()
    assert all(parameter.grad.any() for parameter in block.parameters())
    assert all(torch.equal(value, state("rgb")[key]) for key, value in before.items())


def test_shared_windows_share_their_maps():
    result = features(noise(32), [(0, 16, 1), (8, 16, 1), (0, 16, 2)], "shared", maps=True)
    assert_array_equal(result["map_rows"], [(0, 2), (1, 3), (4, 6)])
    assert len(result["maps"]) == 6


@pytest.mark.parametrize("mode", ["exact", "shared"])
def test_rounds_and_batches_do_not_change_the_result(mode):
    frames, windows = noise(41), plan_windows(41, (16, 24), (1, 3))
    piecemeal = fresh_extractor()
    piecemeal.engine.batch_size, piecemeal.frames_in_a_round = 3, 7
    result = features(frames, windows, mode, piecemeal)
    assert_allclose(result["pooled"], features(frames, windows, mode)["pooled"], atol=1e-4)


def test_videos_that_run_at_once_get_their_own_features():
    common = extractor()
    videos, windows = [noise(40, seed=seed) for seed in range(3)], [(0, 32, 1), (8, 32, 1)]
    with ThreadPoolExecutor(3) as threads:
        results = list(threads.map(lambda video: features(video, windows, using=common), videos))
    for video, result in zip(videos, results, strict=True):
        assert_allclose(result["pooled"], features(video, windows)["pooled"], atol=1e-4)


def live_tensor_bytes():
    gc.collect()
    storages = [
        o.untyped_storage() for o in gc.get_objects() if type(o) is torch.Tensor and not o.is_mkldnn
    ]
    return sum({storage.data_ptr(): storage.nbytes() for storage in storages}.values())


@pytest.mark.parametrize("mode", ["exact", "shared"])
def test_what_is_held_does_not_grow_along_a_video(mode):
    held = []

    def frames():
        for number, frame in enumerate(noise(384)):
            if number in (0, 128, 352):
                held.append(live_tensor_bytes())
            yield frame

    windows = plan_windows(384, (32,), (1,))
    features(noise(32), [(0, 32, 1)])
    next(extractor().features(frames(), 384, windows, mode, maps=True))
    before, early, late = held
    assert 0 < late - before < 1.1 * (early - before)
