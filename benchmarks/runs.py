"""Run folders for the rows that time the pipeline rather than a kernel."""

import atexit
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchmarks.row import Bench, Unavailable

if TYPE_CHECKING:
    from hotpool.runs.request import Request
    from hotpool.runs.run import Run


def scratch_folder() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="hotpool-bench-"))
    atexit.register(shutil.rmtree, folder)
    return folder


def pin(cores: int) -> None:
    """Keep this process to `cores` cores, so that its decoders cannot borrow a spare one."""
    available = sorted(os.sched_getaffinity(0))
    if len(available) < cores:
        raise Unavailable(f"needs {cores} cores")
    os.sched_setaffinity(0, available[:cores])


def linked(clips: Sequence[Path]) -> Path:
    folder = scratch_folder()
    for number, clip in enumerate(clips):
        (folder / f"{number:04}{clip.suffix}").symlink_to(clip.resolve())
    return folder


def request(source: Path, bench: Bench, settings: dict[str, Any], until: str = "") -> "Request":
    from hotpool.runs.request import Request
    from hotpool.settings import loading

    values = {"preset": "laptop", "device": bench.device, "input": source, "out": scratch_folder()}
    typed = loading.from_mapping(values | settings, "the benchmark")
    return Request(typed, until=[until] if until else [])


def prepared(wanted: "Request") -> "Run":
    from hotpool.errors import InputError
    from hotpool.runs.request import prepare

    try:
        return prepare(wanted)[0]
    except InputError as error:
        raise Unavailable(str(error)) from error


def compute(run: "Run", names: Sequence[str], bench: Bench) -> None:
    """What a job does for these steps, from nothing: decoding, computing, saving and packing."""
    from hotpool.execution.cached import run_step
    from hotpool.steps.base import Machine

    for name in names:
        cache = run.cache_of(name)
        shutil.rmtree(cache.folder, ignore_errors=True)
        cache.refresh()
        for fold in run.folds_of(name):
            run_step(run, name, fold, run.videos, Machine(bench.device, bench.threads))


def hotpool(*arguments: object) -> None:
    if find_spec("snakemake") is None:
        raise Unavailable("snakemake is not installed")
    command = [sys.executable, "-m", "hotpool", *map(str, arguments)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
