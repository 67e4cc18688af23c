import numpy as np
import pytest

from hotpool.datasets.catalog import Video
from hotpool.settings import Settings
from hotpool.steps.base import Machine
from hotpool.steps.decode import Decode
from hotpool.steps.flow import BLOCK_FRAMES, Flow, steps, stored_fields
from hotpool.store.result import Result
from hotpool.video.clip import Clip
from hotpool.video.flow.dis import dis_fields
from hotpool.video.flow.quantize import quantize
from hotpool.video.probe import probe
from tests.video.flow.scenes import panning
from tests.video.writing import write_video


def flow_pieces(tmp_path, shifts, method="tvl1", device="cpu"):
    """The step's output for a 128x96 video, which it sees at half that size."""
    frames = [np.dstack([frame] * 3) for frame in panning(shifts, (128, 96))]
    video = Video("pan", str(write_video(tmp_path / "pan.avi", frames)))
    settings = Settings(video={"short_side": 48, "crop": 48}, flow={"method": method})
    record = Result.gather(Decode(settings).load({}, Machine())(video, {}))
    return list(Flow(settings).load({}, Machine(device, threads=2))(video, {"decode": record}))


@pytest.mark.parametrize("method", ["tvl1", "dis"])
def test_flow_is_measured_after_the_resize_and_the_last_field_repeats(tmp_path, method):
    flow = Result.gather(flow_pieces(tmp_path, [(4, 0), (0, -4)], method))["flow"]
    assert (flow.shape, flow.dtype) == ((3, 48, 64, 2), np.int8)
    pixels = np.median(flow, axis=(1, 2)) / 127 * 20
    np.testing.assert_allclose(pixels, [(2, 0), (0, -2), (0, -2)], atol=0.25)
    np.testing.assert_array_equal(flow[2], flow[1])


@pytest.mark.slow
def test_a_gpu_gives_the_fields_of_the_cpu(tmp_path, request):
    shifts = [(4, 0), (0, -4), (1, 1)]
    on_cpu = Result.gather(flow_pieces(tmp_path, shifts))["flow"]
    card = request.getfixturevalue("pretend_cuda")
    on_gpu = Result.gather(flow_pieces(tmp_path, shifts, device="cuda"))["flow"]
    assert card.operations["grid_sampler_2d"]
    assert (on_gpu.shape, on_gpu.dtype) == (on_cpu.shape, np.int8)
    # A level is 0.16 px.
    assert np.abs(on_gpu.astype(int) - on_cpu).mean() < 0.1


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_single_frame_has_one_field_of_zeros(tmp_path, pretend_cuda, device):
    flow = Result.gather(flow_pieces(tmp_path, [], device=device))["flow"]
    np.testing.assert_array_equal(flow, np.zeros((1, 48, 64, 2)))


def test_a_gpu_reads_several_videos_even_with_one_core():
    step = Flow(Settings())
    assert step.videos_at_once(Machine("cpu", 8)) == 1
    assert 1 < step.videos_at_once(Machine("cuda", 1)) < step.videos_at_once(Machine("cuda", 8))


def test_a_long_video_is_written_in_pieces_and_read_back_whole(tmp_path):
    pieces = flow_pieces(tmp_path, [(1, 0)] * (BLOCK_FRAMES + 2))
    assert [len(piece["flow"]) for piece in pieces] == [BLOCK_FRAMES, 2, 1]
    result = Result.gather(pieces)
    np.testing.assert_array_equal(list(stored_fields(result)), result["flow"])


@pytest.mark.parametrize(
    ("change", "matters"),
    [
        ({"flow": {"method": "dis"}}, True),
        ({"video": {"fps": 10}}, True),
        ({"video": {"short_side": 240}}, True),
        ({"video": {"crop": 112, "flip": True}}, False),
        ({"flow": {"keep": False}}, False),
    ],
)
def test_only_settings_that_change_the_flow_change_its_key(change, matters):
    assert (Flow(Settings(**change)).identity() != Flow(Settings()).identity()) == matters


def test_the_step_exists_for_videos_and_not_for_imported_features():
    assert [step.name for step in steps(Settings(source="videos"))] == ["flow"]
    assert steps(Settings(source="features")) == []


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_the_method_dis_gives_the_fields_of_dis_on_any_device(tmp_path, device):
    flow = Result.gather(flow_pieces(tmp_path, [(4, 0)], "dis", device))["flow"]
    clip = Clip.cut(tmp_path / "pan.avi", probe(tmp_path / "pan.avi"))
    [expected] = dis_fields(clip.frames((64, 48), grey=True))
    np.testing.assert_array_equal(flow[0], quantize(expected))
