"""What Snakemake's Slurm plugin needs to be told, or leaves undone."""

import atexit
import re
import shutil
import subprocess
from importlib.util import find_spec
from logging import LogRecord

from hotpool.bundled import SLURM_PROFILE
from hotpool.errors import InputError

# The plugin leaves up to this long between two looks at the queue.
LONGEST_POLL_SECONDS = 180


def profile_arguments() -> list[str]:
    if find_spec("snakemake_executor_plugin_slurm") is None:
        raise InputError("--profile slurm needs hotpool's `slurm` extra to be installed")
    if not shutil.which("sbatch"):
        raise InputError("--profile slurm needs sbatch; run it on the cluster's login node")
    from snakemake_executor_plugin_slurm.job_status_query import get_min_job_age

    # The plugin would wait for ever on a job that squeue forgot between two looks.
    if 0 < (get_min_job_age() or 0) <= LONGEST_POLL_SECONDS:
        return ["--profile", str(SLURM_PROFILE), "--slurm-status-command", "sacct"]
    return ["--profile", str(SLURM_PROFILE)]


def cancel_at_exit(record: LogRecord) -> None:
    """Hears the name that the plugin gives to all of a run's jobs.

    When it is interrupted, the plugin cancels the jobs that it knows of, and its threads then go
    on to submit the rest. Python waits for those threads before it calls `atexit`'s functions.
    """
    if named := re.match(r"SLURM run ID: (\S+)", str(record.msg)):
        atexit.register(subprocess.run, ["scancel", "--name", named[1]], capture_output=True)
