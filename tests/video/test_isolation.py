import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import psutil
import pytest

from hotpool.errors import VideoError
from hotpool.video.clip import Clip
from hotpool.video.isolation import isolated, stop_workers
from hotpool.video.probe import probe
from hotpool.video.slots import SLOT_COUNT
from hotpool.video.worker import READ_AHEAD_BYTES
from tests.video.writing import frame_number, numbered_frames, write_video

# Large enough that a frame fills a slot, and the clip does not fit in the read-ahead.
LARGE = (960, 720)


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    path = write_video(tmp_path_factory.mktemp("video") / "a.avi", numbered_frames(100))
    return replace(Clip.cut(path, probe(path)), decoder="pyav")


def workers():
    children = psutil.Process().children()
    living = [child for child in children if child.status() != psutil.STATUS_ZOMBIE]
    return [child for child in living if "hotpool.video.worker" in " ".join(child.cmdline())]


@pytest.fixture
def worker(clip):
    """The process that will serve the next stream."""
    stop_workers()
    others = workers()
    list(clip.frames())
    [process] = set(workers()) - set(others)
    return process


def numbers(frames):
    return [frame_number(frame) for frame in frames]


def wait_until(condition):
    for _ in range(600):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("it never happened")


@pytest.mark.parametrize(
    ("blow", "timeout", "cause"),
    [(signal.SIGSTOP, 1, "hung: no frame in 1 s"), (signal.SIGSEGV, 60, "crashed: Segmentation")],
)
def test_a_hang_or_crash_costs_one_video(clip, worker, blow, timeout, cause):
    frames = replace(clip, timeout_seconds=timeout).frames(LARGE)
    next(frames)
    worker.send_signal(blow)
    with pytest.raises(VideoError, match=cause) as caught:
        list(frames)
    assert caught.value.transient
    assert not worker.is_running()
    assert numbers(clip.frames()) == [*range(100)]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_stop_that_reaches_the_decoder_first_is_not_blamed_on_the_video(clip, worker, stop):
    frames = clip.frames(LARGE)
    next(frames)
    worker.send_signal(stop)
    assert len(list(frames)) == 99


def test_a_worker_that_died_while_idle_costs_nothing(clip, worker):
    worker.kill()
    os.waitid(os.P_PID, worker.pid, os.WEXITED | os.WNOWAIT)
    assert numbers(clip.frames()) == [*range(100)]


def test_one_worker_serves_video_after_video_even_if_they_fail_or_are_dropped(clip, worker):
    before = workers()
    assert frame_number(next(clip.frames(LARGE))) == 0
    with pytest.raises(VideoError, match="missing"):
        probe(clip.path.with_name("gone.avi"))
    assert numbers(clip.frames()) == [*range(100)]
    assert workers() == before


def test_streams_may_be_open_together_and_in_threads(clip):
    pairs = zip(clip.frames(), clip.frames(grey=True), strict=True)
    assert [numbers(pair) for pair in pairs] == [[n, n] for n in range(100)]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(numbers, [clip.frames() for _ in range(4)])) == [[*range(100)]] * 4


def test_decoding_runs_ahead_of_the_reader_within_a_bound(clip, worker):
    before = worker.memory_info().rss
    frames = clip.frames(LARGE)
    next(frames)
    wait_until(lambda: worker.memory_info().rss > before + READ_AHEAD_BYTES / 2)
    wait_until(lambda: worker.cpu_percent(0.2) == 0)
    assert worker.memory_info().rss < before + 4 * READ_AHEAD_BYTES
    frames.close()


@pytest.mark.parametrize("size", [LARGE, (1280, 960)], ids=["in slots", "too large for one"])
def test_blocks_keep_their_frames_however_many_are_held(clip, size):
    held = list(clip.take(np.arange(SLOT_COUNT + 5)).blocks(size))
    assert numbers(frame for [frame] in held) == [*range(SLOT_COUNT + 5)]


def test_a_last_block_that_finds_no_slot_has_only_its_own_frames(clip):
    # Two frames of this size fill a slot.
    count = 2 * SLOT_COUNT + 3
    held = list(clip.take(np.arange(count)).blocks((640, 480)))
    assert numbers(np.concatenate(held)) == [*range(count)]


def slow_frames(count):
    for number in range(count):
        time.sleep(0.1)
        yield np.full((2, 2), number, np.uint8)


def test_a_block_that_is_slow_to_fill_is_not_taken_for_a_hang():
    # The first call imports this module, which may take longer than the timeout.
    task = f"{__name__}:slow_frames"
    list(isolated(task, 0, timeout_seconds=60))
    [block] = isolated(task, 15, timeout_seconds=1)
    assert block[:, 0, 0].tolist() == [*range(15)]


def test_a_bug_in_a_task_is_not_blamed_on_the_video():
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        list(isolated("operator:truediv", 1, 0, timeout_seconds=60))


def test_a_hung_worker_dies_with_its_parent(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    code = (
        "import sys; from hotpool.video.isolation import isolated;"
        "list(isolated('builtins:open', sys.argv[1], timeout_seconds=60))"
    )
    # Opening the pipe waits for the worker, which then waits for a line that never comes.
    with subprocess.Popen([sys.executable, "-c", code, pipe]) as parent, pipe.open("w"):
        [orphan] = psutil.Process(parent.pid).children()
        parent.kill()
        wait_until(lambda: not orphan.is_running() or orphan.status() == psutil.STATUS_ZOMBIE)


def test_the_callers_sockets_and_search_path_do_not_stop_a_decoder(tmp_path, monkeypatch):
    for name in "signal.py", "select.py":
        (tmp_path / name).write_text("def filtered(): ...")
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path, tmp_path])
    stop_workers()
    socket.setdefaulttimeout(30)
    try:
        assert len(list(isolated(f"{__name__}:slow_frames", 1, timeout_seconds=20))) == 1
    finally:
        socket.setdefaulttimeout(None)


def test_a_decoder_that_cannot_start_is_not_blamed_on_the_video(tmp_path, monkeypatch):
    (tmp_path / "numpy.py").write_text("raise ImportError")
    monkeypatch.syspath_prepend(tmp_path)
    stop_workers()
    with pytest.raises(VideoError, match="exit 1, as it started, before any video"):
        next(isolated(f"{__name__}:slow_frames", 1, timeout_seconds=20))
