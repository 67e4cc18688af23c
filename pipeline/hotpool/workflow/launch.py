"""Handing a plan to Snakemake, and saying how it ended."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import yaml

from hotpool.bundled import SLURM_PROFILE, SNAKEFILE
from hotpool.console import console
from hotpool.errors import InputError
from hotpool.report import outputs
from hotpool.store.files import FORMAT_VERSION, write_text
from hotpool.workflow import locks, progress, publishing
from hotpool.workflow.plan import PLAN_VARIABLE, Plan
from hotpool.workflow.planning import plan_run
from hotpool.workflow.request import Request
from hotpool.workflow.run import Run

FAILED, SOME_VIDEOS_FAILED = 1, 3
SHOWN_LOGS = 3


@dataclass(frozen=True)
class Engine:
    """How Snakemake is to be called."""

    arguments: list[str]
    cores: int
    on_cluster: bool = False
    dry_run: bool = False
    verbose: bool = False

    @classmethod
    def choose(cls, cores: int, profile: str | None = None, extra: Sequence[str] = ()) -> "Engine":
        arguments = [*extra, "--snakefile", str(SNAKEFILE), "--workflow-profile", "none"]
        if profile == "slurm":
            if find_spec("snakemake_executor_plugin_slurm") is None:
                raise InputError("--profile slurm needs hotpool's `slurm` extra to be installed")
            profile = str(SLURM_PROFILE)
        if profile:
            arguments += ["--profile", profile]
        on_cluster = dry_run = False
        if profile or extra:
            from snakemake.cli import parse_args

            flags = parse_args(arguments)[1]
            on_cluster, dry_run = is_remote(flags.executor), flags.dryrun
        arguments += ["--local-cores" if on_cluster else "--cores", str(cores)]
        return cls(arguments, cores, on_cluster, dry_run, verbose=bool(profile or extra))


def is_remote(executor: str | None) -> bool:
    """Whether this Snakemake executor sends jobs to other machines."""
    from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry

    plugin = ExecutorPluginRegistry().get_plugin(executor or "local")
    return bool(plugin.common_settings.non_local_exec)


def launch(request: Request, engine: Engine) -> int:
    """Plan and run. Returns the exit status."""
    if request.dry_run:
        plan_run(request)
        return 0
    with locks.owning(request.path("out")):
        plan = plan_run(request)
        assert plan is not None
        _write_configuration(request, plan.run_folder)
        return summarize(plan.run_folder) if execute(plan, engine) else FAILED


def execute(plan: Plan, engine: Engine) -> bool:
    """Snakemake runs in this process, so the folder's lock lasts exactly as long as it does."""
    if not plan.stages:
        return True
    from snakemake.cli import main
    from snakemake.logging import logger

    if not engine.verbose:
        # Snakemake's own --quiet would hide its errors too.
        logger.addFilter(_is_trouble)
    os.environ[PLAN_VARIABLE], previous = str(plan.folder), Path.cwd()
    try:
        with progress.showing(plan):
            main(["--scheduler", "greedy", "--directory", str(plan.folder), *engine.arguments])
    except SystemExit:
        pass
    finally:
        del os.environ[PLAN_VARIABLE]
        os.chdir(previous)
    if all((plan.folder / target).exists() for target in plan.targets()):
        return True
    explain_failure(plan)
    return False


def _is_trouble(record: logging.LogRecord) -> bool:
    return record.levelno >= logging.WARNING


def explain_failure(plan: Plan) -> None:
    if plan.stop_file.exists():
        raise InputError(plan.stop_file.read_text())
    unfinished = [
        plan.run_folder / "logs" / name / f"{shard}.log"
        for name, stage in plan.stages.items()
        for shard, receipt in enumerate(plan.receipts(name))
        if plan.progress_file(name, shard).exists() and not (plan.folder / receipt).exists()
    ]
    for log in [log for log in unfinished if log.exists()][:SHOWN_LOGS]:
        last = log.read_text(errors="replace").strip().rpartition("\n")[2]
        console.print(f"{log}: {last or 'the job was killed'}")
    console.print("The run did not finish. What is done is cached; the same command resumes it.")


def summarize(folder: Path) -> int:
    run = Run.load(folder)
    failures = publishing.failure_lines(run)
    for line in [*failures, *outputs.summary(run)]:
        console.print(line)
    return SOME_VIDEOS_FAILED if failures else 0


def _write_configuration(request: Request, folder: Path) -> None:
    """The file with which plain Snakemake, or `--config`, repeats this run."""
    values = {key: typed.value for key, typed in request.typed.items()}
    values |= {"input": str(request.path("input")), "out": str(folder)}
    text = yaml.safe_dump(values, allow_unicode=True)
    write_text(folder / "config.yaml", f"# hotpool format version {FORMAT_VERSION}\n{text}")
