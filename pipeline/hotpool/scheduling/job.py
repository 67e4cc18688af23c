"""What the rules do: compute one shard of a stage, or publish a finished stage."""

import errno
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from pathlib import Path

from hotpool import devices, disk
from hotpool.errors import DamagedFile, InputError
from hotpool.execution.cached import run_step
from hotpool.runs import failures, given_up, locks, publishing
from hotpool.runs.run import Run
from hotpool.scheduling import progress
from hotpool.scheduling.plan import Plan
from hotpool.steps.base import Machine
from hotpool.store.files import write_text
from hotpool.threads import limit_threads
from hotpool.video.isolation import stop_workers

# A job may leave the next three in the plan's folder. This file holds the message of bad input.
STOPPED = "stopped.txt"
# This file says that the bad input was a damaged file of the cache.
DAMAGED = "damaged"
# A link, which takes no room, to the folder that could not be written to.
DISK_FULL = "disk-full"


def main(plan_folder: str, stage: str, shard: int, threads: int, temporary: str) -> bool:
    """Run one shard as a job's whole process, and return whether it succeeded."""
    os.environ["TMPDIR"] = temporary
    # The name that `top` and `ps -o comm` show.
    with suppress(OSError):
        Path("/proc/self/comm").write_text(f"job {stage}")
    plan = Plan.load(Path(plan_folder))
    try:
        with locks.working_for(plan.folder, lambda: is_stopped(plan)), _stopping_on_bad_input(plan):
            run_shard(plan, stage, shard, threads)
    except InputError as error:
        print(error)
        return False
    finally:
        stop_workers()
    return True


def run_shard(plan: Plan, stage: str, shard: int, threads: int) -> None:
    run = Run.load(plan.run_folder)
    variant = cache(lambda number: plan.variant(run, number))
    advance = progress.counter(plan, stage, shard)
    with _gpu(plan, stage) if plan.stage(stage).gpus else nullcontext("cpu") as device:
        machine = Machine(device, threads)
        for task in plan.tasks(stage, shard):
            began, of_task, shares = time.perf_counter(), variant(task.variant), task.shares_by_id()
            videos = [of_task.by_id[name] for name in dict.fromkeys(task.ids)]
            limit_threads(threads)
            with nullcontext() if task.ids else failures.named_in_errors(of_task, task.fold):
                run_step(
                    of_task, task.step, task.fold, videos, machine, shares=shares, advance=advance
                )
            what = f"{len(videos)} videos" if task.ids else task.fold or "written"
            print(f"{task.step}: {what} in {time.perf_counter() - began:.1f} s", flush=True)


def publish(plan: Plan, stage: str) -> None:
    with _stopping_on_bad_input(plan):
        run = Run.load(plan.run_folder)
        for name in (n for n in run.shared_steps() if run.steps[n].stage == stage):
            given_up.note(run, name, run.cache_of(name).failures)
        publishing.publish(run, [stage])
        # The transient failures of a stage that has not run yet are an earlier run's.
        to_come = {s for s in plan.rules if not disk.exists(plan.folder / f"{s}.done")} - {stage}
        failures.stop_if_many(run, failures.causes_in(run, retried_in=to_come))


@contextmanager
def _gpu(plan: Plan, stage: str) -> Iterator[str]:
    """A GPU that works and that no other job of the plan holds, or the CPU if that will do."""
    # A cluster shows each job only its own GPU.
    slot = locks.gpu_slot(plan.folder, max(plan.gpus, 1))
    with nullcontext(0) if plan.on_cluster else slot as number:
        if (cause := devices.why_unusable(number)) is None:
            yield f"cuda:{number}"
            return
    problem = f"on {os.uname().nodename}, {cause}"
    if plan.requires_gpu:
        raise InputError(f"device is cuda, but {problem}")
    print(warning := f"Warning: {problem}. So a job of {stage} takes the CPU, which is slower.")
    write_text(plan.folder / stage / progress.WARNING, warning)
    yield "cpu"


@contextmanager
def _stopping_on_bad_input(plan: Plan) -> Iterator[None]:
    """No retry would mend bad input or a full disk, so those stop the whole plan."""
    try:
        yield
    except InputError as error:
        if isinstance(error, DamagedFile):
            (plan.folder / DAMAGED).touch()
        write_text(plan.folder / STOPPED, str(error))
        raise
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            # An error that names no file is a temporary file's.
            full = Path(error.filename).parent if error.filename else tempfile.gettempdir()
            with suppress(FileExistsError):
                (plan.folder / DISK_FULL).symlink_to(full)
        raise


def is_stopped(plan: Plan) -> bool:
    return disk.exists(plan.folder / STOPPED) or (plan.folder / DISK_FULL).is_symlink()
