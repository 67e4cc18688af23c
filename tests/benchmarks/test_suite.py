import json
import os

import pytest

from benchmarks import __main__ as command
from benchmarks.row import Bench
from benchmarks.side import Side, measure
from benchmarks.suite import run_rows, spread_clips
from tests.benchmarks.rows import BALLAST_MB

pytestmark = pytest.mark.skipif(os.uname().sysname != "Linux", reason="the harness reads /proc")

MODULE = "tests.benchmarks.rows"
BENCH = Bench([], threads=1, device="cpu", contrib_python=None)


def test_the_first_few_clips_cover_the_classes(tmp_path):
    paths = [tmp_path / label / f"{n}.AVI" for label in "abcde" for n in range(20)]
    for path in [*paths, tmp_path / "a" / "notes.txt"]:
        path.parent.mkdir(exist_ok=True)
        path.touch()
    clips = spread_clips(tmp_path)
    assert sorted(clips) == sorted(paths)
    assert {clip.parent.name for clip in clips[:7]} == set("abcde")


def test_a_shared_side_is_measured_once_and_its_best_time_counts(capsys):
    first, second = run_rows([MODULE], BENCH, "SHARED")
    assert (first.ratio, first.error, first.status, second.status) == (3, 0.5, "met", "missed")
    assert capsys.readouterr().err.splitlines() == ["shared a: ours", "shared a: baseline"]


def test_a_side_has_its_own_process_and_the_given_threads():
    *threads, process = measure(Side(MODULE, 2, "ours"), Bench([], 3, "cpu", None)).output
    assert threads == [3, 3]
    assert process != os.getpid()


def test_sides_in_turns_alternate_and_do_not_wait_for_one_that_crashed(tmp_path):
    both, alone = run_rows([MODULE], Bench([tmp_path / "log"], 1, "cpu", None), "turns")
    callers = (tmp_path / "log").read_text().split()
    assert callers == callers[:2] * 5 and callers[0] != callers[1]
    assert (both.status, alone.status, alone.our_seconds) == ("met", "failed", 2)


def test_peak_memory_is_that_of_the_call_with_its_children():
    own, child = run_rows([MODULE], BENCH, "memory")
    assert own.baseline_peak_mb < BALLAST_MB / 2
    assert BALLAST_MB < own.our_peak_mb < 1.5 * BALLAST_MB
    assert BALLAST_MB < child.our_peak_mb < 1.5 * BALLAST_MB


def test_the_command_reports_every_row_and_fails_if_one_crashed(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(command, "MODULES", [MODULE, "absent_library"])
    (tmp_path / "clip.mp4").touch()
    report = tmp_path / "out" / "bench.json"
    assert command.main([f"--clips={tmp_path}", "--only=trouble", f"--json={report}"]) == 1
    printed = capsys.readouterr().out
    assert "unavailable: no such instructions" in printed
    assert "failed: ours ended with status 1" in printed
    assert "absent_library is not installed" in printed
    saved = json.loads(report.read_text())
    assert [row["status"] for row in saved["rows"]] == ["unavailable", "failed", "unavailable"]
    assert saved["machine"]["threads"] == 1


def test_a_folder_without_videos_is_refused(tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        command.main([f"--clips={tmp_path}"])
    assert "no videos under" in capsys.readouterr().err
