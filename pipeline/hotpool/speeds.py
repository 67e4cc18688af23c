"""This machine's speeds, as `hotpool doctor` saves them and estimates read them."""

import json
import os
import platform
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median

from platformdirs import user_cache_path

from hotpool import disk
from hotpool.version import __version__

VARIABLE = "HOTPOOL_SPEEDS"
# In place of a step: saving a result. It stands for all the work that is Python and files.
SAVE = "saving"


@dataclass(frozen=True)
class Speed:
    """`slowness` is the time that a step took, over the time that its `cost` expects."""

    step: str
    device: str
    per_second: float
    unit: str
    slowness: float


def speeds_file() -> Path:
    """The file of speeds. Each machine has its own, since a cluster's nodes share a home folder."""
    named = os.environ.get(VARIABLE)
    default = user_cache_path("hotpool") / f"speeds-{platform.node()}.json"
    return disk.expanded(named) if named else default


def as_record(speeds: list[Speed]) -> str:
    return json.dumps({"version": __version__, "speeds": list(map(asdict, speeds))}, indent=2)


def name_of(step: object) -> str:
    """Steps of one class, such as I3D's two streams, share a speed."""
    return type(step).__name__


def saved_speeds(on_cluster: bool = False) -> list[Speed]:
    """The saved speeds, or none if their file is missing, damaged or of another version's costs."""
    if on_cluster and not os.environ.get(VARIABLE):
        # A login node says nothing about the nodes that will compute.
        return []
    try:
        record = json.loads(speeds_file().read_bytes())
        speeds = [Speed(**speed) for speed in record["speeds"]]
        usable = record["version"] == __version__ and all(0 < s.slowness < 1e6 for s in speeds)
    except (OSError, ValueError, KeyError, TypeError):
        return []
    return speeds if usable else []


def slowness(speeds: list[Speed], step: str, device: str) -> float:
    """A step that was not timed is taken to be as slow as the others on that device."""
    measured = {speed.step: speed.slowness for speed in speeds if speed.device == device}
    return measured.get(step) or median(measured.values() or [1.0])
