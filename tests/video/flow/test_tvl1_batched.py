import cv2
import numpy as np
import pytest
import torch

from hotpool.video.flow import iterations, tensor_steps, tvl1_batched
from hotpool.video.flow.parameters import INNER_ITERATIONS
from hotpool.video.flow.tvl1 import tvl1_fields
from hotpool.video.flow.tvl1_batched import batched_tvl1_fields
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
    state = [torch.tensor(flow[None, :, :height]), *torch.zeros(2, 1, 2, height, width)]
    moving = torch.tensor([True])
    for _ in range(INNER_ITERATIONS // tensor_steps.FUSED_ITERATIONS):
        *state, moving = tensor_steps.iterate(*state, torch.tensor(terms[None]), moving)
    settled = iterations.iterate(flow, np.zeros((4, height + 1, width), np.float32), terms)
    assert settled != moving.item()
    np.testing.assert_allclose(flow[:, :height], state[0][0], atol=1e-3)


def test_cuda_gives_the_flow_of_the_cpu_kernels(frames, cuda):
    on_gpu = list(batched_tvl1_fields(frames, cuda))
    assert endpoint_error(on_gpu, list(tvl1_fields(frames))) < 0.02


def test_the_batch_does_not_change_the_flow(frames, fields):
    np.testing.assert_array_equal(list(batched_tvl1_fields(frames, "cpu", batch=3)), fields)


def fail_above(monkeypatch, most_pairs):
    """Run out of memory on larger batches. The list that it returns fills with the sizes tried."""
    batch_flow, tried = tvl1_batched._batch_flow, []

    def limited(frames):
        tried.append(len(frames) - 1)
        if tried[-1] > most_pairs:
            raise torch.OutOfMemoryError
        return batch_flow(frames)

    monkeypatch.setattr(tvl1_batched, "_batch_flow", limited)
    return tried


def test_the_batch_is_halved_until_it_fits(frames, fields, monkeypatch):
    tried = fail_above(monkeypatch, 1)
    np.testing.assert_array_equal(list(batched_tvl1_fields(frames, "cpu")), fields)
    assert tried == [4, 2, 1, 1, 1, 1]


def test_a_single_pair_that_does_not_fit_is_an_error(frames, monkeypatch):
    fail_above(monkeypatch, 0)
    with pytest.raises(torch.OutOfMemoryError):
        list(batched_tvl1_fields(frames, "cpu"))


@pytest.mark.parametrize(("free", "pairs"), [(0, 1), (2**29, 12), (80 * 2**30, 128)])
def test_the_batch_follows_free_memory_up_to_a_cap(monkeypatch, free, pairs):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (free, 80 * 2**30))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda device: 0)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda device: 0)
    assert tvl1_batched._batch_size(340 * 256, torch.device("cuda")) == pairs


def test_the_median_network_is_a_median():
    plane = np.random.default_rng(0).random((200, 201), np.float32)
    ours = tensor_steps.median(torch.from_numpy(plane)[None, None])
    np.testing.assert_array_equal(ours[0, 0], cv2.medianBlur(plane, 5))


def test_iterations_trace_to_one_graph_so_they_never_wait_for_the_host():
    seeded = torch.Generator().manual_seed(0)
    planes = [torch.rand(4, channels, 6, 7, generator=seeded) for channels in (2, 2, 2, 3)]
    arguments = *planes, torch.tensor([True, False, True, True])
    traced = torch.compile(tensor_steps.iterate, backend="eager", fullgraph=True)
    torch.testing.assert_close(traced(*arguments), tensor_steps.iterate(*arguments))
