"""Resident memory, from Linux's /proc. `getrusage` would include the peak of the parent process."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path


def reset_peak() -> None:
    Path("/proc/self/clear_refs").write_text("5")


def peak_mb() -> float:
    """This process's peak since `reset_peak`."""
    return _megabytes(_status(Path("/proc/self"))["VmHWM"])


def descendants_mb(ancestor: int) -> float:
    """What a process's children and their children hold now, together."""
    children = defaultdict(list)
    for folder in Path("/proc").glob("[0-9]*"):
        # A process may end between the listing and the reading.
        with suppress(OSError):
            status = _status(folder)
            children[int(status["PPid"])].append(status)

    def below(parent: int) -> float:
        # One that has ended, and has not been waited for, has no VmRSS.
        return sum(
            _megabytes(child.get("VmRSS", "0 kB")) + below(int(child["Pid"]))
            for child in children[parent]
        )

    return below(ancestor)


def _status(process: Path) -> dict[str, str]:
    lines = (process / "status").read_text(errors="replace").splitlines()
    return dict(line.split(":", 1) for line in lines)


def _megabytes(field: str) -> float:
    return int(field.split()[0]) / 1024
