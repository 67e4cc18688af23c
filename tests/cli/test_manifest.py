import subprocess
import sys

import pytest
from click.testing import CliRunner

from hotpool.cli.manifest import manifest
from hotpool.datasets.origins import origin_warnings
from hotpool.errors import InputError
from tests.datasets.files import touch


def write(*arguments):
    return CliRunner().invoke(manifest, list(map(str, arguments)))


def test_paths_are_relative_to_the_manifest_and_ids_to_the_videos(tmp_path):
    touch(tmp_path, "videos/run/a.avi", "videos/=x/b.avi")
    result = write("folder", tmp_path / "videos", "--out", tmp_path / "lists/m.csv")
    assert "2 videos in 2 classes" in result.output
    assert (tmp_path / "lists/m.csv").read_text().splitlines() == [
        "video,id,label",
        "../videos/=x/b.avi,'=x/b.avi,'=x",
        "../videos/run/a.avi,run/a.avi,run",
    ]


def test_an_edited_manifest_is_kept_and_an_untouched_one_is_not(tmp_path):
    videos, out = (
        touch(tmp_path, "videos/run/a.avi", "videos/hit/b.avi") / "videos",
        tmp_path / "m.csv",
    )
    write("folder", videos, "--out", out)
    touch(videos, "run/c.avi")
    assert not write("folder", videos, "--out", out).stderr
    # As with a manifest of the first release.
    (tmp_path / ".m.csv.checksum").unlink()
    assert not write("folder", videos, "--out", out).stderr
    made = out.read_text()
    for number in (1, 2):
        out.write_text(edited := made.replace(",hit\n", f",kick{number}\n"))
        assert f"kept as {out}.bak{number}" in write("folder", videos, "--out", out).stderr
        assert (tmp_path / f"m.csv.bak{number}").read_text() == edited
        assert out.read_text() == made
    assert len(list(tmp_path.glob("m.csv*"))) == 3


def test_missing_videos_are_counted(tmp_path):
    (touch(tmp_path, "hit/a.avi") / "hit_test_split1.txt").write_text("a.avi 1\nb.avi 2\n")
    result = write("hmdb51", tmp_path, "--out", tmp_path / "m.csv")
    assert "1 listed video(s) not found, such as hit/b.avi" in result.stderr
    assert "hit/b.avi,hit/b.avi,hit,test" in (tmp_path / "m.csv").read_text()


def test_nothing_is_written_without_the_split_lists(tmp_path):
    result = write("hmdb51", touch(tmp_path, "run/a.avi"), "--out", tmp_path / "m.csv")
    assert isinstance(result.exception, InputError)
    assert "--splits" in str(result.exception)
    assert not (tmp_path / "m.csv").exists()


def test_the_command_imports_no_heavy_library():
    code = "import sys, hotpool.cli.manifest; print({'torch', 'av', 'cv2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_several_lists_follow_one_labels_option(tmp_path):
    touch(tmp_path, "a.avi", "b.avi")
    lists = [tmp_path / "train.csv", tmp_path / "test.csv"]
    for path, name in zip(lists, "ab", strict=True):
        path.write_text(f"Trial,Art,Notiz\n{name},Möwe,\n", encoding="cp1252")
    options = ["--column", "video=Trial", "--column", "label=Art", "--encoding", "cp1252"]
    result = write("table", tmp_path, "--labels", *lists, *options, "--out", tmp_path / "m.csv")
    assert f"Warning: {lists[1]}: ignored the column(s) 'Notiz'" in result.stderr
    assert (tmp_path / "m.csv").read_text("utf-8").splitlines() == [
        "video,id,label,split",
        "a.avi,a.avi,Möwe,train",
        "b.avi,b.avi,Möwe,test",
    ]


def test_a_list_is_never_replaced_by_its_manifest(tmp_path):
    (path := touch(tmp_path, "a.avi") / "log.csv").write_text("file\na.avi\n")
    result = write("table", tmp_path, "--labels", path, "--out", path)
    assert "is one of the lists to read" in str(result.exception)
    assert path.read_text() == "file\na.avi\n"


def test_lists_for_another_task_are_written_and_an_untrained_class_is_warned_of(tmp_path):
    touch(tmp_path, "a.avi", "b.avi", "c.avi")
    lists = [tmp_path / "train.txt", tmp_path / "test.txt"]
    lists[0].write_text("a.avi 0\nb.avi 1")
    for classes, is_warned in (("0 1", False), ("2", True)):
        lists[1].write_text(f"c.avi {classes}")
        result = write("mmaction", tmp_path, "--labels", *lists, "--out", tmp_path / "m.csv")
        assert ("has no training video in split" in result.stderr) == is_warned
        assert f"c.avi,{classes.replace(' ', ';')},test" in (tmp_path / "m.csv").read_text()


def test_a_sheet_is_warned_of_where_there_is_no_workbook(tmp_path):
    (path := touch(tmp_path, "a.avi") / "log.csv").write_text("file\na.avi\n")
    command = "table", tmp_path, "--labels", path, "--out", tmp_path / "m.csv"
    assert "--sheet has no effect" in write(*command, "--sheet", "day 2").stderr
    assert "--sheet" not in write(*command).stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--out", "lab.xlsx"], "a manifest is written as CSV"),
        (["--out", "m.csv", "--only", "groom"], "expected FIELD=TEXT"),
        (["--out", "m.csv", "--column", "=file"], "expected OURS=THEIRS"),
    ],
)
def test_a_slip_in_a_flag_writes_nothing(tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(touch(tmp_path, "a.avi"))
    (tmp_path / "log.csv").write_text("file\na.avi\n")
    assert message in str(write("table", ".", "--labels", "log.csv", *flags).exception)
    assert {path.name for path in tmp_path.iterdir()} == {"a.avi", "log.csv"}


def test_a_manifest_remembers_the_list_that_it_was_made_from(tmp_path):
    (path := touch(tmp_path, "a.avi") / "log.csv").write_text("file,label\na.avi,dig\n")
    said = write("table", tmp_path, "--labels", path, "--out", tmp_path / "m.csv").output
    assert "--bouts" not in said and not origin_warnings(tmp_path / "m.csv")
    path.write_text("file,label\na.avi,groom\n")
    assert "Repeat `hotpool manifest`" in origin_warnings(tmp_path / "m.csv")[0]


def test_split_lists_are_read_from_their_own_folder(tmp_path):
    touch(tmp_path, "videos/hit/a.avi", "videos/hit/b.avi")
    (tmp_path / "hit_test_split1.txt").write_text("a.avi 1\nb.avi 2\n")
    said = write("hmdb51", tmp_path / "videos", "--splits", tmp_path, "--out", tmp_path / "m.csv")
    assert "2 videos in 1 classes; folds: split1" in said.output
