"""Watching over a plan: starting its jobs, stopping them promptly, and saying why one failed."""

import logging
import os
import re
import shutil
import signal
import threading
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import ClassVar, Self

from hotpool import disk
from hotpool.console import console
from hotpool.devices import FULL_CARD
from hotpool.errors import InputError
from hotpool.runs import locks
from hotpool.scheduling import job, progress, slurm
from hotpool.scheduling.job_server import JobServer
from hotpool.scheduling.plan import Plan
from hotpool.steps.stages import STAGES

# Tells the Snakefile on a compute node which plan it works for.
PLAN_VARIABLE = "HOTPOOL_PLAN"
NEARLY_FULL_BYTES = 1 << 16
# The time that Snakemake gets to cancel its cluster jobs. After that it would only sleep, for
# minutes.
GRACE_SECONDS = 10
NO_SPACE = "No space left on device, or your quota is used up. Make room there."
RESUME = "What is done is cached; the same command resumes the run."
# The Slurm plugin's words before sbatch's error, and before one of its own.
_REFUSAL = re.compile(
    r"The error message was '(.*?)'\.\n|submission failed with exception: (.*)", re.DOTALL
)


class JobFailed(Exception):
    """A shard's job failed, and its log says why."""


class Supervisor:
    """Enter it before Snakemake reads the Snakefile, which then calls `start` and the rest."""

    current: ClassVar["Supervisor | None"] = None

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        modules = [f"hotpool.{module}" for stage in STAGES.values() for module in stage.modules]
        if not plan.on_cluster and any(STAGES[n].uses_torch for n in STAGES.keys() & plan.stages):
            modules.append("torch")
        self.jobs = JobServer(plan.start_folder, modules)
        # Snakemake's own output would tear progress bars.
        self.shows_bars = False
        # Snakemake can succeed with only part of the plan done, as with --omit-from.
        self.snakemake_succeeded = False
        self._held = ExitStack()
        self._shown: set[tuple[str, str]] = set()
        self._snakemake_error: str | None = None
        # Each failed job's error, by the path of its log. A retry may have emptied the log by the
        # time that Snakemake tells of the failure.
        self._errors: dict[str, str | None] = {}

    def __enter__(self) -> Self:
        Supervisor.current, os.environ[PLAN_VARIABLE] = self, str(self.plan.folder)
        locks.activate(self.plan.folder)
        if self.plan.stages and not self.plan.on_cluster:
            self.jobs.start()
        if self.plan.stages:
            from snakemake_logger_plugin_hotpool import listeners

            for listener in (self._hear, slurm.cancel_at_exit):
                listeners.append(listener)
                self._held.callback(listeners.remove, listener)
        return self

    def __exit__(self, *error: object) -> None:
        self._stop()
        Supervisor.current = None
        del os.environ[PLAN_VARIABLE]

    def start(self) -> None:
        """Make a signal stop the plan's jobs, and begin to show progress.

        Snakemake has set its own signal handlers by now, and with those it would wait for the jobs.
        """

        def interrupt(number: int, frame: object) -> None:
            locks.deactivate(self.plan.folder)
            signal.alarm(GRACE_SECONDS)
            raise KeyboardInterrupt

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGALRM):
            handler = signal.default_int_handler if number == signal.SIGALRM else interrupt
            self._held.callback(signal.signal, number, signal.signal(number, handler))
        self._held.callback(signal.alarm, 0)
        self._held.enter_context(progress.showing(self.plan, self.shows_bars))

    @property
    def retries(self) -> int:
        """The Snakemake on a compute node must not retry a job in the same memory and time."""
        return 2 if self is Supervisor.current else 0

    def run_shard(self, rule: str, shard: str, threads: int, log: str, temporary: str) -> None:
        stage, folder = rule.removesuffix("_shard"), self.plan.folder
        if not self.jobs.run(folder / log, str(folder), stage, int(shard), threads, temporary):
            self._errors[os.path.normpath(folder / log)] = _last_error(folder / log)
            raise JobFailed(f"see {log}")

    def unfinished(self) -> list[str]:
        return [n for n in self.plan.stages if not disk.exists(self.plan.folder / f"{n}.done")]

    def finish(self) -> bool:
        """Whether all that was asked for is done. If not, it says why, or raises the bad input."""
        folder, interrupted = self.plan.folder, not locks.is_active(self.plan.folder)
        self._stop()
        if not (left := self.unfinished()):
            return True
        if disk.exists(folder / job.STOPPED):
            raise InputError((folder / job.STOPPED).read_text())
        if self.snakemake_succeeded and not interrupted:
            console.print(f"Snakemake's arguments leave these unfinished: {', '.join(left)}.")
            return True
        if (folder / job.DISK_FULL).is_symlink():
            console.print(f"{(folder / job.DISK_FULL).readlink()}: {NO_SPACE} {RESUME}")
        elif shutil.disk_usage(folder).free < NEARLY_FULL_BYTES:
            console.print(f"{self.plan.run_folder}: {NO_SPACE} {RESUME}")
        elif interrupted:
            console.print(f"Stopped. {RESUME}")
        else:
            if self._snakemake_error and not self._shown:
                console.print(f"Snakemake: {self._snakemake_error}")
            console.print(f"The run did not finish. {RESUME}")
        return False

    def _stop(self) -> None:
        locks.deactivate(self.plan.folder)
        self._held.close()
        self.jobs.close()

    def _hear(self, record: logging.LogRecord) -> None:
        if record.levelno < logging.ERROR or not locks.is_active(self.plan.folder):
            return
        if job.is_stopped(self.plan):
            if self.plan.on_cluster:
                # Stop Snakemake, which may have hundreds of jobs still to submit. Local jobs of a
                # stopped plan end as soon as they start.
                locks.deactivate(self.plan.folder)
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
        elif (rule := getattr(record, "rule_name", "")).endswith("_shard"):
            self._show_failure(rule.removesuffix("_shard"), record)
        elif self._snakemake_error is None:
            self._snakemake_error = record.getMessage().strip()

    def _show_failure(self, stage: str, record: logging.LogRecord) -> None:
        # The job's own log, or Slurm's if the job never began.
        logs = [Path(os.path.normpath(self.plan.folder / log)) for log in record.__dict__["log"]]
        log = logs[0] if disk.exists(logs[0]) and logs[0].stat().st_size else logs[-1]
        message = record.__dict__["rule_msg"] or ""
        if refusal := _REFUSAL.search(message):
            cause = f"was not submitted: {' '.join((refusal[1] or refusal[2]).split())}"
        else:
            status = re.search(r"SLURM status is: '(\w+)'", message)
            cause = f"failed ({status[1]} in Slurm)" if status else "failed"
            guess = "it was killed, perhaps for its memory or time, or could not start"
            if not (status and status[1] == "CANCELLED"):
                cause += f": {self._errors.get(str(logs[0])) or _last_error(log) or guess}"
        if (stage, cause) not in self._shown:
            console.print(f"{stage}: a job {cause}" + ("" if refusal else f" (log: {log})"))
            if "torch.OutOfMemoryError" in cause:
                console.print(FULL_CARD)
            if not self._shown:
                console.print("Each job gets three tries.")
            self._shown.add((stage, cause))


def _last_error(log: Path) -> str | None:
    """The end of the traceback in a job's log."""
    with suppress(OSError):
        _, found, rest = log.read_text(errors="replace").rpartition("Traceback (most recent")
        lines = [line for line in rest.splitlines()[1:] if line and not line.startswith(" ")]
        if found and lines:
            return lines[0]
    return None
