import pytest
import torch

from hotpool.backbones.i3d.hardware import choose_kernels, steps_that_fit
from hotpool.errors import InputError


def test_batches_follow_free_memory_crop_and_precision():
    steps = steps_that_fit(2 << 30, 224, torch.float16)
    assert steps_that_fit(1 << 30, 224, torch.float16) == steps // 2
    assert steps_that_fit(2 << 30, 224, torch.float32) == steps // 2
    assert steps_that_fit(2 << 30, 448, torch.float16) == steps // 4
    assert steps_that_fit(0, 224, torch.float16) == 1


def test_int8_on_a_gpu_is_refused_with_the_remedy():
    with pytest.raises(InputError, match=r"i3d\.precision: int8 .* use auto"):
        choose_kernels("int8", "cuda")
