import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

from hotpool.video.flow import compiling, tensor_steps
from hotpool.video.flow.compiling import UNCOMPILED, cache_folder, compile_kernels, kernels_for

CHECKOUT = Path(__file__).resolve().parents[3]


@pytest.fixture
def cache(tmp_path, monkeypatch, pretend_cuda):
    """An empty cache, in a process that has compiled nothing."""
    monkeypatch.setenv("HOTPOOL_KERNELS", str(tmp_path / "kernels"))
    monkeypatch.setattr(compiling, "SAMPLE_SIZE", (2, 5, 7))
    compile_kernels.cache_clear()
    yield tmp_path / "kernels"
    compile_kernels.cache_clear()


def test_the_cache_is_in_the_home_folder_and_apart_for_each_card(pretend_cuda, monkeypatch):
    monkeypatch.delenv("HOTPOOL_KERNELS", raising=False)
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    first = cache_folder("cuda")
    pretend_cuda.name = "Other GPU/2"
    assert first != cache_folder("cuda")
    assert first.parent == cache_folder("cuda").parent == Path.home() / ".cache/hotpool/kernels"


def test_only_a_gpu_compiles_and_only_once(cache, pretend_cuda):
    assert kernels_for("cpu") is UNCOMPILED
    assert kernels_for("cuda").compiled
    assert kernels_for("cuda") is kernels_for("cuda")


def test_the_callers_own_compiling_keeps_its_cache(cache, pretend_cuda, monkeypatch, tmp_path):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "theirs"))
    kernels_for("cuda")
    assert os.environ["TORCHINDUCTOR_CACHE_DIR"] == str(tmp_path / "theirs")


def test_a_cache_that_cannot_be_written_costs_a_warning(cache, pretend_cuda):
    cache.touch()
    with pytest.warns(RuntimeWarning, match="cannot be kept .* HOTPOOL_KERNELS"):
        assert kernels_for("cuda").compiled


def test_kernels_that_give_wrong_values_are_not_used(cache, monkeypatch):
    def miscompile(step, **options):
        return torch.clone if step is tensor_steps.median else step

    monkeypatch.setattr(torch, "compile", miscompile)
    with pytest.warns(RuntimeWarning, match="uncompiled.*wrong values"):
        assert compile_kernels("cpu") is UNCOMPILED


def test_another_number_of_threads_compiles_nothing(monkeypatch):
    graphs, compile, threads = [], torch.compile, torch.get_num_threads()

    def only_count(graph, inputs, options):
        graphs.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", partial(compile, backend=only_count))
    step = compiling._compiled(lambda flow: flow + 1)
    try:
        for count in (threads, threads + 1):
            torch.set_num_threads(count)
            assert step(torch.ones(2)).tolist() == [2, 2]
    finally:
        torch.set_num_threads(threads)
    assert len(graphs) == 1


def start_job(tmp_path, name, device="cpu", **variables):
    """As on a cluster: a new process, with an empty temporary folder of its own."""
    (tmp_path / name).mkdir()
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("TORCHIND", "TRITON"))}
    environment |= {"HOTPOOL_KERNELS": str(tmp_path / "kernels"), "TMPDIR": str(tmp_path / name)}
    command = [sys.executable, "-m", "tests.video.flow.compiled_job", device, name]
    job = subprocess.run(
        command, cwd=CHECKOUT, env=environment | variables, capture_output=True, text=True
    )
    assert job.returncode == 0, job.stderr
    return json.loads(job.stdout.splitlines()[-1]), job.stderr


def built_files(folder):
    built = (path for path in folder.rglob("*") if path.suffix in (".so", ".cubin", ".gch"))
    return {path: path.stat().st_mtime_ns for path in built}


@pytest.mark.slow
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_two_graphs_serve_every_size_and_a_second_job_compiles_none(tmp_path, request, device):
    if device == "cuda":
        request.getfixturevalue("cuda")
    first, messages = start_job(tmp_path, "first", device)
    assert first["compiled"], messages
    assert (first["graphs"], first["built"], first["loaded"]) == (2, 2, 0)
    # Rounding can change the iteration at which a pair settles, and each moves it about 0.01 px.
    assert np.max(first["px_from_uncompiled"]) < 0.02
    assert first["px_between_batches"] == 0
    built = built_files(tmp_path)
    assert any(path.is_relative_to(tmp_path / "kernels") for path in built)

    second, messages = start_job(tmp_path, "second", device)
    assert second["compiled"], messages
    assert (second["graphs"], second["built"], second["loaded"]) == (2, 0, 2)
    assert built_files(tmp_path) == built


@pytest.mark.slow
def test_a_machine_with_no_compiler_warns_once_and_gives_the_same_flow(tmp_path):
    job, messages = start_job(tmp_path, "first", CXX=str(tmp_path / "no-compiler"))
    assert not job["compiled"]
    assert messages.count("TV-L1 runs uncompiled") == 1
    assert "no-compiler" in messages
    assert np.max(job["px_from_uncompiled"]) == 0
