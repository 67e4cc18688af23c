"""A timeline is predicted from one decoding of a sound file, and any other is scanned first."""

from dataclasses import replace

import numpy as np
import pytest

from hotpool.api.prediction import Predictor
from hotpool.settings import loading
from hotpool.steps import decode
from tests.recordings import SMALL_PIECES, write_recording
from tests.video.writing import blank_packet

H264 = {"codec": "libx264", "options": {"g": "20"}}


@pytest.fixture
def predictor(make_run, seeded, tmp_path):
    write_recording(tmp_path / "known.mp4", 48, **H264)
    (tmp_path / "bouts.csv").write_text("video,label,start,end,split\nknown.mp4,a,0.5,1.2,train")
    settings = SMALL_PIECES | {"task": "timeline", "timeline.spans": []}
    run, said = make_run(tmp_path / "bouts.csv", tmp_path / "run", settings), []
    return Predictor(run.folder, warn=said.append), said


def test_only_a_damaged_file_is_scanned_and_both_get_a_scanned_files_answer(
    predictor, tmp_path, monkeypatch
):
    (predictor, said), scanned, probe = predictor, [], decode.probe
    monkeypatch.setattr(decode, "probe", lambda *given: scanned.append(given) or probe(*given))
    path = write_recording(tmp_path / "new.mp4", 110, **H264)
    for is_damaged in False, True:
        video = predictor.find(str(blank_packet(path, 90) if is_damaged else path))
        scanned.clear()
        said.clear()
        found = predictor.recording(video, "new", "new")
        assert len(scanned) == is_damaged == any("damaged" in warning for warning in said)
        assert len(found.frame_edges) - 1 == 110 - is_damaged
        expected = predictor.whole(video).output.bouts
        assert len(found.bouts) == len(expected) > 0
        for bout, other in zip(found.bouts, expected, strict=True):
            np.testing.assert_allclose(bout.probability, other.probability, atol=1e-3)


def test_windows_that_skip_frames_are_not_trusted_to_check_them(predictor, tmp_path):
    predictor, _ = predictor
    video = predictor.find(str(tmp_path / "known.mp4"))
    assert predictor._reads_every_frame(video)
    sparse = loading.changed(predictor.model.settings, {"windows.rates": [20]}, "the test")
    predictor.model = replace(predictor.model, settings=sparse)
    assert not predictor._reads_every_frame(video)
