import numpy as np
import pytest
import torch

from hotpool.backbones.i3d.hardware import batch_size, choose_kernels, steps_that_fit
from hotpool.backbones.i3d.onednn import OneDnnKernels
from hotpool.errors import InputError
from tests.backbones.i3d.running import extractor, features, fresh_extractor, least_cosine, noise

on_x86 = pytest.mark.skipif(
    torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"), reason="needs AVX2"
)


@pytest.mark.parametrize(
    ("gigabytes", "crop", "dtype", "steps"),
    [
        # A step of 224 × 224 in float16 takes 10.04 MB, and half of the memory is for batches.
        (2, 224, torch.float16, 99),
        (1, 224, torch.float16, 49),
        (2, 224, torch.float32, 49),
        (2, 448, torch.float16, 24),
        (0, 224, torch.float16, 1),
        (80, 224, torch.float16, 256),
        # The memory would hold 42, whose taps have more than 2**31 values.
        (80, 2160, torch.float16, 14),
    ],
)
def test_batches_follow_free_memory_crop_and_precision(gigabytes, crop, dtype, steps):
    assert steps_that_fit(gigabytes * 10**9, crop, dtype) == steps


def test_a_gpus_batch_comes_from_its_own_free_memory(pretend_cuda):
    pretend_cuda.memory = 2 * 10**9
    assert batch_size(choose_kernels("float16", "cuda"), 224) == 99


def test_memory_that_torch_kept_from_the_flow_counts_as_free(pretend_cuda, monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (0, 2 * 10**9))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda device: 2 * 10**9)
    assert batch_size(choose_kernels("float16", "cuda"), 224) == 99


def gone(*arguments):
    raise AttributeError("no such operator")


@on_x86
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_this_torch_has_the_quick_operators(precision):
    kernels = choose_kernels(precision, "cpu")
    assert isinstance(kernels, OneDnnKernels)
    assert "Plain" not in type(kernels).__name__


@on_x86
@pytest.mark.parametrize(
    ("precision", "library", "operator", "cosine"),
    [
        ("float32", "mkldnn", "_reorder_convolution_weight", 0.999999),
        ("float32", "mkldnn", "_convolution_pointwise", 0.999999),
        ("bfloat16", "mkldnn", "_is_mkldnn_bf16_supported", 0.999),
        ("int8", "onednn", "qconv_prepack", 0.999),
        ("int8", "onednn", "qconv_pointwise", 0.999),
    ],
)
def test_without_a_private_operator_there_is_a_warning_and_the_same_features(
    monkeypatch, precision, library, operator, cosine
):
    frames, windows = noise(9), [(0, 9, 1)]
    expected = features(frames, windows, using=extractor(precision))["pooled"]
    monkeypatch.setattr(getattr(torch.ops, library), operator, gone)
    with pytest.warns(RuntimeWarning, match=r"oneDNN .*no such operator.* more slowly"):
        plain = fresh_extractor(precision)
    found = features(frames, windows, using=plain)["pooled"]
    assert least_cosine(found, expected) > cosine
    assert np.linalg.norm(found) == pytest.approx(np.linalg.norm(expected), rel=0.01)


@on_x86
def test_a_private_operator_that_now_means_something_else_is_not_used(monkeypatch):
    convolve = torch.ops.mkldnn._convolution_pointwise
    monkeypatch.setattr(
        torch.ops.mkldnn, "_convolution_pointwise", lambda *a: convolve(*a[:-3], "none", [], "")
    )
    with pytest.warns(RuntimeWarning, match="wrong values"):
        assert not isinstance(choose_kernels("float32", "cpu"), OneDnnKernels)


def test_int8_on_a_gpu_is_refused_with_the_remedy():
    with pytest.raises(InputError, match=r"i3d\.precision: int8 .* use auto"):
        choose_kernels("int8", "cuda")
