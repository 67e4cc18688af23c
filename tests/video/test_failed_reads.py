"""A read that fails once, as on a network disk, is never taken for what the file holds."""

import errno
import io
from itertools import count

import cv2
import numpy as np
import pytest
import tifffile

from hotpool import watched_file
from hotpool.tiff import is_stack
from hotpool.video import stacks
from hotpool.video.decoders import read_frames
from hotpool.video.probe import probe
from tests.video.writing import write_video

NOISE = np.random.default_rng(0).integers(0, 256, (40, 48, 64, 3), np.uint8)


def outcomes(monkeypatch, work):
    """What `work` gives or raises if its first read fails, if its second does, and so on."""
    plain = watched_file._Watched
    for failing in count():
        calls = count()

        class Flaky(io.FileIO):
            def readinto(self, buffer, calls=calls, failing=failing):
                if next(calls) == failing:
                    raise OSError(errno.EIO, "Input/output error")
                return super().readinto(buffer)

        monkeypatch.setattr(watched_file, "_Watched", type("Both", (plain, Flaky), {}))
        try:
            outcome = work()
        except OSError as error:
            outcome = error
        if next(calls) <= failing:
            assert failing
            return
        yield outcome


@pytest.mark.parametrize(("name", "codec"), [("a.flv", "flv"), ("a.wmv", "wmv2")])
def test_frames_after_a_failed_read_are_not_given(tmp_path, monkeypatch, name, codec):
    path = write_video(tmp_path / name, NOISE, 25, codec, options={"qmax": "2"})
    record = probe(path)

    def first_half():
        # It stops before the file's end, where FFmpeg would tell of the failure.
        return list(read_frames(path, record, np.arange(20), (64, 48), False, "pyav"))

    assert {type(outcome) for outcome in outcomes(monkeypatch, first_half)} == {OSError}


@pytest.mark.parametrize("work", [is_stack, lambda path: list(stacks.scan(path))])
def test_a_stack_is_not_shortened_refused_or_skipped(tmp_path, monkeypatch, work):
    tifffile.imwrite(path := tmp_path / "a.tif", NOISE[:6], compression="zlib", metadata=None)
    assert {type(outcome) for outcome in outcomes(monkeypatch, lambda: work(path))} == {OSError}


def test_a_page_is_tried_twice_before_it_counts_as_damaged(tmp_path, monkeypatch):
    tifffile.imwrite(path := tmp_path / "a.tif", NOISE[:6], compression="zlib", metadata=None)
    calls, read = count(), cv2.imreadmulti
    monkeypatch.setattr(
        cv2, "imreadmulti", lambda *a, **more: read(*a, **more) if next(calls) else (False, ())
    )
    assert len([*stacks.scan(path)][-1]) == 6
