import re

import numpy as np
import pytest

from hotpool.errors import InputError
from hotpool.video import boxes
from hotpool.video.boxes import read_boxes

HEADER = "frame,left,top,right,bottom\n"
CLEAN = HEADER + "0,10,20,30.5,40\n0,1,2,3,4\n2,5,6,7,8\n"


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "people.txt").write_bytes(text.encode(encoding))
        return read_boxes(tmp_path / "people.txt")

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n") + ",,,,\r\n",
        CLEAN.replace(",", ";").replace(".", ","),
        "People in each frame, checked\n\n" + CLEAN.replace(",", "\t"),
        HEADER + "2,5,6,7,8\n1,,,,\n0,10,20,30.5,40\n0,1,2,3,4",
        'id, X_min, Y_min, X_max, Y_max, Frame\n"a,b",10,20,30.5,40,0\nc,1,2,3,4,0\nd,5,6,7,8,2.0',
        "0 10 20 30.5 40 0.9 1 2 3 4 -0.2\n1\n2 5 6 7 8 1\n",
        "1\t10 20 30.5 40 0.9 1 2 3 4 0.8 \r\n2 \r\n\r\n3 5 6 7 8 1",
    ],
)
def test_ways_of_saving_the_same_boxes_read_alike(read, text):
    file = read(text)
    assert file.frames.tolist() == [0, 0, 2]
    assert file.boxes.tolist() == [[10, 20, 30.5, 40], [1, 2, 3, 4], [5, 6, 7, 8]]


@pytest.mark.parametrize("text", [HEADER, "0\n1\n"])
def test_a_file_may_have_nobody_in_it(read, text):
    assert read(text).fractions((64, 48), 2).shape == (0, 4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,10,20,30,40\n", "line 1: expected the header frame,left,top,right,bottom"),
        ("", "line 1: expected the header"),
        ("frame,x,y,width,height\n", "line 1: the header needs one `left` column"),
        (HEADER + "\n0,30,20,10,40\n", "line 3: right must exceed left"),
        (HEADER + "0,10,40,30,20\n", "line 2: right must exceed left, and bottom top"),
        (HEADER + "0,10,,30,40\n", "line 2: '' is not a number"),
        (HEADER + "-1,10,20,30,40\n", "line 2: '-1' is not a frame number"),
        ("0 10 20 30 40 person\n", "line 1: 'person' is not a number"),
        (HEADER + "0,10,20,30\n", "line 2: has 4 cells"),
        (HEADER + "0,10,5,20,30,40\n", "line 2: has 6 cells"),
        (HEADER + "0,10,nan,30,40\n", "line 2: 'nan' is not a number"),
        (HEADER + "0.5,10,20,30,40\n", "line 2: '0.5' is not a frame number"),
        (HEADER + '0,10,20,"1,234",40\n', "line 2: the comma in '1,234'"),
        (HEADER + "0,0.1,0.2,0.3,0.4\n", "line 2: boxes must be in pixels"),
        ("0\n1 10 20 30 40\n", "line 2: expected 5 numbers for each person"),
    ],
)
def test_a_bad_line_is_named_with_its_cause(read, text, message):
    with pytest.raises(InputError, match=re.escape(f"people.txt, {message}")):
        read(text)


def test_other_encodings_missing_files_and_too_many_boxes_are_named(read, tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"line 1: .*UTF-8"):
        read(CLEAN, "utf-16")
    with pytest.raises(InputError, match=r"gone\.csv: No such file"):
        read_boxes(tmp_path / "gone.csv")
    monkeypatch.setattr(boxes, "MAX_BOXES", 2)
    with pytest.raises(InputError, match="line 4: a file may have at most 2 boxes"):
        read(CLEAN)


def test_boxes_are_clipped_to_the_frame(read):
    fractions = read(HEADER + "0,-5,10,50,60\n").fractions((100, 50), 1)
    np.testing.assert_allclose(fractions, [[0, 0.2, 0.5, 1]])


@pytest.mark.parametrize(
    ("row", "cause"),
    [("90,1,2,3,4", "the video has only 10 frames"), ("0,70,2,90,4", "the box lies outside")],
)
def test_boxes_of_another_video_are_refused(read, row, cause):
    with pytest.raises(InputError, match=f"line 5: {cause}"):
        read(CLEAN + row).fractions((64, 48), 10)
