import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.processes import starting
from tests.running import COMMAND


class Slurm:
    """The private cluster of slurm.sh, whose processes all descend from `pid`."""

    def __init__(self, folder, pid):
        self.folder, self.pid = Path(folder), pid
        path = f"PATH={folder}/bin:{os.environ['PATH']}"
        self.inside = ["nsenter", "--net", "--uts", "--target", str(pid), "env", path]
        self.inside.append(f"SLURM_CONF={folder}/slurm.conf")

    def ask(self, *command):
        return subprocess.check_output([*self.inside, *command], text=True)

    def wrap(self, command, line):
        """From now on, this line of shell runs before the command."""
        path = self.folder / "bin" / command
        path.write_text(f'#!/bin/sh\n{line}\nexec {shutil.which(command)} "$@"\n')
        path.chmod(0o755)

    def jobs(self, folder, stage=""):
        """What the scheduler knows of a run's jobs, oldest first."""
        lines = self.ask("scontrol", "show", "job", "--oneliner").splitlines()
        lines = [line for line in lines if f"WorkDir={folder}/" in line]
        jobs = [dict(re.findall(r"(?:^| )(\w+)=(\S*)", line)) for line in lines]
        jobs.sort(key=lambda job: int(job["JobId"]))
        return [job for job in jobs if job["Comment"].startswith(f"rule_{stage}")]


@pytest.fixture
def slurm():
    # Not under tmp_path, which can be too long for the name of a socket.
    with tempfile.TemporaryDirectory() as folder:
        command = ["sh", Path(__file__).with_name("slurm.sh"), folder]
        # Leaving this block closes the script's input, and waits for the cluster to end.
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as script:
            assert script.stdout.readline() == b"ready\n", "see the top of tests/cluster/slurm.sh"
            yield Slurm(folder, script.pid)


@pytest.fixture
def submit(slurm, seeded):
    """Starts a hotpool command with `--profile slurm`."""
    flags = ["--profile", "slurm", "--set", "cluster.threads=1"]
    with starting() as start:
        yield lambda name, *more: start(*slurm.inside, *COMMAND, name, *flags, *more)
