"""What the Snakefile calls."""

import atexit
import os
import shlex
import sys
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from snakemake.cli import parse_args
from snakemake.exceptions import WorkflowError

from hotpool.errors import InputError
from hotpool.settings import loading
from hotpool.settings.run import ClusterSettings
from hotpool.steps.graph import STAGES
from hotpool.workflow import launch, locks, progress
from hotpool.workflow.plan import PLAN_VARIABLE, Plan
from hotpool.workflow.planning import plan_run
from hotpool.workflow.request import Request

# -P keeps the plan's folder, whose subfolders are named after stages, off the import path.
JOB = f"{shlex.quote(sys.executable)} -P -m hotpool.workflow.job"


class Invocation:
    """Under `hotpool run` and on compute nodes the plan is made. Plain Snakemake makes it here."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        self._held = ExitStack()
        self._plain = PLAN_VARIABLE not in os.environ
        if self._plain:
            atexit.register(self._held.close)
            try:
                self.plan = self._make_plan(config)
            except InputError as error:
                print(f"Error: {error}", file=sys.stderr)
                sys.exit(2)
            os.environ[PLAN_VARIABLE] = str(self.plan.folder)
        else:
            self.plan = Plan.load(Path(os.environ[PLAN_VARIABLE]))

    def _make_plan(self, config: Mapping[str, Any]) -> Plan:
        # Snakemake tells a Snakefile nothing of its targets until after it is read.
        flags = parse_args(sys.argv[1:])[1]
        if flags.directory:
            raise InputError("--directory is not supported: set `out` in the configuration")
        forced = [name.removesuffix("_shard") for name in flags.forcerun or ()]
        forced += flags.targets if flags.force else []
        place = ", ".join(map(str, flags.configfile or ())) or "the configuration"
        request = Request(
            loading.from_mapping(config, place),
            until=[name for name in (*flags.targets, *(flags.until or ())) if name in STAGES],
            force=[name for name in STAGES if flags.forceall or name in forced],
            cores=flags.cores or 1,
            on_cluster=launch.is_remote(flags.executor),
            dry_run=flags.dryrun or flags.list_rules or flags.dag or flags.rulegraph,
        )
        if not request.dry_run:
            self._held.enter_context(locks.owning(request.path("out")))
        return plan_run(request) or Plan(self._empty_folder(), {}, ClusterSettings(), False)

    def _empty_folder(self) -> Path:
        return Path(self._held.enter_context(tempfile.TemporaryDirectory()))

    def start(self) -> None:
        if self._plain:
            self._held.enter_context(progress.showing(self.plan))

    def succeed(self) -> None:
        if self._plain:
            self._held.close()
            if status := launch.summarize(self.plan.run_folder):
                sys.exit(status)

    def fail(self) -> None:
        if self._plain:
            self._held.close()
            try:
                launch.explain_failure(self.plan)
            except InputError as error:
                raise WorkflowError(str(error)) from error
