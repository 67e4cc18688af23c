"""How much memory this process and its children may use."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

MEMBERSHIPS = Path("/proc/self/cgroup")
CONTROL_GROUPS = Path("/sys/fs/cgroup")
# By controller: version 1 of control groups has a tree for each, and version 2 one with no name.
LIMIT_FILES = {"memory": "memory.limit_in_bytes", "": "memory.max"}


def allowed_bytes() -> int:
    """The machine's memory, or the less that a container or a Slurm allocation grants."""
    return int(min([psutil.virtual_memory().total, *_limits()]))


def _limits() -> Iterator[int]:
    """The memory limits of this process's control group, and of each group above it."""
    for line in MEMBERSHIPS.read_text().splitlines() if MEMBERSHIPS.exists() else ():
        _, controller, group = line.split(":", 2)
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents) if controller in LIMIT_FILES else ():
            # A container sees only part of the tree, and `max` stands for no limit.
            with suppress(OSError, ValueError):
                file = CONTROL_GROUPS / controller / folder / LIMIT_FILES[controller]
                yield int(file.read_text())
