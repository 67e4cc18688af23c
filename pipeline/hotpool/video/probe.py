"""Check a video and measure it, without risk to the calling process."""

from pathlib import Path

from hotpool import disk
from hotpool.errors import VideoError
from hotpool.tiff import TIFF_SUFFIXES
from hotpool.video.isolation import isolated
from hotpool.video.record import Outdated, Record

GLANCE_SECONDS = 10


def probe(path: str | Path, timeout_seconds: float = 60) -> Record:
    """Decode every frame of a file or a folder of frames. Raises `VideoError` with the cause."""
    [record] = isolated(_task(path, "scan"), Path(path).absolute(), timeout_seconds=timeout_seconds)
    return record


def presume(path: str | Path, timeout_seconds: float = 60) -> Record:
    """The record of an undamaged file, without decoding it. Raises `VideoError` on any doubt.

    A later reading by that record may raise it too. `probe` then tells what the file really holds.
    """
    task = "hotpool.video.presuming:presume"
    [record] = isolated(task, Path(path).absolute(), timeout_seconds=timeout_seconds)
    return record


def glance(path: str | Path) -> tuple[float, int, int, int] | None:
    """(seconds, frames, width, height) as the header has them, or None. Good for estimates only."""
    task = _task(path, "glance")
    try:
        found = list(isolated(task, Path(path).absolute(), timeout_seconds=GLANCE_SECONDS))
    except VideoError:
        return None
    return found[0] if found else None


def count_packets(path: str | Path, timeout_seconds: float = 60) -> int:
    """How many packets a video file has. A packet is nearly always a frame. Nothing is decoded."""
    task = "hotpool.video.scanning:count_packets"
    [count] = isolated(task, Path(path).absolute(), timeout_seconds=timeout_seconds)
    return count


def keeps_beat(path: str | Path, timeout_seconds: float = 60) -> bool:
    """Whether frame n is sure to come n gaps after second 0. Nothing is decoded."""
    task = _task(path, "keeps_beat")
    [answer] = isolated(task, Path(path).absolute(), timeout_seconds=timeout_seconds)
    return answer


def is_read_otherwise(path: str | Path, old: Record | str, timeout_seconds: float = 60) -> Outdated:
    """How today's reading differs from a record, or a cause of refusal, by earlier rules."""
    task = f"hotpool.video.changes:{'failure' if isinstance(old, str) else 'record'}_is_outdated"
    [answer] = isolated(task, Path(path).absolute(), old, timeout_seconds=timeout_seconds)
    return answer


def _task(path: str | Path, name: str) -> str:
    if disk.is_dir(path):
        return f"hotpool.video.folders:{name}"
    is_tiff = Path(path).suffix.lower() in TIFF_SUFFIXES
    return f"hotpool.video.{'stacks' if is_tiff else 'scanning'}:{name}"
