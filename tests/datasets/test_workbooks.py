import re
import zipfile
from datetime import time, timedelta

import openpyxl
import pytest

from hotpool.datasets.loading import load_catalog
from hotpool.errors import InputError


@pytest.fixture
def book():
    return openpyxl.Workbook()


@pytest.fixture
def load(book, tmp_path):
    def read(*rows, **options):
        for row in rows:
            book.active.append(row)
        book.save(tmp_path / "m.xlsx")
        return load_catalog(tmp_path / "m.xlsx", **options)[0]

    return read


def with_end(book, value, number_format):
    book.active.append(["video", "end"])
    book.active.append(["a.avi", value])
    book.active["B2"].number_format = number_format


def test_numbers_read_as_they_are_shown_and_a_merged_cell_fills_its_rows(book, load):
    load(["My clips"], [], ["video", "label", "group"], ["a", "run", 7.0], ["b", None, 7])
    book.active.merge_cells("B4:B5")
    book.active["C5"].number_format = "000"
    videos = [(v.id, v.label, v.group, v.line) for v in load().videos]
    assert videos == [("a", "run", "7", 4), ("b", "run", "007", 5)]


@pytest.mark.parametrize(
    ("value", "number_format", "seconds"),
    [
        (65.5, "General", 65.5),
        ("1:05", "@", 65),
        (time(0, 1, 5, 500_000), "mm:ss.0", 65.5),
        (time(0, 1, 10), "h:mm:ss", 70),
        (timedelta(hours=25, seconds=1), "[h]:mm:ss", 90_001),
    ],
)
def test_a_time_cell_gives_its_seconds(book, load, value, number_format, seconds):
    with_end(book, value, number_format)
    catalog = load()
    assert (catalog.videos[0].end_seconds, catalog.warnings) == (seconds, [])


@pytest.mark.parametrize(
    ("value", "number_format", "cause"),
    [
        (time(1, 5), "h:mm", "was typed as 1:05, which Excel holds as 1 h 5 min"),
        (time(1, 5), "mm:ss", "was typed as 1:05"),
        ("=1+1", "General", "is a formula whose value was never saved"),
        ("#REF!", "General", "holds the error #REF!"),
    ],
)
def test_a_cell_with_no_sure_value_is_refused_only_if_it_is_needed(
    book, load, value, number_format, cause
):
    with_end(book, value, number_format)
    with pytest.raises(InputError, match=f"m.xlsx, line 2: cell B2 {cause}"):
        load()
    book.active["B1"] = "notes"
    assert load().videos[0].id == "a.avi"


def test_minutes_that_excel_took_for_more_than_a_day_are_named(book, load):
    with_end(book, timedelta(hours=25, minutes=30), "[h]:mm:ss")
    assert "is read as 25 h 30 min" in load().warnings[0]


def test_a_formula_gives_the_value_that_was_saved_with_it(book, tmp_path):
    with_end(book, "=1+1", "General")
    book.save(tmp_path / "raw.xlsx")
    with (
        zipfile.ZipFile(tmp_path / "raw.xlsx") as raw,
        zipfile.ZipFile(tmp_path / "m.xlsx", "w") as saved,
    ):
        for name in raw.namelist():
            saved.writestr(name, re.sub(rb"</f><v ?(/>|></v>)", b"</f><v>2</v>", raw.read(name)))
    assert load_catalog(tmp_path / "m.xlsx")[0].videos[0].end_seconds == 2


def test_the_sheet_that_lists_videos_is_taken_and_two_need_a_choice(book, load):
    for title in ("May", "June"):
        book.create_sheet(title).append(["video"])
    book["May"].append(["a"])
    assert load(["About this study"]).videos[0].id == "a"
    book["June"].append(["b"])
    with pytest.raises(InputError, match=r"'May', 'June' each list videos.*reading\.sheet"):
        load()
    assert load(sheet="June").videos[0].id == "b"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("m.xlsx", b"video\na\n", "as an Excel"),
        ("m.xlsx", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0", "as an Excel"),
        ("m.xls", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0", "Save it as"),
    ],
)
def test_a_file_that_is_no_workbook_is_named(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        load_catalog(tmp_path / name)
