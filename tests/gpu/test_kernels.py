"""Triton's kernels, each time in a new process. `make gpu-check` runs the tests for a card."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch

from tests.pretending import VARIABLE

CHECKOUT = Path(__file__).resolve().parents[2]

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not find_spec("triton"), reason="Triton is not installed"),
]
needs_a_card = pytest.mark.skipif(
    VARIABLE in os.environ or not torch.cuda.is_available(), reason="no real CUDA device"
)


def start_job(tmp_path, *way, **variables):
    environment = {k: v for k, v in os.environ.items() if not k.startswith("TRITON")}
    environment |= {"HOTPOOL_KERNELS": str(tmp_path / "kernels"), "TRITON_HOME": str(tmp_path)}
    command = [sys.executable, "-m", "tests.gpu.compiled_job", *way]
    job = subprocess.run(
        command, cwd=CHECKOUT, env=environment | variables, capture_output=True, text=True
    )
    assert job.returncode == 0, job.stderr
    return json.loads(job.stdout), job.stderr


def assert_gives_the_uncompiled_results(job, messages):
    assert all(job["compiled"]), messages
    # Rounding can change the iteration at which a pair settles, and each moves it about 0.01 px.
    assert all(pixels < 0.02 for pixels in job["px_from_uncompiled"]), job
    assert job["px_between_batches"] == 0
    assert not any(job["i3d_from_uncompiled"]), job
    assert job["i3d_keeps_nan"]


def built_kernels(tmp_path):
    """When each was written. One that a trial did not build would be in Triton's own cache."""
    built = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.cubin")}
    assert {"_iterate", "_max_pool"} <= {path.stem for path in built}
    assert all(path.is_relative_to(tmp_path / "kernels") for path in built)
    return built


def test_without_a_card_interpreted_kernels_give_the_uncompiled_results(tmp_path):
    assert_gives_the_uncompiled_results(*start_job(tmp_path, "interpreted"))


def test_without_a_card_they_build_for_an_h100_and_a_second_job_builds_none(tmp_path):
    job, messages = start_job(tmp_path, "built")
    assert all(job["compiled"]), messages
    first = built_kernels(tmp_path)
    start_job(tmp_path, "built")
    assert built_kernels(tmp_path) == first


def test_without_a_card_a_build_that_fails_warns_once_and_prints_nothing(tmp_path):
    job, messages = start_job(tmp_path, "built", "60")
    assert job["compiled"] == [False, True], "a P100 lacks the atomic sum that TV-L1 uses"
    assert messages.count("TV-L1 runs uncompiled") == 1


@needs_a_card
def test_they_give_the_uncompiled_results_and_a_second_job_builds_none(tmp_path):
    assert_gives_the_uncompiled_results(*start_job(tmp_path, "card"))
    first = built_kernels(tmp_path)
    assert_gives_the_uncompiled_results(*start_job(tmp_path, "card"))
    assert built_kernels(tmp_path) == first


@needs_a_card
def test_a_job_with_no_compiler_warns_once_and_goes_on(tmp_path):
    job, messages = start_job(tmp_path, "card", CC=str(tmp_path / "no-compiler"))
    assert not any(job["compiled"])
    assert [messages.count(f"{name} runs uncompiled") for name in ("TV-L1", "I3D")] == [1, 1]
    assert "no-compiler" in messages
