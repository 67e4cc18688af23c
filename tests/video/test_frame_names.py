from datetime import datetime, timedelta

import numpy as np
import pytest

from hotpool.errors import VideoError
from hotpool.video.frame_names import list_frames
from tests.video.reading import Reading
from tests.video.writing import write_named

# It crosses a second, a minute, an hour, a day and a year, and lacks five frames.
SECONDS = np.r_[0:30, 35:60] / 25
START = datetime(2023, 12, 31, 23, 59, 58, 600_000)


def listed(folder, stems):
    for stem in stems:
        (folder / f"{stem}.jpg").touch()
    return list_frames(folder)


def dated(form, cut=0):
    return lambda t: (name := f"{START + timedelta(seconds=t):{form}}")[: len(name) - cut]


@pytest.mark.parametrize(
    "name",
    [
        lambda t: f"{1700000000.2 + t:.3f}",
        lambda t: f"cam2_{round(1700000000.2 + t, 3)}",
        lambda t: f"{1700000000200 + round(t * 1000)}",
        lambda t: f"{1700000000200 + round(t * 1000)}000000",
        lambda t: f"{1700000000.2 + t:.3f}000000".replace(".", "_"),
        lambda t: f"frame{round(t * 25)}_{1700000000.2 + t:.3f}",
        lambda t: f"{round(9 + t, 2)}",
        lambda t: f"t_{round(t * 1000)}ms",
        dated("%Y-%m-%d_%H-%M-%S.%f"),
        dated("%Y-%m-%dT%H:%M:%S.%f", 3),
        dated("IMG_%Y%m%d_%H%M%S_%f", 3),
        dated("%Y%m%d%H%M%S%f", 3),
        dated("%H-%M-%S.%f", 3),
    ],
    ids=lambda name: name(0.04),
)
def test_names_that_are_times_give_the_order_and_the_seconds(tmp_path, name):
    stems = [name(float(t)) for t in SECONDS]
    frames = listed(tmp_path, stems)
    assert (frames.timed, [file.stem for file in frames.files]) == (True, stems)
    np.testing.assert_allclose(frames.marks, SECONDS, atol=1e-6)


@pytest.mark.parametrize(
    "form",
    [
        "take2.{:04}",
        "cam1.{}",
        "20240301_{:06}",
        "20240301_120000_{:03}",
        "2024-03-01T12-00-00.{:04}",
        "1700000000_{:05}",
        "1700000000{:03}",
        "exposure_40ms_{}",
        "01_02_{:02}",
        "img_{}_c0",
        "x_{}",
        "take2.{:03}0",
        "20240301_120000_{:02}0",
        "25_{:02}_00.5",
        "12_{:02}_60.5",
        "9900000000{:02}0",
    ],
)
def test_a_frame_number_beside_other_numbers_is_no_time(tmp_path, form):
    stems = [form.format(number) for number in range(1, 31)]
    frames = listed(tmp_path, stems)
    assert (frames.timed, [file.stem for file in frames.files]) == (False, stems)


@pytest.mark.parametrize(
    "stems",
    [
        [f"cam{c}_{1700000000 + n / 25 + c / 100:.3f}" for c in (1, 2) for n in range(30)],
        [f"cam{c}.{n:04}" for c in (1, 2) for n in range(30)],
        [f"cam{c}.{n:04}" for c in (1, 2, 3) for n in range(30)],
        [f"20240301_1{h}0000_{n:03}" for h in (1, 2) for n in range(30)],
        [f"flow_{axis}_{n}" for axis in "xy" for n in range(3)],
        [f"20240301_1{h}0000_{n:04}" for h in (1, 2) for n in range(0, 30, 5)],
        ["left1_0.04", "right2_0.08"],
        [f"frame{n}_0.{score}" for n, score in enumerate([93, 41, 77, 58])],
        [f"frame{n}_{exposure}us" for n, exposure in enumerate([9000, 4100, 7700])],
    ],
    ids=lambda stems: stems[-1],
)
def test_two_series_are_not_shuffled_into_one(tmp_path, stems):
    with pytest.raises(VideoError, match="mixes series"):
        listed(tmp_path, stems)


@pytest.mark.parametrize("flow", ["flow_{}_{:05}", "{}_{:05}", "clip7-{}_{:05}"])
def test_flow_beside_the_frames_is_left_out(tmp_path, flow):
    stems = [f"img_{n:05}" for n in range(1, 4)]
    frames = listed(tmp_path, stems + [flow.format(axis, n) for axis in "xy" for n in (1, 2)])
    assert [file.stem for file in frames.files] == stems


@pytest.mark.parametrize(
    ("numbers", "is_late"),
    [
        ((0, 1, 2), False),
        ((1, 2, 3), False),
        ((5, 10, 15), False),
        ((2, 3, 4), True),
        ((15, 20, 25), True),
    ],
)
def test_a_folder_that_may_lack_its_first_frames_says_so(tmp_path, numbers, is_late):
    reading = Reading(write_named(tmp_path, [f"img_{n:05}.png" for n in numbers]), fps=25)
    assert reading.numbers() == [0, 1, 2]
    assert reading.warns(f"its first image is number {numbers[0]};") == is_late


@pytest.mark.parametrize("last", [4, 20240301])
def test_numbers_that_jump_too_far_for_one_recording_are_warned_of(tmp_path, last):
    reading = Reading(write_named(tmp_path, [f"{n}.png" for n in (1, 2, 3, last)]), fps=25)
    assert reading.numbers() == [0, 1, 2, 3]
    assert reading.warns(f"too far for one recording at {last}.png") == (last > 4)


@pytest.mark.parametrize("form", ["{}.{}", "17000000{:02}.{}", "2024-03-01_12-00-{:02}.{}"])
@pytest.mark.parametrize(("fps", "start"), [(30, 5000), (25, 5007), (10, 5007)])
def test_a_fraction_without_its_leading_zeros_keeps_its_place(tmp_path, form, fps, start):
    milliseconds = np.arange(70) * 1000 // fps
    stems = [form.format(*divmod(start + time, 1000)) for time in milliseconds]
    frames = listed(tmp_path, stems)
    assert [file.stem for file in frames.files] == stems
    np.testing.assert_allclose(frames.marks, milliseconds / 1000)


@pytest.mark.parametrize(
    "form",
    ["20240301_1200{s:02}_frame{n:06}", "f{n}_2024-03-01T12-00-{s:02}", "{n:06}_17092944{s:02}"],
)
def test_a_number_beside_whole_seconds_gives_the_order_if_they_agree(tmp_path, form):
    stems = [form.format(n=n + 1, s=n // 10) for n in range(30)]
    frames = listed(tmp_path, stems)
    assert (frames.timed, [file.stem for file in frames.files]) == (False, stems)
    with pytest.raises(VideoError, match="mixes series"):
        listed(tmp_path, [form.format(n=31, s=0)])


def test_decimals_without_their_last_zeros_stay_decimals(tmp_path):
    seconds = np.arange(20) / 8
    np.testing.assert_allclose(listed(tmp_path, [f"{3 + t}" for t in seconds]).marks, seconds)


@pytest.mark.parametrize(
    ("form", "first"), [("frame{n}_{t:.2f}", 0), ("{n}_17000000{t:05.2f}", 995)], ids=str
)
def test_a_frame_number_may_stand_beside_seconds_and_wrap_beside_a_clock(tmp_path, form, first):
    stems = [form.format(n=(first + n) % 1000, t=n / 25) for n in range(30)]
    frames = listed(tmp_path, stems)
    assert (frames.timed, [file.stem for file in frames.files]) == (True, stems)


@pytest.mark.parametrize(
    ("step", "warns"), [(5, True), (10, True), (20, False), (9000, False), (15000, True)]
)
def test_names_that_give_an_unlikely_rate_warn(tmp_path, step, warns):
    names = [f"cam{n * step / 10000:.4f}.png" for n in range(4)]
    assert Reading(write_named(tmp_path, names)).warns("names are read as times") == warns


@pytest.mark.parametrize(
    ("stems", "seconds"),
    [
        (["12-00-58", "12-00-59", "12-01-00"], [0, 1, 2]),
        (["12-00-05.040", "12-00-05.080", "12-00-05.120"], [0, 0.04, 0.08]),
        (["08-00-00", "19-00-00"], [0, 39600]),
        (["20240301_000000.000000", "20240301_000000.040000"], [0, 0.04]),
        (["20240301_120000", "20240301_120000.04", "20240301_120000.08"], [0, 0.04, 0.08]),
        (["0.04", "0.08", "0.12"], [0, 0.04, 0.08]),
        (["4.98", "4.99", "5.00", "5.01"], [0, 0.01, 0.02, 0.03]),
        (["1700000000", "1700000001", "1700000002"], [0, 1, 2]),
    ],
)
def test_a_few_names_give_their_seconds(tmp_path, stems, seconds):
    frames = listed(tmp_path, stems)
    assert (frames.timed, [file.stem for file in frames.files]) == (True, stems)
    np.testing.assert_allclose(frames.marks, seconds)


@pytest.mark.parametrize(
    ("unit", "seconds"), [("min", 60), ("_Minutes", 60), ("h", 3600), ("_high", 1), ("h264", 1)]
)
def test_minutes_and_hours_are_not_taken_for_seconds(tmp_path, unit, seconds):
    frames = listed(tmp_path, [f"t_{n / 2}{unit}" for n in range(5)])
    np.testing.assert_allclose(frames.marks, np.arange(5) / 2 * seconds)


def test_many_frames_whose_names_make_a_moment_of_them_warn(tmp_path):
    names = [f"cam0.{30 * n:04}.png" for n in range(30)]
    assert Reading(write_named(tmp_path, names)).warns("read as times, 0.003 s apart")
