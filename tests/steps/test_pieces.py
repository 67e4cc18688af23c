import numpy as np
import pytest

from hotpool.backbones.windowed import WindowBackbone
from hotpool.datasets.catalog import Video
from hotpool.settings import Settings
from hotpool.steps.base import Machine, Workload
from hotpool.steps.decode import Decode
from hotpool.steps.flow import Flow
from hotpool.steps.i3d import I3D, _frames_seen
from hotpool.steps.pieces import starts_in
from hotpool.steps.plugin_backbone import PluginBackboneStep
from hotpool.steps.views import windows_of
from hotpool.store.result import Result
from hotpool.video.windows import plan_windows
from tests.recordings import assert_same_arrays, write_recording

BASE = {
    "video": {"short_side": 32, "crop": 32},
    "windows": {"lengths": [8], "rates": [1], "stride": 8},
    "flow": {"method": "dis"},
    "i3d": {"precision": "float32", "mode": "shared"},
    "jobs": {"piece_seconds": 3},
}
slow = pytest.mark.slow


def settings(**changes):
    sections = {name: BASE.get(name, {}) | changes.get(name, {}) for name in BASE | changes}
    return Settings(source="videos", **sections)


def inputs_of(step, video):
    earlier = {"decode": Decode(step.settings), "flow": Flow(step.settings)}
    return {
        name: Result.gather(
            earlier[name].load({}, Machine())(video, inputs_of(earlier[name], video))
        )
        for name in step.inputs()
    }


def assert_pieces_give_the_uncut_result(step, video, device="cpu"):
    inputs, compute = inputs_of(step, video), step.load({}, Machine(device))
    pieces = [Result.gather(compute(video, inputs, piece)) for piece in step.pieces(video, inputs)]
    assert len(pieces) > 1
    whole = Result.gather(step.join(pieces.__getitem__, len(pieces)))
    assert_same_arrays(whole, Result.gather(compute(video, inputs)))


@pytest.mark.parametrize(
    ("stream", "frames", "changes"),
    [
        pytest.param("rgb", 259, {}, marks=slow),
        ("rgb", 147, {"i3d": {"peaks": True, "time_steps": True}}),
        pytest.param(
            "rgb",
            611,
            {
                "windows": {"lengths": [12, 16], "rates": [2, 3], "stride": 12},
                "i3d": {"time_steps": True},
                "jobs": {"piece_seconds": 10},
            },
            marks=slow,
        ),
        pytest.param(
            "rgb",
            190,
            {"i3d": {"mode": "exact", "time_steps": True}, "video": {"flip": True}},
            marks=slow,
        ),
        pytest.param("flow", 190, {"flow": {"keep": True}}, marks=slow),
        pytest.param("flow", 190, {"flow": {"keep": False}}, marks=slow),
    ],
)
def test_i3d_in_pieces_gives_an_uncut_videos_arrays(seeded, tmp_path, stream, frames, changes):
    video = Video("long", str(write_recording(tmp_path / "long.mp4", frames, fps=30)))
    assert_pieces_give_the_uncut_result(I3D(settings(**changes), stream), video)


@pytest.mark.parametrize("frames", [None, 4])
def test_a_model_of_images_or_of_videos_gives_an_uncut_videos_arrays(tmp_path, frames):
    class Colours(WindowBackbone):
        def forward(self, pixels):
            colours = pixels.float().mean((-3, -2)).flatten(1)
            return {"pooled": colours, "context": colours[:, :, None].repeat(1, 1, 2)}

    class Coloured(PluginBackboneStep):
        def load(self, fits, machine):
            return self.computing(Colours("colours", frames, "cpu"))

    windows = {"lengths": [6, 12], "rates": [1, 2], "stride": 5}
    step = Coloured(settings(windows=windows, jobs={"piece_seconds": 2}), "colours")
    video = Video("long", str(write_recording(tmp_path / "long.mp4", 251, fps=30)))
    assert_pieces_give_the_uncut_result(step, video)


@pytest.mark.parametrize("method", ["dis", pytest.param("tvl1", marks=slow)])
def test_flow_in_pieces_is_an_uncut_videos(tmp_path, method):
    video = Video("long", str(write_recording(tmp_path / "long.mp4", 70, fps=30)))
    step = Flow(settings(flow={"method": method}, jobs={"piece_seconds": 1}))
    assert_pieces_give_the_uncut_result(step, video)


@pytest.mark.parametrize(
    ("name", "options", "count"),
    [
        ("keyframes.mp4", {}, 8),
        ("one_keyframe.mp4", {"options": {"g": "1000", "sc_threshold": "1000000000"}}, 2),
        ("raw.h264", {"codec": "libx264", "options": {"g": "10"}}, 2),
    ],
)
def test_a_file_that_is_decoded_from_its_start_for_each_piece_has_few(
    tmp_path, name, options, count
):
    video = Video("long", str(write_recording(tmp_path / name, 200, **options)))
    step = Flow(settings(jobs={"piece_seconds": 1}))
    assert len(step.pieces(video, inputs_of(step, video))) == count


@slow
def test_a_gpu_cuts_a_segment_likewise(seeded, tmp_path, pretend_cuda):
    video = Video("long", str(write_recording(tmp_path / "long.mp4", 200)), start_seconds=1.3)
    assert_pieces_give_the_uncut_result(I3D(settings(), "rgb"), video, "cuda")


@pytest.mark.parametrize(
    "windows",
    [{"lengths": [48, 96], "rates": [1, 3], "stride": None}, {"stride": 300}, {"rates": [1, 40]}],
)
def test_no_piece_is_too_short_for_a_window_of_each_length_and_rate(windows):
    step = I3D(settings(windows=windows, jobs={"piece_seconds": 0.1}), "rgb")
    for frames in (1300, 1999, 5000):
        count = step.piece_count(Workload(frames / 25, frames, 64, 48))
        planned = windows_of(frames, step.settings)
        last = planned[starts_in(planned, range(frames - frames // count, frames))]
        assert count > 1
        assert len(np.unique(last[:, 1:], axis=0)) == len(np.unique(planned[:, 1:], axis=0))


@pytest.mark.parametrize(
    ("changes", "count"),
    [({}, 16), ({"i3d": {"whole_clip": True}}, 1), ({"adapt": {"finetune": True}}, 1)],
)
def test_a_result_with_arrays_of_the_whole_video_is_not_cut(changes, count):
    assert I3D(settings(**changes), "rgb").piece_count(Workload(60, 1500, 64, 48)) == count


@pytest.mark.parametrize(("lengths", "rates"), [([8], [1]), ([9, 96], [2, 3])])
def test_a_piece_reads_all_that_its_windows_depend_on(lengths, rates):
    """A time step reads 44 frames before its first and 54 after it, and flow one more."""
    piece, planned = range(1001, 2001), plan_windows(9000, lengths, rates, stride=5)
    windows = planned[starts_in(planned, piece)]
    seen = _frames_seen(piece, windows, 9000)
    for first, length, rate in windows:
        assert seen.start % (8 * rate) == 0
        assert first - 44 * rate in seen and first + (length - 1 + 54) * rate + 1 in seen


@pytest.mark.parametrize("noted", [(), (0,), (1, 2)])
def test_a_fallback_in_any_piece_is_noted_once_in_the_whole(noted):
    pieces = [
        Result(
            {"windows": np.array([[8 * n, 8, 1]])}
            | ({"fell_back": np.ones(1, bool)} if n in noted else {})
        )
        for n in range(3)
    ]
    whole = Result.gather(PluginBackboneStep(settings(), "any").join(pieces.__getitem__, 3))
    assert (len(whole["windows"]), len(whole.get("fell_back", ()))) == (3, bool(noted))
