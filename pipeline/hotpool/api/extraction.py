"""`hotpool.extract`: from one video to its features, with no run folder."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from hotpool import disk
from hotpool.api.host import apart_from_host
from hotpool.api.names import feature_steps, video_at, with_boxes
from hotpool.datasets import cells
from hotpool.errors import InputError, VideoError
from hotpool.execution.chain import Chain
from hotpool.runs.resolving import resolve_settings
from hotpool.settings import Settings, loading
from hotpool.steps.base import Step
from hotpool.steps.graph import all_steps, with_inputs


def extract(
    video: str | os.PathLike[str],
    /,
    settings: Settings | Mapping[str, Any] | None = None,
    *,
    preset: str | None = None,
    fps: float | str | None = None,
    box_file: str | os.PathLike[str] | None = None,
    **sections: Any,
) -> dict[str, dict[str, np.ndarray]]:
    """What `hotpool run` would cache for this video: `extract(path)["i3d_rgb"]["pooled"]`.

    Settings go over the preset's, as a run's own, a mapping such as `{"windows.stride": 8}`, or
    keywords such as `windows={"stride": 8}`. The networks stay loaded until the settings change.
    `fps` is the video's true rate and `box_file` its person boxes, as in a manifest.
    Raises `InputError` for a wrong setting, and `VideoError` for a video that cannot be used.
    """
    if isinstance(settings, Settings):
        settings = settings.model_dump()
    if not isinstance(settings, Mapping | None):
        raise InputError(
            f"hotpool.extract: settings are a mapping or a run's `settings`, not {settings!r}. "
            "A preset is given as preset=NAME"
        )
    typed: loading.TypedSettings = {}
    for values in (settings or {}, sections, {"preset": preset} if preset else {}):
        typed |= loading.from_mapping(values, "hotpool.extract")
    resolved = loading.changed(resolve_settings(typed)[0], {"source": "videos"}, "hotpool.extract")
    if (rate := cells.fps(str(fps))) is None and fps is not None:
        raise InputError(f"hotpool.extract: fps is {fps!r}. Give a rate such as 30 or '30000/1001'")
    # As text, since `disk.expanded` would turn an empty name into the working folder.
    wanted = replace(video_at(os.path.expanduser(video)), fps=rate)  # noqa: PTH111
    wanted = with_boxes(wanted, disk.expanded(box_file) if box_file else None)
    steps = _needed_steps(resolved)
    files = [path for step in steps.values() for path in step.model_files(download=True)]
    chain = _loaded(resolved, tuple((path, path.stat().st_mtime_ns) for path in files))
    for doubt in (doubt for step in steps.values() for doubt in step.model_warnings()):
        warnings.warn(doubt, stacklevel=2)
    causes: list[str] = []
    if resolved.video.region == "person" and not (box_file or resolved.boxes.enabled):
        causes.append("video.region is person, but with no box_file the centre is taken")
    try:
        with apart_from_host(resolved), chain.of_video(wanted, warn=causes.append) as results:
            # Given from here, a warning names the caller's line.
            for cause in causes:
                warnings.warn(f"{video}: {cause}", stacklevel=2)
            return {title: dict(results[name]) for title, name in feature_steps(steps).items()}
    except VideoError as error:
        raise VideoError(f"{video}: {error}", error.transient) from None


def _needed_steps(settings: Settings) -> dict[str, Step]:
    steps = all_steps(settings, fitted=False)
    return {name: steps[name] for name in with_inputs(steps, set(feature_steps(steps).values()))}


@lru_cache(maxsize=1)
def _loaded(settings: Settings, stamps: tuple[tuple[Path, int], ...]) -> Chain:
    """The chain for these settings. `stamps` makes it load again when the weights' files change."""
    return Chain(list(_needed_steps(settings).values()), {}, settings.device)
