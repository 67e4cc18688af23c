from concurrent.futures import ThreadPoolExecutor
from threading import current_thread

import numpy as np
import torch

from hotpool.backbones import windowed
from hotpool.backbones.windowed import WindowBackbone

FRAMES = np.arange(10, dtype=np.uint8).repeat(12).reshape(10, 1, 2, 2, 3)


class Brightness(WindowBackbone):
    def __init__(self, device):
        super().__init__("brightness", None, device)
        self.threads = []

    def forward(self, frames):
        self.threads.append(current_thread())
        return {"pooled": frames.mean((1, 2), dtype=torch.float32)}

    def of_frames(self):
        windows = np.arange(len(FRAMES))[:, None]
        return [row["pooled"][0] for _, row in self.features(FRAMES, windows)]


def test_one_thread_drives_a_gpu_whichever_reads_the_video(pretend_cuda):
    gpu = Brightness("cuda")
    for _ in range(2):
        with ThreadPoolExecutor(1) as reader:
            assert reader.submit(gpu.of_frames).result() == [*range(10)]
    assert gpu.threads[0] is gpu.threads[1]


def test_large_frames_cross_a_few_at_a_time(pretend_cuda, monkeypatch):
    monkeypatch.setattr(windowed, "UPLOAD_BYTES", 4 * FRAMES[0].nbytes)
    assert Brightness("cuda").of_frames() == [*range(10)]
    assert pretend_cuda.operations["download"] == 3
