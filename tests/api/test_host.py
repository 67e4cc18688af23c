"""`hotpool.extract` in a program that has settings of its own."""

import os
from contextlib import contextmanager
from functools import partial

import cv2
import numpy as np
import pytest
import torch
import transformers
from threadpoolctl import threadpool_info, threadpool_limits
from torch.utils.data import DataLoader

import hotpool
from hotpool.api.extraction import _loaded
from hotpool.api.host import apart_from_host
from hotpool.execution import chain, executor
from hotpool.settings import Settings
from hotpool.threads import VARIABLES
from tests.backbones.tiny_models import save_model
from tests.recordings import SMALL_PIECES, write_recording


@contextmanager
def default_dtype(dtype):
    torch.set_default_dtype(dtype)
    try:
        yield
        assert torch.get_default_dtype() == dtype
    finally:
        torch.set_default_dtype(torch.float32)


# Each with settings that it would disturb.
HOSTS = {
    "autocast": (partial(torch.autocast, "cpu"), {}),
    "default type": (partial(default_dtype, torch.bfloat16), {"i3d.precision": "int8"}),
    "default device": (partial(torch.device, "meta"), {}),
    "numpy's errors": (
        partial(np.errstate, all="raise"),
        {"idt.enabled": True, "video.short_side": 64},
    ),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("host")
    save_model(folder / "net", "Dinov2")
    write_recording(folder / "short.mp4", 20)
    write_recording(folder / "long.mp4", 100)
    return folder


@pytest.fixture
def extract(folder, seeded):
    def extract(changes):
        _loaded.cache_clear()
        hub = {"hub.models": [str(folder / "net")], "hub.precision": "float32"}
        return hotpool.extract(folder / "short.mp4", SMALL_PIECES | hub | changes)

    return extract


@pytest.mark.parametrize("host", HOSTS)
def test_the_callers_arithmetic_changes_no_feature(extract, host):
    enter, changes = HOSTS[host]
    expected = extract(changes)
    with enter():
        np.testing.assert_equal(extract(changes), expected)


def test_transformers_still_warns_the_caller_afterwards(extract):
    transformers.logging.set_verbosity_warning()
    transformers.logging.enable_progress_bar()
    extract({})
    assert transformers.logging.get_verbosity() == transformers.logging.WARNING
    assert transformers.logging.is_progress_bar_enabled()


@pytest.fixture
def extract_in_pieces(folder, seeded, monkeypatch):
    """Two of them, on a machine that seems to have two cores."""
    monkeypatch.setattr(chain, "allowed_threads", lambda: 2)
    _loaded.cache_clear()
    yield partial(hotpool.extract, folder / "long.mp4", SMALL_PIECES)
    _loaded.cache_clear()


def test_the_callers_thread_limits_outlast_a_long_video(extract_in_pieces, monkeypatch, request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    request.addfinalizer(partial(cv2.setNumThreads, cv2.getNumThreads()))
    monkeypatch.setenv("MKL_NUM_THREADS", "1")
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    variables = list(map(os.environ.get, VARIABLES))
    with threadpool_limits(1):
        torch.set_num_threads(1), cv2.setNumThreads(1)
        pools = {pool["filepath"] for pool in threadpool_info()}
        extract_in_pieces()
        assert torch.get_num_threads() == cv2.getNumThreads() == 1
        assert {p["num_threads"] for p in threadpool_info() if p["filepath"] in pools} == {1}
        assert list(map(os.environ.get, VARIABLES)) == variables


def test_a_loaders_worker_keeps_to_its_one_thread(extract_in_pieces, monkeypatch):
    monkeypatch.setattr(executor, "limit_threads", (asked := []).append)

    def in_the_worker(_):
        return len(extract_in_pieces()["i3d_rgb"]["pooled"]), asked

    loader = DataLoader(
        [0], num_workers=1, collate_fn=in_the_worker, multiprocessing_context="fork"
    )
    [(windows, limits)] = loader
    assert windows > 0 and not limits


def test_a_callers_float64_stays_the_default_for_its_other_threads():
    with default_dtype(torch.float64), apart_from_host(Settings()):
        assert torch.zeros(1).dtype == torch.float64
    plugged = Settings.model_validate({"plugins": {"backbones": ["theirs"]}})
    with default_dtype(torch.float64), apart_from_host(plugged):
        assert torch.zeros(1).dtype == torch.float32
