"""Snakemake's command line: the one that `hotpool` builds, and what any such line asks for."""

import io
import os
import re
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import redirect_stderr
from dataclasses import replace
from pathlib import Path

from hotpool.bundled import SNAKEFILE
from hotpool.errors import InputError
from hotpool.runs.request import Request
from hotpool.scheduling import slurm
from hotpool.steps.stages import STAGES

# As in profiles/default, which a wheel lacks.
ALWAYS = ("--logger", "hotpool", "--scheduler", "greedy", "--nolock", "--force-use-threads")
# With one of these, Snakemake runs no job. So the run folder must not change either.
FLAGS_WITHOUT_JOBS = (
    *("dryrun", "dag", "rulegraph", "filegraph", "d3dag", "lint", "summary", "detailed_summary"),
    *("list_rules", "list_target_rules", "list_changes", "list_input_changes", "list_untracked"),
    *("list_params_changes", "unlock", "touch", "delete_all_output", "delete_temp_output"),
    *("cleanup_metadata", "cleanup_shadow", "print_compilation", "containerize", "archive"),
    *("list_conda_envs", "generate_unit_tests"),
)
FLAGS_THAT_WRITE = ("report", "archive", "generate_unit_tests")


def with_snakemake(
    request: Request, profile: str | None = None, extra: Sequence[str] = ()
) -> Request:
    """The request with Snakemake's whole command line, of which `extra` is the user's part."""
    arguments = [*extra, "--snakefile", str(SNAKEFILE), "--workflow-profile", "none"]
    if profile:
        arguments += slurm.profile_arguments() if profile == "slurm" else ["--profile", profile]
    if profile or extra or os.environ.get("SNAKEMAKE_PROFILE"):
        request = amended(request, flags := parse(arguments))
        if flags.config or flags.configfile:
            warn("Snakemake's --config and --configfile are ignored. Use hotpool's, or --set.")
        if idle := [name for name in _without_jobs(flags) if name != "dryrun"]:
            warn(f"{_flag(idle[0])} works only with plain snakemake. Here it gives a dry run.")
        elif not request.dry_run:
            warn_of_lost_files(flags)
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
    """The request with what Snakemake's flags ask for, since Snakemake sees only the plan."""
    from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry

    if flags.directory:
        raise InputError("Snakemake's --directory is not supported: `out` names the run folder")
    if flags.immediate_submit:
        raise InputError(
            "Snakemake's --immediate-submit is not supported: jobs stop when their command ends"
        )
    for target in flags.targets:
        if not (target.isidentifier() or target.endswith(".done")):
            raise InputError(f"{target}: is no stage, and a run takes only one input")
    for rule in {*flags.set_resources, *flags.set_threads}:
        if not rule.endswith("_shard"):
            warn(f"resources for {rule} have no effect. A stage's jobs are the rule STAGE_shard.")
    for stage in (rule for rule in flags.omit_from or () if rule in STAGES):
        warn(f"--omit-from {stage} still runs that stage's jobs. Omit {stage}_shard instead.")
    executor = ExecutorPluginRegistry().get_plugin(flags.executor or "local").common_settings
    on_cluster, cores = executor.non_local_exec, flags.cores or request.cores
    forced = [*(flags.forcerun or ()), *(flags.targets if flags.force else ())]
    for name in forced:
        if not name.removesuffix(".done").isidentifier():
            raise InputError(f"{name}: is no stage, and only a whole stage can be forced")
    # A stage's receipt stands for it.
    forced = [name.removesuffix(".done") for name in forced]
    has_no_jobs = bool(_without_jobs(flags))
    return replace(
        request,
        until=(*request.until, *_stages([*flags.targets, *(flags.until or ())])),
        force=(*request.force, *(STAGES if flags.forceall else _stages(forced))),
        # Without a cluster, --jobs is Snakemake's other name for --cores.
        cores=flags.jobs if not on_cluster and 0 < (flags.jobs or 0) < cores else cores,
        on_cluster=on_cluster,
        dry_run=request.dry_run or has_no_jobs or executor.dryrun_exec or executor.touch_exec,
        verbose=flags.verbose or flags.printshellcmds,
    )


def warn_of_lost_files(flags: Namespace) -> None:
    """Warn of relative paths for Snakemake's outputs, which would end up in the plan's folder."""
    for name in FLAGS_THAT_WRITE:
        if (path := getattr(flags, name)) and not Path(path).is_absolute():
            warn(f"{path} goes to a folder that is not kept. Give {_flag(name)} an absolute path.")


def warn(text: str) -> None:
    """Print a warning to standard error, since standard output may be JSON or a graph."""
    print(f"Warning: {text}", file=sys.stderr)


def _without_jobs(flags: Namespace) -> list[str]:
    """The names of the given flags with which Snakemake runs no job."""
    names = FLAGS_WITHOUT_JOBS if flags.report_after_run else (*FLAGS_WITHOUT_JOBS, "report")
    return [name for name in names if getattr(flags, name)]


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _stages(rules: list[str]) -> tuple[str, ...]:
    """The stages that these rules belong to, without any receipt or the rule `all`."""
    return tuple(r.removesuffix("_shard") for r in rules if r.isidentifier() and r != "all")
