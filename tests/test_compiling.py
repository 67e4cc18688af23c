"""What surrounds Triton's kernels: their cache, their trial and the plain form."""

import os
from pathlib import Path

import pytest
import torch

from hotpool.backbones.i3d import gpu_moves
from hotpool.compiling import cache_folder, compiled_or_plain
from hotpool.video.flow import kernels


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HOTPOOL_KERNELS", str(tmp_path / "kernels"))
    return tmp_path / "kernels"


def chosen(load):
    """A form is a number here. Any near to the plain 1 passes the trial."""
    return compiled_or_plain("It", "cpu", load, 1, lambda form: [torch.tensor(form)])


def test_the_cache_is_in_the_home_folder_and_apart_for_each_card(pretend_cuda, monkeypatch):
    monkeypatch.delenv("HOTPOOL_KERNELS", raising=False)
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    first = cache_folder("cuda")
    pretend_cuda.name = "Other GPU/2"
    assert first != cache_folder("cuda")
    assert first.parent == cache_folder("cuda").parent == Path.home() / ".cache/hotpool/kernels"


def test_only_a_gpu_compiles_flow_and_only_once(pretend_cuda):
    assert kernels.kernels_for("cpu") is kernels.UNCOMPILED
    assert kernels.kernels_for("cuda").compiled
    assert kernels.kernels_for("cuda") is kernels.kernels_for("cuda")


def test_the_callers_own_compiling_keeps_its_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "theirs"))
    during = []
    chosen(lambda: during.append(os.environ["TRITON_CACHE_DIR"]) or 1)
    assert during == [str(cache_folder("cpu"))]
    assert os.environ["TRITON_CACHE_DIR"] == str(tmp_path / "theirs")


def test_a_cache_that_cannot_be_written_costs_a_warning(cache):
    cache.touch()
    with pytest.warns(RuntimeWarning, match="cannot be kept .* HOTPOOL_KERNELS"):
        assert chosen(lambda: 1.0001) == 1.0001


def test_a_failure_to_compile_is_named_and_gives_the_plain_form():
    def fail():
        raise RuntimeError("Failed to find C compiler.")

    with pytest.warns(RuntimeWarning, match="It runs uncompiled.*Failed to find C compiler"):
        assert chosen(fail) == 1


def test_torchs_switch_turns_the_kernels_off(monkeypatch):
    monkeypatch.setenv("TORCH_COMPILE_DISABLE", "1")
    assert chosen(lambda: pytest.fail("the kernels were loaded")) == 1


@pytest.mark.parametrize("wrong", [1.01, float("nan")])
def test_a_form_that_gives_wrong_values_is_not_used(wrong):
    with pytest.warns(RuntimeWarning, match="wrong values"):
        assert chosen(lambda: wrong) == 1


@pytest.mark.parametrize("step", kernels.Kernels._fields[:-1])
def test_the_trial_of_flow_finds_a_fault_in_any_kernel(monkeypatch, step):
    def miscompiled(first, *others):
        return getattr(kernels.UNCOMPILED, step)(first + 0.01, *others)

    faulty = kernels.UNCOMPILED._replace(**{step: miscompiled})
    monkeypatch.setattr(kernels, "triton_kernels", lambda: faulty)
    with pytest.warns(RuntimeWarning, match="TV-L1 runs uncompiled.*wrong values"):
        assert kernels.compile_kernels.__wrapped__("cpu") is kernels.UNCOMPILED


@pytest.mark.parametrize("move", gpu_moves.Moves._fields[:-1])
def test_the_trial_of_i3d_finds_a_fault_in_any_kernel(monkeypatch, move):
    def miscompiled(*arguments):
        return getattr(gpu_moves.UNCOMPILED, move)(*arguments).roll(1, 2)

    faulty = gpu_moves.UNCOMPILED._replace(**{move: miscompiled})
    monkeypatch.setattr(gpu_moves, "triton_moves", lambda: faulty)
    with pytest.warns(RuntimeWarning, match="I3D runs uncompiled.*wrong values"):
        assert gpu_moves.moves_for.__wrapped__("cpu", torch.float32) is gpu_moves.UNCOMPILED
