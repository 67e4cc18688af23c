import threading
import time
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import torch

from hotpool.video.flow import iterations, kernels, tensor_solver, tensor_steps, tvl1_batched
from hotpool.video.flow.parameters import INNER_ITERATIONS
from hotpool.video.flow.quantize import quantize
from hotpool.video.flow.tvl1 import tvl1_fields
from hotpool.video.flow.tvl1_batched import batched_tvl1_fields, quantized_tvl1_pieces
from tests.video.flow.scenes import endpoint_error, panning


@pytest.fixture(scope="module")
def frames():
    """Pairs that settle after very different numbers of iterations."""
    return panning([(2, 1), (0, 0), (-3, 0.5), (0.25, 0)], (47, 34))


@pytest.fixture(scope="module")
def fields(frames):
    return list(batched_tvl1_fields(frames, "cpu"))


def test_tensors_give_the_flow_of_the_cpu_kernels(frames, fields):
    # Rounding can change the iteration at which a pair settles, and each moves it about 0.01 px.
    assert endpoint_error(fields, list(tvl1_fields(frames))) < 0.02


def test_a_round_of_iterations_is_the_same_in_bands_as_on_whole_tensors():
    height, width = 90, iterations.BAND_PIXELS // 40
    rng = np.random.default_rng(0)
    flow = rng.normal(size=(2, height + 1, width)).astype(np.float32)
    terms = rng.normal(scale=5, size=(3, height, width)).astype(np.float32)
    state = torch.cat([torch.tensor(flow[None, :, :height]), torch.zeros(1, 4, height, width)], 1)
    pairs, turns = torch.tensor([0]), torch.tensor([tensor_steps.FUSED_ITERATIONS])
    for _ in range(INNER_ITERATIONS // tensor_steps.FUSED_ITERATIONS):
        tensor_steps.iterate(state, state, torch.tensor(terms[None]), pairs, turns)
    assert not iterations.iterate(flow, np.zeros((4, height + 1, width), np.float32), terms)
    np.testing.assert_allclose(flow[:, :height], state[0, :2], atol=1e-3)


def test_cuda_gives_the_flow_of_the_cpu_kernels(frames, cuda):
    on_gpu = list(batched_tvl1_fields(frames, cuda))
    assert endpoint_error(on_gpu, list(tvl1_fields(frames))) < 0.02


def test_the_batch_does_not_change_the_flow(frames, fields):
    np.testing.assert_array_equal(list(batched_tvl1_fields(frames, "cpu", batch=3)), fields)


def test_a_pair_stops_where_it_would_with_one_iteration_at_a_time(frames, fields, monkeypatch):
    for module in (tensor_solver, tensor_steps):
        monkeypatch.setattr(module, "FUSED_ITERATIONS", 1)
    np.testing.assert_array_equal(list(batched_tvl1_fields(frames, "cpu")), fields)


def test_a_pair_that_never_settles_has_all_its_turns(brief, monkeypatch):
    monkeypatch.setattr(tensor_solver, "EPSILON", 0)
    monkeypatch.setattr(tensor_solver, "OUTER_ITERATIONS", 2)
    first, second = torch.tensor(np.stack(small_video(1, (15, 15))))[:, None, None].float()
    state, pairs = torch.zeros(1, 6, 15, 15), torch.tensor([0])
    terms = tensor_steps.linearize(first, tensor_steps.texture(second), state)
    for done in range(2 * INNER_ITERATIONS):
        if done % INNER_ITERATIONS == 0:
            tensor_steps.median(state, state, pairs)
        tensor_steps.iterate(state, state, terms, pairs, torch.tensor([1]))
    assert torch.equal(tensor_solver.solve(first[0], second[0], kernels.UNCOMPILED), state[:, :2])


def test_tensors_are_quantised_as_arrays_are():
    halves = (np.arange(-130, 130, dtype=np.float32) + 0.5) * np.float32(20 / 127)
    field = np.concatenate([halves, np.linspace(-25, 25, 10_001, dtype=np.float32)])
    np.testing.assert_array_equal(tensor_steps.quantize(torch.tensor(field)), quantize(field))


@pytest.fixture
def brief(monkeypatch):
    """Few iterations, for tests of what surrounds them."""
    monkeypatch.setattr(tensor_solver, "WARPS", 1)
    monkeypatch.setattr(tensor_solver, "OUTER_ITERATIONS", 1)


@pytest.fixture
def batches(monkeypatch):
    """Fills with the size of each batch that is tried."""
    sizes = []

    def counted(firsts, *others):
        sizes.append(len(firsts))
        return tensor_solver.solve(firsts, *others)

    monkeypatch.setattr(tvl1_batched, "solve", counted)
    return sizes


def small_video(pairs, size=(19, 17)):
    return panning(np.random.default_rng(pairs).uniform(-1, 1, (pairs, 2)), size)


def levels(frames, device="cpu", batch=None):
    return np.concatenate(list(quantized_tvl1_pieces(frames, device, batch)))


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def read_together(videos, device, monkeypatch):
    """The flow of videos whose threads all arrive while the device is busy with another."""
    busy, batch_size = threading.Event(), tvl1_batched._batch_size

    def hold_the_first(*arguments):
        if not busy.is_set():
            busy.set()
            wait_until(lambda: len(tvl1_batched._shared.waiting) == len(videos))
        return batch_size(*arguments)

    monkeypatch.setattr(tvl1_batched, "_batch_size", hold_the_first)
    with ThreadPoolExecutor(len(videos) + 1) as threads:
        first = threads.submit(levels, small_video(1), device)
        wait_until(busy.is_set)
        together = list(threads.map(lambda video: levels(video, device), videos))
        first.result()
    return together


def test_videos_of_one_size_share_a_batch_and_keep_their_own_flow(brief, batches, monkeypatch):
    videos = [small_video(2), small_video(4, (17, 19)), small_video(3)]
    together = read_together(videos, "cpu", monkeypatch)
    assert sorted(batches) == [1, 4, 5]
    for video, flow in zip(videos, together, strict=True):
        np.testing.assert_array_equal(flow, levels(video))


def test_a_batch_may_end_inside_a_video(brief, batches, monkeypatch):
    videos = [small_video(2), small_video(5), small_video(4)]
    monkeypatch.setattr(tvl1_batched, "_batch_size", lambda pixels, device: 3)
    together = read_together(videos, "cpu", monkeypatch)
    assert batches == [1, 3, 3, 3, 2]
    for video, flow in zip(videos, together, strict=True):
        np.testing.assert_array_equal(flow, levels(video))


def test_the_next_piece_is_computed_while_the_caller_holds_this_one(brief, batches):
    video = small_video(5)
    pieces = quantized_tvl1_pieces(video, "cpu", batch=2)
    first = next(pieces)
    wait_until(lambda: len(batches) == 2)
    np.testing.assert_array_equal(np.concatenate([first, *pieces]), levels(video))


def test_an_error_in_decoding_reaches_the_caller(brief):
    def breaking():
        yield from small_video(3)
        raise OSError("unplugged")

    with pytest.raises(OSError, match="unplugged"):
        levels(breaking(), batch=2)


def test_a_card_gives_the_flow_of_the_cpu_and_quantises_it(brief, pretend_cuda):
    video = small_video(3, (24, 20))
    expected = np.stack(list(batched_tvl1_fields(video, "cpu")))
    np.testing.assert_array_equal(list(batched_tvl1_fields(video, "cuda")), expected)
    pretend_cuda.operations.clear()
    np.testing.assert_array_equal(levels(video, "cuda"), quantize(expected))
    assert pretend_cuda.operations["round_"] == 1


def test_frames_cross_to_the_card_once_and_flow_comes_back_once(pretend_cuda, monkeypatch):
    monkeypatch.setattr(tensor_solver, "WARPS", 0)
    levels(small_video(3), "cuda")
    assert [pretend_cuda.operations[name] for name in ("upload", "download")] == [1, 1]


def test_the_plain_steps_need_no_more_memory_than_a_batch_is_sized_for(brief, pretend_cuda):
    # Just over a power of two, the texture's padding is at its largest.
    levels(small_video(2, (129, 129)), "cuda")
    assert 0.5 < pretend_cuda.peak / (2 * 129**2 * tvl1_batched.UNCOMPILED_BYTES_PER_PIXEL) < 1


def test_a_card_resizes_colour_frames_as_a_decoder_does(brief, pretend_cuda):
    video = [np.dstack([frame, 255 - frame, frame // 2]) for frame in small_video(3)]
    greys = [cv2.cvtColor(cv2.resize(frame, (24, 20)), cv2.COLOR_RGB2GRAY) for frame in video]
    pieces = quantized_tvl1_pieces(video, "cuda", batch=2, size=(24, 20))
    np.testing.assert_array_equal(np.concatenate(list(pieces)), levels(greys, "cuda"))


def test_the_batch_is_halved_when_the_card_runs_out(brief, batches, pretend_cuda, monkeypatch):
    video = small_video(8)
    expected = levels(video, "cuda")
    # As if another program took memory after the batch was sized.
    pretend_cuda.memory = pretend_cuda.peak * 2 // 3
    monkeypatch.setattr(tvl1_batched, "_batch_size", lambda pixels, device: 8)
    batches.clear()
    np.testing.assert_array_equal(levels(video, "cuda"), expected)
    assert (batches, pretend_cuda.out_of_memory) == ([8, 4, 4], 1)


def test_a_single_pair_that_does_not_fit_is_an_error(brief, pretend_cuda):
    pretend_cuda.memory = 5000
    with pytest.raises(torch.OutOfMemoryError):
        levels(small_video(2), "cuda")


@pytest.mark.parametrize(("free_gb", "pairs"), [(0, 1), (1, 24), (24, 771), (80, 2048)])
def test_the_batch_leaves_memory_for_i3d_and_has_a_cap(brief, pretend_cuda, free_gb, pairs):
    pretend_cuda.memory = free_gb << 30
    assert tvl1_batched._batch_size(340 * 256, "cuda") == pairs


def test_the_median_network_is_a_median():
    plane = np.random.default_rng(0).random((200, 201), np.float32)
    ours = tensor_steps.median_filter(torch.from_numpy(plane)[None, None])
    np.testing.assert_array_equal(ours[0, 0], cv2.medianBlur(plane, 5))
