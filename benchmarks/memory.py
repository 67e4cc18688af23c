"""Resident memory, from Linux's /proc. `getrusage` would include the peak of the parent process."""

from contextlib import suppress
from pathlib import Path


def reset_peak() -> None:
    Path("/proc/self/clear_refs").write_text("5")


def peak_mb() -> float:
    """This process's peak since `reset_peak`."""
    return _megabytes(_status(Path("/proc/self"))["VmHWM"])


def descendants_mb(parent: int) -> float:
    """What a process's children and their children hold now, together.

    It reads no other process: a scan of them all takes a tenth of a core from the timed work.
    """
    total = 0.0
    # A process may end between the listing and the reading.
    with suppress(OSError):
        for listing in Path(f"/proc/{parent}/task").glob("*/children"):
            for child in listing.read_text().split():
                # One that has ended, and has not been waited for, has no VmRSS.
                held = _status(Path("/proc", child)).get("VmRSS", "0 kB")
                total += _megabytes(held) + descendants_mb(int(child))
    return total


def _status(process: Path) -> dict[str, str]:
    lines = (process / "status").read_text(errors="replace").splitlines()
    return dict(line.split(":", 1) for line in lines)


def _megabytes(field: str) -> float:
    return int(field.split()[0]) / 1024
