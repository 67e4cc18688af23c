"""The demo's settings, and the one place where a backbone may stand in for another."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from hotpool import disk
from hotpool.backbones import weights
from hotpool.console import console
from hotpool.demo.clips import MOTIONS, write_clips
from hotpool.errors import InputError
from hotpool.runs.request import Request
from hotpool.runs.state import STATE
from hotpool.scheduling.launch import launch
from hotpool.settings import loading

STAND_IN = "microsoft/resnet-50"
SETTINGS = {
    "preset": "laptop",
    "video": {"short_side": 120, "crop": 112},
    "flow.method": "tvl1",
    "i3d.streams": ["rgb", "flow"],
    "dictionary": {"words": 64, "components": 16, "sample": 10_000},
}


def run_demo(out: Path, flags: Sequence[str], request: Request) -> int:
    typed = loading.from_flags(flags)
    clips = out / "clips"
    is_taken = disk.exists(out / STATE) or any(disk.matching(clips, "[!.]*"))
    if is_taken and not any(disk.exists(clips / name / f"{name}_00.mp4") for name in MOTIONS):
        raise InputError(f"{out}: holds another run, or clips of your own. Give --out a new folder")
    console.print(
        f"Writing clips of a drawn person in the classes {', '.join(MOTIONS)} to {clips}."
    )
    write_clips(clips)
    values = {**SETTINGS, **({} if "i3d.streams" in typed else _backbone())}
    typed = loading.from_mapping({**values, "input": clips, "out": out}, "the demo") | typed
    # Flow is named so that it runs even when no stream reads it.
    return launch(replace(request, typed=typed, until=("flow", "report", *request.until)))


def _backbone() -> dict[str, Any]:
    streams = []
    for stream in ("rgb", "flow"):
        try:
            weights.locate(stream, download=True)
        except InputError as error:
            console.print(f"The I3D {stream} weights could not be fetched. {error}")
            break
        streams.append(stream)
    if streams:
        return {"i3d.streams": streams}
    console.print(f"The demo uses the hub backbone {STAND_IN} instead.")
    return {"i3d.streams": [], "hub.models": [STAND_IN]}
