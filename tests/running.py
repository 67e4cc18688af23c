"""Running the command on inputs small enough for tests.

`hotpool` runs it in the test's own process, which has imported the libraries already. Use
`hotpool_process` only where processes are the subject: Snakemake, signals, locks and limits.
"""

import json
import os
import subprocess
import sys
from contextlib import chdir, redirect_stdout, suppress
from io import StringIO
from unittest.mock import patch

import yaml
from click.testing import CliRunner

from hotpool.cli import main
from hotpool.errors import InputError
from hotpool.store import packs

TINY = {
    "preset": "laptop",
    "video": {"short_side": 48, "crop": 48},
    "windows": {"lengths": [16, 24], "rates": [1]},
    "i3d": {"precision": "float32"},
    "idt": {"max_trajectories": 200},
    "dictionary": {"words": 8, "components": 4, "sample": 1000},
    "pooling": {"size": 32},
}
COMMAND = [sys.executable, "-m", "hotpool"]


def hotpool(*arguments, status=0, **options):
    """The command's output and errors together, once it has ended with this status."""
    return invoke(*arguments, status=status, **options).output


def invoke(*arguments, status=0, env=None, cwd=None, input=None):
    """click's result, which has `stdout` and `stderr` apart. `env` is the whole environment."""
    with (
        patch.dict(os.environ, dict(os.environ if env is None else env), clear=True),
        chdir(cwd or "."),
        patch("hotpool.scheduling.launch.call_snakemake", carry_out),
        patch("hotpool.scheduling.job_server.JobServer.start"),
    ):
        result = CliRunner().invoke(
            main, list(map(str, arguments)), input, catch_exceptions=False, prog_name="hotpool"
        )
    assert result.exit_code == status, result.output
    return result


def carry_out(supervisor, request):
    """What the Snakefile's rules do with a plan, one job after another and on one thread.

    A job is not tried again: any error but bad input reaches the test.
    """
    # Not at the top: tests/released/write.py imports this file with the released package.
    from hotpool.scheduling import job, progress

    plan = supervisor.plan
    assert not plan.on_cluster, "only `hotpool_process` submits jobs"
    with progress.showing(plan, bars=False), suppress(InputError):
        for name, stage in plan.stages.items():
            for shard in range(stage.shards):
                with redirect_stdout(StringIO()), job._stopping_on_bad_input(plan):
                    job.run_shard(plan, name, shard, threads=1)
            job.publish(plan, name)
            (plan.folder / f"{name}.done").touch()


def hotpool_process(*arguments, status=0, **options):
    """Like `hotpool`, in a process of its own and through Snakemake."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=3600,
        **options,
    )
    assert done.returncode == status, done.stdout
    return done.stdout


def write_tiny_config(path, **more):
    path.write_text(yaml.safe_dump({**TINY, **more}))
    return path


def cached(folder):
    """Every result in a run's packs, as (stage, key, pack): a recomputed one shows as new."""
    return {
        (pack.parts[-3], key, pack.name)
        for pack in folder.glob("cache/*/*/*.h5")
        for key in packs.read_index(pack) or {}
    }


def metrics(folder):
    return json.loads((folder / "metrics.json").read_text())
