"""A path from another computer may lead, on this one, into a folder that is closed to the user."""

import errno
import os

import pytest

from hotpool.annotations.elan import links_another_video
from tests.annotations.test_elan import aligned, eaf, tier
from tests.test_disk import failing

CLOSED = "/home/ann/day1.mp4"


@pytest.fixture(autouse=True)
def closed(lab, monkeypatch):
    lab.video("day1.mp4")
    monkeypatch.setattr(os, "stat", failing(os.stat, CLOSED, errno.EACCES))


def test_elans_video_is_found_by_its_name(lab):
    media = f'<MEDIA_DESCRIPTOR MEDIA_URL="file://{CLOSED}" MIME_TYPE="video/mp4"/>'
    path = eaf(lab, [0, 1000], tier("sniff", aligned(1, 0, 1)), media=media)
    assert lab.read("elan", path) == [("day1.mp4", "sniff", 0, 1)]


def test_a_tables_video_is_found_and_a_missing_one_is_named(lab, monkeypatch):
    monkeypatch.setattr(os, "stat", failing(os.stat, "/home/ann/day2.mp4", errno.EACCES))
    path = lab.file("log.csv", f"video,label\n/home/ann/day2.mp4,walk\n{CLOSED},sniff\n")
    assert ("day1.mp4", "sniff") in lab.read("table", path, columns=("video", "label"))
    assert "1 listed video(s) not found, such as home/ann/day2.mp4" in lab.said


@pytest.mark.parametrize(("relative", "is_another"), [("videos/day1.mp4", False), ("gone", True)])
def test_a_predicted_file_is_kept_if_its_video_is_out_of_reach(lab, relative, is_another):
    media = f'<MEDIA_DESCRIPTOR MEDIA_URL="file://{CLOSED}" RELATIVE_MEDIA_URL="{relative}"/>'
    path = eaf(lab, [0, 1000], tier("sniff", aligned(1, 0, 1)), media=media)
    assert links_another_video(lab.folder / path, lab.folder / "videos/day1.mp4") == is_another
