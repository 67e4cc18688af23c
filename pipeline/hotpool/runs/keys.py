"""The key of each result, from the saved state alone. Released keys must keep their values."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from hotpool.datasets.catalog import Video
from hotpool.runs.state import State
from hotpool.steps.base import Step
from hotpool.steps.graph import with_inputs
from hotpool.store.hashing import LENGTH, digest
from hotpool.store.step_cache import PROVENANCE
from hotpool.video.record import Outdated

SETTINGS_HASH_LENGTH = 16


class Lineage(NamedTuple):
    """What a step's results depend on, directly or not. `video_steps` may end with the step."""

    settings_hash: str
    video_steps: tuple[str, ...]
    fits: tuple[str, ...]
    per_segment: bool
    reads_boxes: bool


def step_folders(cache: Path) -> list[Path]:
    """The steps' folders in a cache, without any folders of a user's that have similar names."""
    named = cache.glob(f"*/{'[0-9a-f]' * SETTINGS_HASH_LENGTH}/")
    return [folder for folder in named if _has_results(folder)]


def _has_results(folder: Path) -> bool:
    hashed = f"{'[0-9a-f]' * LENGTH}*.h5"
    return any(any(folder.glob(pattern)) for pattern in (PROVENANCE, hashed, f"*/{hashed}"))


def identity(state: State, step: Step) -> dict[str, Any]:
    stamps = [state.plugins.get(plugin.id) or plugin.stamp() for plugin in step.plugins()]
    return {
        "step": step.name,
        "version": step.version,
        "settings": step.identity(),
        "weights": state.models.get(step.name, []),
        "generation": state.generations.get(step.stage, 0),
    } | ({"plugins": stamps} if stamps else {})


def lineages(state: State, steps: Mapping[str, Step]) -> dict[str, Lineage]:
    found: dict[str, Lineage] = {}
    for name, step in steps.items():
        earlier = [found[other].settings_hash for other in step.derives_from()]
        read = [steps[other] for other in with_inputs(steps, {name})]
        found[name] = Lineage(
            digest([identity(state, step), earlier])[:SETTINGS_HASH_LENGTH],
            tuple(s.name for s in read if s.per_video),
            tuple(s.name for s in read if not s.per_video and s is not step),
            any(s.per_segment for s in read),
            any(s.reads_boxes for s in read),
        )
    return found


def content(state: State, video: Video, lineage: Lineage) -> str:
    """All that a step can tell of a video: never its id or its path."""
    checksum = state.checksums[video.path]
    text = f"{checksum}/{video.member or ''}"
    if (outdated := state.reread.get(checksum)) and _is_affected(state, outdated, video, lineage):
        text += " reread"
    if lineage.per_segment:
        text += f"@{video.start_seconds or 0.0}-{video.end_seconds}{timing(video)}"
    if lineage.reads_boxes and video.boxes:
        text += f"+{state.checksums[video.boxes]}"
    return text


def _is_affected(state: State, outdated: Outdated, video: Video, lineage: Lineage) -> bool:
    if outdated == "record":
        return lineage.video_steps == ("decode",)
    if outdated == "segments":
        return lineage.per_segment and bool(video.start_seconds)
    if outdated == "native":
        # Boxes and trajectories are found at the video's own rate, whatever the setting.
        is_native = state.settings.video.fps == "native" or {"boxes", "idt"} & {
            *lineage.video_steps
        }
        return lineage.per_segment and video.is_segment and bool(is_native)
    return outdated


def timing(video: Video) -> str:
    """The manifest's rate and frame numbers. Empty without them, as in released keys."""
    given = (video.fps, video.start_frame, video.end_frame)
    return "" if given == (None, None, None) else str(given)
