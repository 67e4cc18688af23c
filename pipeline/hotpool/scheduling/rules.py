"""What the Snakefile calls."""

import atexit
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from hotpool import disk
from hotpool.errors import InputError
from hotpool.runs.request import Request
from hotpool.runs.state import STATE
from hotpool.scheduling import arguments, launch, planning
from hotpool.scheduling.plan import Plan
from hotpool.scheduling.supervision import PLAN_VARIABLE, Supervisor
from hotpool.settings import loading
from hotpool.steps.stages import STAGES
from hotpool.store.files import read_json


def find_supervisor(config: Mapping[str, Any]) -> tuple[Supervisor, Callable[[], None]]:
    """The supervisor of the plan that the rules are made from, and a function for the run's end.

    The Snakefile calls that function when Snakemake is done.
    """
    if Supervisor.current:
        return Supervisor.current, lambda: None
    if PLAN_VARIABLE in os.environ:
        # A compute node, which runs one job of a plan that is supervised elsewhere.
        supervisor = Supervisor(Plan.load(Path(os.environ[PLAN_VARIABLE])))
        atexit.register(supervisor.jobs.close)
        return supervisor, lambda: None
    # Plain Snakemake has no caller of ours to make the plan, and to say how the run ended.
    supervisor = _plan_here(config)

    @_exit_on_bad_input()
    def end() -> None:
        # With --touch, Snakemake calls this though there is no run.
        if Supervisor.current and (status := launch.conclude(supervisor)):
            sys.exit(status)

    return supervisor, end


@contextmanager
def _exit_on_bad_input() -> Iterator[None]:
    """Print an `InputError` and exit with 2, where Snakemake would give a traceback and 1."""
    try:
        yield
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)


@_exit_on_bad_input()
def _plan_here(config: Mapping[str, Any]) -> Supervisor:
    from snakemake.cli import parse_config
    from snakemake.common.configfile import load_configfile

    atexit.register((held := ExitStack()).close)
    # Snakemake tells a Snakefile nothing of its targets until after it is read.
    flags = arguments.parse(sys.argv[1:])
    files = [(str(file), load_configfile(file)) for file in flags.configfile or ()]
    typed = _typed(config, [*files, ("--config", parse_config(flags.config))])
    for key, (value, place) in typed.items():
        if key in loading.NAME_KEYS and type(value) in (int, float):
            arguments.warn(
                f"{place}: Snakemake reads {key} as the number {value}. To keep a name as it is "
                "typed, quote it in a configuration file."
            )
    request = arguments.amended(Request(typed), flags)
    arguments.warn_of_lost_files(flags)
    for file, values in files:
        if values.get("out") == config.get("out"):
            _check_out(Path(file).absolute(), request)
    if not request.dry_run:
        supervisor = held.enter_context(launch.supervised(request))
        threads = max((stage.threads for stage in supervisor.plan.stages.values()), default=1)
        if request.on_cluster and threads > (flags.cores or threads):
            arguments.warn(f"a job gets {flags.cores} cores at most. Add --cores {threads}.")
        return supervisor
    stages = {}
    if config and (flags.dag or flags.rulegraph or flags.filegraph or flags.d3dag):
        with redirect_stdout(sys.stderr):
            stages = planning.dry_run(request)
    elif config:
        planning.dry_run(request)
    # Snakemake still wants a rule for each target.
    empty = Path(held.enter_context(tempfile.TemporaryDirectory()))
    rules = list(dict.fromkeys([*STAGES, *stages, *request.until]))
    return Supervisor(Plan(folder=empty, rules=rules, stages=stages))


def _typed(
    config: Mapping[str, Any], layers: list[tuple[str, Mapping[str, Any]]]
) -> loading.TypedSettings:
    """The settings in Snakemake's `config`, which it merged from `layers`, with `--config` last.

    Snakemake keeps both a dotted key and its nested twin. Here the one from the later layer wins.
    """
    source = ", ".join(name for name, values in layers if values) or "the configuration"
    each = [loading.from_mapping(values, name) for name, values in layers]
    typed: loading.TypedSettings = {}
    for key, value in config.items():
        found = loading.from_mapping({key: value}, source)
        for twin in found.keys() & typed.keys():
            found[twin] = next((layer[twin] for layer in each[::-1] if twin in layer), found[twin])
        typed |= found
    # Snakemake's --config leaves as text what YAML and --set read as no value.
    for key, (value, place) in each[-1].items():
        # Outside a section, `~` is the home folder.
        if value in ("null", "Null", "NULL") or ("." in key and value in ("~", "")):
            typed |= loading.from_mapping({key: None}, place)
    return typed


def _check_out(config: Path, request: Request) -> None:
    """The configuration in a copied or moved run still names the folder that it came from."""
    if "out" not in request.typed or not disk.is_file(config.parent / STATE):
        return
    here, out = config.parent.resolve(), request.path("out").resolve()
    state = read_json(here / STATE)
    if not disk.is_file(out / STATE):
        if state.get("planned_in") == str(out):
            arguments.warn(
                f"{config}: its run has moved from {out}, where a new one now begins. To go on "
                f"with the old one, set `out` to {config.parent}."
            )
    elif here != out and read_json(out / STATE).get("identifier") == state.get("identifier"):
        raise InputError(
            f"{config}: lies in a copy of the run {request.path('out')}, which its `out` still "
            f"names. Set `out` to {config.parent}, or use the original's configuration"
        )
