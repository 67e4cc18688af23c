"""From a request to an exit status. `hotpool run` and plain Snakemake both come through here."""

import atexit
import gc
import os
from collections.abc import Iterator
from contextlib import chdir, contextmanager, nullcontext, redirect_stderr, suppress
from pathlib import Path
from tempfile import TemporaryFile

import psutil
from platformdirs import user_cache_path

from hotpool import disk
from hotpool.console import console
from hotpool.errors import InputError
from hotpool.report import outputs
from hotpool.runs import failures, forcing, locks, warnings
from hotpool.runs.request import Request
from hotpool.runs.run import Run
from hotpool.runs.status import stage_statuses
from hotpool.scheduling import job
from hotpool.scheduling.planning import dry_run, plan_run
from hotpool.scheduling.supervision import Supervisor

FAILED, SOME_VIDEOS_FAILED = 1, 3


def launch(request: Request, is_second_plan: bool = False) -> int:
    """Plan and run. Returns the exit status."""
    if request.dry_run:
        dry_run(request)
        return 0
    with supervised(request) as supervisor:
        call_snakemake(supervisor, request)
        if is_second_plan or not disk.exists(supervisor.plan.folder / job.DAMAGED):
            return conclude(supervisor)
    # A job met a damaged file, which the second plan sets aside and computes again.
    return launch(request, is_second_plan=True)


@contextmanager
def supervised(request: Request) -> Iterator[Supervisor]:
    """A new plan, in a folder that no other run can use meanwhile."""
    with locks.owning(request.path("out")), Supervisor(plan_run(request)) as supervisor:
        yield supervisor


def call_snakemake(supervisor: Supervisor, request: Request) -> None:
    """Run Snakemake in this process, so that the folder's lock lasts exactly as long as it does."""
    plan, logs = supervisor.plan, supervisor.plan.run_folder / "logs"
    if plan.stages:
        from snakemake.cli import main

        require_user_cache()
        # Snakemake asks for the user's name, and a container's user may have no account.
        os.environ.setdefault("USER", psutil.Process().username())
        # Collecting Snakemake's objects as Python exits would take a twentieth of a small run.
        atexit.register(gc.freeze)
        if plan.on_cluster:
            console.print(f"Submitting jobs. Their logs go to {logs}.")
        supervisor.shows_bars = not request.verbose
        with (
            chdir(Path.cwd()),
            nullcontext() if request.verbose else _errors_to(logs / "snakemake.log"),
            suppress(KeyboardInterrupt),
        ):
            try:
                main(["--directory", str(plan.folder), *request.snakemake])
            except SystemExit as end:
                # With no job to run, Snakemake calls none of the Snakefile's handlers.
                supervisor.snakemake_succeeded = not end.code


def require_user_cache() -> None:
    """Refuse a user's cache folder that Snakemake cannot write to, or it ends in a traceback."""
    folder = user_cache_path("snakemake")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"{folder}: Snakemake cannot write there ({error.strerror}). Set XDG_CACHE_HOME to a "
            "folder that you can write to"
        ) from error


def conclude(supervisor: Supervisor) -> int:
    """Say how the run ended. Returns the exit status."""
    if not supervisor.finish():
        return FAILED
    run = Run.load(supervisor.plan.run_folder)
    if forcing.unfinished(run.folder):
        forcing.finish(run.folder, [name for name, s in stage_statuses(run).items() if s.pending])
    # Jobs may take hours, in which people go on labelling.
    changes = run.changes() if supervisor.plan.stages else []
    warnings.show([*(c for c in changes if c not in run.input_warnings), *run.result_warnings()])
    failed = failures.listing(run, failures.causes_in(run))
    for line in [*failed, *outputs.summary(run)]:
        console.print(line)
    return SOME_VIDEOS_FAILED if failed else 0


@contextmanager
def _errors_to(path: Path) -> Iterator[None]:
    path.parent.mkdir(exist_ok=True)
    log = path.open("w", errors="replace")
    try:
        with redirect_stderr(log):
            yield
    finally:
        # A full disk is explained better later.
        with suppress(OSError):
            log.close()
