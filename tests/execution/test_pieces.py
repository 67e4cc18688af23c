"""Runs that cut long videos. Most use a stand-in for I3D, whose features are frame numbers."""

import os
import signal
import tempfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import h5py
import numpy as np
import pytest

import hotpool as library
from hotpool.datasets.catalog import Video
from hotpool.errors import VideoError
from hotpool.execution.chain import Chain
from hotpool.runs.resolving import resolve_settings
from hotpool.runs.run import Run
from hotpool.scheduling.estimate import Estimator
from hotpool.scheduling.plan import Plan
from hotpool.settings import loading
from hotpool.steps.decode import open_clip
from hotpool.steps.graph import all_steps, with_inputs
from hotpool.steps.i3d import I3D
from hotpool.steps.pieces import starts_in
from hotpool.steps.views import windows_of
from tests.processes import starting
from tests.recordings import SMALL_PIECES, assert_same_arrays, flags, saved_pieces, write_recording
from tests.running import COMMAND, hotpool, hotpool_process

PIECES = [range(start, start + 50) for start in range(0, 200, 50)]


class Killed(Exception):
    pass


@pytest.fixture
def stand_in(seeded, monkeypatch):
    """Its `computed` lists the pieces. `events` are called, by first frame, as one begins."""

    def load(step, fits, machine):
        def compute(video, inputs, piece=None):
            if piece and piece.start in load.events:
                load.events.pop(piece.start)()
            load.computed.append(piece)
            frames = len(open_clip(video, inputs, step.settings))
            windows = windows_of(frames, step.settings)
            windows = windows[starts_in(windows, piece or range(frames))]
            return {"windows": windows, "pooled": windows[:, :1].astype(np.float32)}

        return compute

    load.computed, load.events = [], {}
    monkeypatch.setattr(I3D, "load", load)
    return load


@pytest.fixture
def run(tmp_path):
    """Extracts a video of four pieces and one that is too short to cut, into tmp_path/run."""
    write_recording(tmp_path / "videos/long.mp4", 200)
    write_recording(tmp_path / "videos/short.mp4", 30)
    command = ["run", tmp_path / "videos", "--out", tmp_path / "run", "--until", "i3d"]
    # A job for each piece.
    command += ["--cores", 1, *flags(**{"jobs.minutes": 1e-5})]
    return lambda *more, **options: hotpool(*command, *more, **options)


def assert_complete(folder):
    with h5py.File(folder / "features/i3d_rgb.h5") as file:
        assert list(file["_ids"].asstr()) == ["long.mp4", "short.mp4"]
        assert file["long.mp4/pooled"][:, 0].tolist() == list(range(0, 200, 8))
    assert not list(folder.glob("cache/i3d/*/pieces/*"))


def test_pieces_are_jobs_that_wait_for_no_other_and_a_last_job_joins_them(run, stand_in, tmp_path):
    run()
    assert stand_in.computed == [*PIECES, None]
    assert_complete(tmp_path / "run")
    reads = Plan.load(next(tmp_path.glob("run/work/plan-*"))).stage("i3d").reads
    assert [[name for name in read if name.startswith("i3d")] for read in reads] == [
        *[[]] * 5,
        [f"i3d/{shard}.done" for shard in range(4)],
    ]


def test_a_killed_run_resumes_at_the_first_missing_piece_even_after_clean(run, stand_in, tmp_path):
    stand_in.events[100] = Mock(side_effect=Killed)
    with pytest.raises(Killed):
        run()
    hotpool("clean", tmp_path / "run")
    assert len(saved_pieces(tmp_path / "run")) == 2
    run()
    assert stand_in.computed == [*PIECES, None]
    assert Plan.load(next(tmp_path.glob("run/work/plan-*"))).stage("i3d").shards == 2 + 1 + 1
    assert_complete(tmp_path / "run")


def test_a_damaged_piece_is_computed_again(run, stand_in, tmp_path):
    stand_in.events[100] = Mock(side_effect=Killed)
    with pytest.raises(Killed):
        run()
    os.truncate(saved_pieces(tmp_path / "run")[0], 100)
    run()
    assert stand_in.computed.count(PIECES[0]) == 2
    assert_complete(tmp_path / "run")


def test_pieces_of_another_length_are_not_mixed_in(run, stand_in, tmp_path):
    stand_in.events[100] = Mock(side_effect=Killed)
    with pytest.raises(Killed):
        run()
    run("--set", "jobs.piece_seconds=4")
    assert_complete(tmp_path / "run")
    assert "Everything is cached" in run("--set", "jobs.piece_seconds=1000")


@pytest.mark.parametrize("guess", [1, 3, 9])
def test_a_wrong_guess_of_the_length_computes_each_piece_once(
    run, stand_in, tmp_path, monkeypatch, guess
):
    monkeypatch.setattr(
        Estimator, "piece_count", lambda _, step, v: guess if step.cuts_videos else 1
    )
    run()
    assert stand_in.computed == [*PIECES, None]
    assert_complete(tmp_path / "run")


def test_a_piece_that_fails_is_its_videos_failure(run, stand_in, tmp_path):
    stand_in.events[50] = Mock(side_effect=VideoError("frame 70 is noise"))
    assert "long.mp4: frame 70 is noise" in run(status=3)
    assert list(Run.load(tmp_path / "run").failures()) == ["long.mp4"]
    assert not saved_pieces(tmp_path / "run")


def test_a_piece_that_timed_out_is_tried_again_alone(run, stand_in, tmp_path):
    stand_in.events[50] = Mock(side_effect=VideoError("the decoder hung", transient=True))
    run()
    assert len(stand_in.computed) == 5
    assert_complete(tmp_path / "run")


def test_a_group_can_write_the_pieces_in_a_shared_cache(run, stand_in, tmp_path):
    stand_in.events[100] = Mock(side_effect=Killed)
    with pytest.raises(Killed):
        run("--cache", tmp_path / "shared/cache")
    piece = saved_pieces(tmp_path / "shared")[0]
    assert all(path.stat().st_mode & 0o020 for path in (piece, *piece.parents[:3]))


def test_pieces_that_another_run_joins_meanwhile_are_not_missed(run, stand_in, tmp_path):
    shared = "--cache", tmp_path / "cache"

    def the_other_run():
        other = "run", tmp_path / "videos", "--out", tmp_path / "other", "--until", "i3d"
        hotpool(*other, *shared, *flags())

    stand_in.events[100] = the_other_run
    run(*shared)
    # The other run found two pieces, and this one did not begin its fourth.
    assert stand_in.computed == [*PIECES, None, PIECES[2]]
    assert_complete(tmp_path / "run")
    assert not saved_pieces(tmp_path)


@pytest.fixture
def extract(stand_in, tmp_path, monkeypatch):
    """Of a video of four pieces, with no run and on one core."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    video = write_recording(tmp_path / "long.mp4", 200)

    def extract(**changes):
        # The networks of equal settings stay loaded, and so would another test's stand-in.
        settings = SMALL_PIECES | {"seed": zlib.crc32(bytes(tmp_path))} | changes
        return library.extract(video, settings)["i3d_rgb"]["pooled"][:, 0].tolist()

    return extract


def test_a_video_outside_a_run_is_cut_and_resumes_too(extract, stand_in, tmp_path):
    stand_in.events[100] = Mock(side_effect=KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt):
        extract()
    assert extract() == list(range(0, 200, 8))
    assert stand_in.computed == PIECES
    assert not list(tmp_path.glob("hotpool-pieces-*/*"))


def test_a_decoder_that_crashes_outside_a_run_costs_only_its_own_piece(extract, stand_in):
    stand_in.events[100] = Mock(side_effect=VideoError("the decoder crashed", transient=True))
    with pytest.raises(VideoError, match="crashed"):
        extract()
    assert extract() == list(range(0, 200, 8))
    assert sorted(stand_in.computed, key=PIECES.index) == PIECES


@pytest.mark.parametrize("changed", ["settings", "video", "permissions"])
def test_pieces_that_may_not_be_this_videos_are_not_resumed(extract, stand_in, tmp_path, changed):
    stand_in.events[100] = Mock(side_effect=Killed)
    with pytest.raises(Killed):
        extract()
    if changed == "video":
        write_recording(tmp_path / "long.mp4", 200, title="another")
    elif changed == "permissions":
        next(tmp_path.glob("hotpool-pieces-*")).chmod(0o777)
    extract(**({"video.flip": True} if changed == "settings" else {}))
    assert stand_in.computed == [*PIECES[:2], *PIECES]


def test_a_video_that_is_replaced_while_it_is_read_is_warned_of(extract, stand_in, tmp_path):
    other = write_recording(tmp_path / "other.mp4", 200, title="another")
    os.utime(other, (1, 1))
    stand_in.events[100] = lambda: other.replace(tmp_path / "long.mp4")
    with pytest.warns(UserWarning, match="changed while it was read"):
        extract()


@pytest.mark.usefixtures("extract")
def test_pieces_are_not_resumed_with_other_weights_than_made_them(stand_in, tmp_path, monkeypatch):
    """The weights changed after they were loaded, and so before these pieces were begun."""
    video, typed = tmp_path / "long.mp4", SMALL_PIECES | {"source": "videos"}
    (weights := tmp_path / "weights").touch()
    steps = all_steps(resolve_settings(loading.from_mapping(typed, "test"))[0], fitted=False)
    monkeypatch.setattr(type(steps["i3d_rgb"]), "model_files", lambda *_, **__: [weights])

    def read(chain):
        with chain.of_video(Video("a", str(video))):
            pass

    def new_chain():
        return Chain([steps[name] for name in with_inputs(steps, {"i3d_rgb"})], {}, "cpu")

    read(chain := new_chain())
    os.utime(weights, (1, 1))
    stand_in.events[100] = Mock(side_effect=Killed)
    with pytest.raises(Killed):
        read(chain)
    read(new_chain())
    assert stand_in.computed == [*PIECES, *PIECES[:2], *PIECES]


def test_two_that_extract_one_video_at_once_do_not_remove_each_others_pieces(extract, stand_in):
    with ThreadPoolExecutor(1) as other:
        stand_in.events[100] = lambda: other.submit(extract).result()
        assert extract() == list(range(0, 200, 8))
    assert stand_in.computed == [*PIECES[:2], *PIECES, *PIECES[2:]]


@pytest.mark.slow
def test_real_jobs_that_are_killed_end_with_the_features_of_an_uncut_run(seeded, tmp_path):
    video, out = write_recording(tmp_path / "videos/long.mp4", 500), tmp_path / "run"
    command = ["run", video.parent, "--out", out, "--until", "i3d", "--cores", 2]
    command += flags(**{"jobs.piece_seconds": 5, "jobs.minutes": 1e-5, "jobs.most": 2})
    with starting() as start:
        killed = start(*COMMAND, *command)
        killed.until(lambda: saved_pieces(out))
        killed.signal_group(signal.SIGKILL)
        killed.finish(-signal.SIGKILL)
    assert 0 < len(saved_pieces(out)) < 4
    hotpool_process(*command)
    uncut = library.extract(video, SMALL_PIECES | {"jobs.piece_seconds": 1000})["i3d_rgb"]
    assert_same_arrays(library.open(out).features("long.mp4")["i3d_rgb"], uncut)
