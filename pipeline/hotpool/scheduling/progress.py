"""Progress bars. Jobs may be on other machines, so each counts in a file of its own."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from hotpool import disk
from hotpool.console import console, duration
from hotpool.scheduling.plan import Plan

LOOK_SECONDS, CLUSTER_LOOK_SECONDS = 0.5, 10
# The time between lines of progress, where there is no terminal to redraw.
LOG_SECONDS = 30
# In a stage's folder, the message of a job that could not use its GPU.
WARNING = "warning.txt"


def counter(plan: Plan, stage: str, shard: int) -> Callable[[int], None]:
    """What a job calls with the number of results that it has finished. Each is a byte."""
    path = plan.folder / stage / f"{shard}.progress"

    def advance(count: int, mode: str = "ab") -> None:
        # A count is not worth failing a job for.
        with suppress(OSError), path.open(mode) as file:
            file.write(b"." * count)

    advance(0, "wb")
    return advance


@contextmanager
def showing(plan: Plan, bars: bool) -> Iterator[None]:
    """Without `bars`, or without a terminal, progress comes as lines."""
    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    drawn = bars and console.is_terminal
    progress = Progress(*columns, console=console, speed_estimate_period=600, disable=not drawn)
    for name, stage in plan.stages.items():
        progress.add_task(name, start=False, total=stage.results)
    finished = threading.Event()

    def watch() -> None:
        logged_at = time.monotonic()
        while not finished.wait(CLUSTER_LOOK_SECONDS if plan.on_cluster else LOOK_SECONDS):
            if is_due := time.monotonic() - logged_at > LOG_SECONDS:
                logged_at = time.monotonic()
            # A network disk may fail one look, and the next one makes up for it.
            with suppress(OSError):
                _refresh(plan, progress, is_due)
        _refresh(plan, progress, is_due=False)

    watcher = threading.Thread(target=watch, daemon=True)
    with progress if drawn else nullcontext():
        watcher.start()
        try:
            yield
        finally:
            finished.set()
            watcher.join()


def _refresh(plan: Plan, progress: Progress, is_due: bool) -> None:
    for bar in (bar for bar in progress.tasks if bar.stop_time is None):
        name, total = bar.description, plan.stage(bar.description).results
        finished = disk.exists(plan.folder / f"{name}.done")
        if not (counts := disk.matching(plan.folder, f"{name}/*.progress")) and not finished:
            continue
        if not bar.fields.get("warned") and disk.exists(warning := plan.folder / name / WARNING):
            console.print(warning.read_text())
            progress.update(bar.id, warned=True)
        progress.start_task(bar.id)
        done = total if finished else sum(path.stat().st_size for path in counts)
        progress.update(bar.id, completed=done)
        taken = bar.elapsed or 0
        if finished:
            progress.stop_task(bar.id)
        if progress.disable and finished:
            console.print(f"{name}: done in {duration(taken)}")
        elif progress.disable and is_due and 0 < done < total:
            console.print(f"{name}: {done}/{total}, {duration(taken * (total / done - 1))} left")
