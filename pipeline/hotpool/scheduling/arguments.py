"""Snakemake's command line: the one that `hotpool` builds, and what any such line asks for."""

import io
import re
import shutil
from argparse import Namespace
from collections.abc import Sequence
from contextlib import redirect_stderr
from dataclasses import replace
from importlib.util import find_spec

from hotpool.bundled import SLURM_PROFILE, SNAKEFILE
from hotpool.errors import InputError
from hotpool.runs.request import Request
from hotpool.steps.stages import STAGES

# As in profiles/default, which a wheel lacks.
ALWAYS = ("--logger", "hotpool", "--scheduler", "greedy", "--nolock", "--force-use-threads")
FLAGS_WITHOUT_JOBS = "dryrun dag rulegraph lint list_rules list_target_rules summary"
# The Slurm plugin leaves up to this long between two looks at the queue.
LONGEST_POLL_SECONDS = 180


def with_snakemake(
    request: Request, profile: str | None = None, extra: Sequence[str] = ()
) -> Request:
    """The request with Snakemake's whole command line, of which `extra` is the user's part."""
    arguments = [*extra, "--snakefile", str(SNAKEFILE), "--workflow-profile", "none"]
    if profile:
        arguments += _slurm_arguments() if profile == "slurm" else ["--profile", profile]
    if profile or extra:
        request = amended(request, parse(arguments))
    cores = "--local-cores" if request.on_cluster else "--cores", str(request.cores)
    return replace(request, snakemake=[*ALWAYS, *arguments, *cores])


def parse(arguments: list[str]) -> Namespace:
    from snakemake.cli import parse_args

    try:
        with redirect_stderr(io.StringIO()) as remarks:
            return parse_args(arguments)[1]
    except SystemExit as error:
        if not error.code:
            raise
        # What comes before the cause is pages of usage.
        cause = re.split("[Ee]rror: ", remarks.getvalue())[-1].strip()
        raise InputError(f"Snakemake's arguments: {cause}") from error


def amended(request: Request, flags: Namespace) -> Request:
    """Snakemake sees only the plan, so the plan must hold what its flags ask for."""
    from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry

    if flags.directory:
        raise InputError("Snakemake's --directory is not supported: `out` names the run folder")
    executor = ExecutorPluginRegistry().get_plugin(flags.executor or "local")
    forced = [*(flags.forcerun or ()), *(flags.targets if flags.force else ())]
    return replace(
        request,
        until=(*request.until, *_stages([*flags.targets, *(flags.until or ())])),
        force=(*request.force, *(STAGES if flags.forceall else _stages(forced))),
        cores=flags.cores or request.cores,
        on_cluster=executor.common_settings.non_local_exec,
        dry_run=request.dry_run or any(getattr(flags, name) for name in FLAGS_WITHOUT_JOBS.split()),
        verbose=flags.verbose or flags.printshellcmds,
    )


def _stages(rules: list[str]) -> tuple[str, ...]:
    """A target may also be a file, or the rule `all`."""
    return tuple(r.removesuffix("_shard") for r in rules if r.isidentifier() and r != "all")


def _slurm_arguments() -> list[str]:
    if find_spec("snakemake_executor_plugin_slurm") is None:
        raise InputError("--profile slurm needs hotpool's `slurm` extra to be installed")
    if not shutil.which("sbatch"):
        raise InputError("--profile slurm needs sbatch; run it on the cluster's login node")
    from snakemake_executor_plugin_slurm.job_status_query import get_min_job_age

    # The plugin would wait for ever on a job that squeue forgot between two looks.
    if 0 < (get_min_job_age() or 0) <= LONGEST_POLL_SECONDS:
        return ["--profile", str(SLURM_PROFILE), "--slurm-status-command", "sacct"]
    return ["--profile", str(SLURM_PROFILE)]
