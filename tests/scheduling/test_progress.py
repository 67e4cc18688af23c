import errno
import threading
import time

from hotpool import disk
from hotpool.scheduling import progress
from hotpool.scheduling.plan import Plan, StagePlan


def test_the_jobs_counts_add_up_and_a_second_try_counts_afresh(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(progress, "LOOK_SECONDS", 0.01)
    monkeypatch.setattr(progress, "LOG_SECONDS", 0)
    stages = {"idt": StagePlan(results=10), "train": StagePlan(results=1)}
    plan = Plan(folder=tmp_path, rules=list(stages), stages=stages)
    (tmp_path / "idt").mkdir()
    progress.counter(plan, "idt", 0)(5)
    for shard in (0, 1):
        advance = progress.counter(plan, "idt", shard)
        advance(2)
        advance(1)

    with progress.showing(plan, bars=False):
        while not (early := capsys.readouterr().out):
            time.sleep(0.01)
        (tmp_path / "idt.done").touch()

    assert early.startswith("idt: 6/10, ")
    late = capsys.readouterr().out
    assert late.count("idt: done in") == 1 and "train" not in late


def test_a_look_that_fails_does_not_end_the_progress(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(progress, "LOOK_SECONDS", 0.01)
    plan = Plan(folder=tmp_path, rules=["idt"], stages={"idt": StagePlan(results=1)})
    has_failed = threading.Event()

    def stale_once(folder, pattern):
        if has_failed.is_set():
            return []
        has_failed.set()
        raise OSError(errno.ESTALE, "Stale file handle")

    monkeypatch.setattr(disk, "matching", stale_once)
    with progress.showing(plan, bars=False):
        has_failed.wait()
        (tmp_path / "idt.done").touch()
    assert "idt: done in" in capsys.readouterr().out
