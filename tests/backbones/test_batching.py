import gc
import weakref
from concurrent.futures import ThreadPoolExecutor
from threading import current_thread
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from hotpool.backbones import windowed
from hotpool.backbones.batching import Batcher, Pixels
from hotpool.backbones.windowed import WindowBackbone
from hotpool.full_card import call_on_card
from hotpool.video.on_device import DeviceViews
from hotpool.video.views import Rectangle, Views

FRAMES = np.arange(10, dtype=np.uint8).repeat(12).reshape(10, 1, 2, 2, 3)


class Brightness(WindowBackbone):
    def __init__(self, device):
        super().__init__("brightness", None, device)
        self.threads = []
        self.weight = torch.ones(3, device=device)

    def forward(self, frames):
        self.threads.append(current_thread())
        self.rounding = torch.backends.cudnn.conv.fp32_precision
        return {"pooled": frames.mean((1, 2), dtype=torch.float32) * self.weight}

    def of_frames(self):
        windows = np.arange(len(FRAMES))[:, None]
        return [row["pooled"][0] for _, row in self.features(FRAMES, windows)]


def test_one_thread_drives_a_gpu_whichever_reads_the_video(pretend_cuda):
    gpu = Brightness("cuda")
    for _ in range(2):
        with ThreadPoolExecutor(1) as reader:
            assert reader.submit(gpu.of_frames).result() == [*range(10)]
    assert gpu.threads[0] is gpu.threads[1]


def test_float32_runs_without_tf32(pretend_cuda):
    gpu = Brightness("cuda")
    gpu.of_frames()
    assert gpu.rounding == "ieee"


def test_part_of_a_round_still_gets_its_views_on_the_device():
    finish = DeviceViews((2, 2), (4, 4), Views([Rectangle(0, 0, 4, 4)], 4, flip=True))
    pixels, cpu = Pixels(torch.from_numpy(FRAMES[:, 0]), finish), torch.device("cpu")
    assert torch.equal(pixels[5:].to(cpu), pixels.to(cpu)[5:])


@pytest.mark.parametrize(("window", "frames"), [((5, 16, 1), [8, 16]), ((9, 6, 1), [9])])
def test_an_image_model_takes_no_frame_from_before_a_window(window, frames):
    assert Brightness("cpu").frames_of(np.array(window), 40, frame_step=8).tolist() == frames


def test_large_frames_cross_a_few_at_a_time(pretend_cuda, monkeypatch):
    monkeypatch.setattr(windowed, "UPLOAD_BYTES", 4 * FRAMES[0].nbytes)
    assert Brightness("cuda").of_frames() == [*range(10)]
    assert pretend_cuda.operations["download"] == 3


def test_cuda_is_the_card_that_the_caller_chose(pretend_cuda):
    pretend_cuda.count = 2
    with torch.cuda.device(1):
        assert Brightness("cuda").of_frames() == [*range(10)]
    assert pretend_cuda.used == {1}


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_network_that_is_dropped_frees_its_weights_at_once(pretend_cuda, device):
    network = Brightness(device)
    network.of_frames()
    weight = weakref.ref(network.weight)
    gc.disable()
    try:
        del network
        assert weight() is None
    finally:
        gc.enable()


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        (torch.OutOfMemoryError, "too long"),
        (RuntimeError, "GET was unable to find an engine to execute this computation"),
        (RuntimeError, "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling cublasCreate"),
        (RuntimeError, "CUDA error: out of memory"),
    ],
)
def test_a_piece_that_cannot_fit_fails_alone_and_holds_no_memory(kind, text):
    class Network:
        def run(self, pieces, size):
            self.scratch = weakref.ref(scratch := torch.ones(1))
            if any(len(piece.pixels) > 8 for piece in pieces):
                raise kind(text)
            return [len(piece.pixels) * scratch.item() for piece in pieces]

    network = Network()
    batcher = Batcher(network.run, 8, torch.device("cpu"))
    long, short = (SimpleNamespace(pixels=Pixels(torch.zeros(n, 1, 2, 2, 3))) for n in (9, 1))
    assert batcher.merger([long, short])[1] == 1
    with pytest.raises(torch.OutOfMemoryError, match=text) as caught:
        batcher(long)
    assert caught.value.__traceback__ and network.scratch() is None


def test_another_fault_of_the_card_is_not_tried_again():
    class Network:
        def run(self, pieces, size):
            raise RuntimeError("CUDA error: an illegal memory access was encountered")

    network = Network()
    batcher = Batcher(network.run, 8, torch.device("cpu"))
    with pytest.raises(RuntimeError, match="illegal"):
        batcher(SimpleNamespace(pixels=Pixels(torch.zeros(1, 1, 2, 2, 3))))
    assert batcher.size == 8


def test_a_failed_batch_is_freed_before_torch_gives_its_memory_back(monkeypatch):
    held, emptied = [], []

    def work():
        held.append(weakref.ref(scratch := torch.ones(1)))
        raise RuntimeError(f"CUDA error: out of memory, at {scratch}")

    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: emptied.append(held[0]()))
    with pytest.raises(torch.OutOfMemoryError):
        call_on_card(work)
    assert emptied == [None]
