"""BORIS projects: JSON with an ethogram, and observations that each list their events."""

import gzip
import json
import math
import os
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import zip_longest
from pathlib import Path
from string import ascii_lowercase
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, FiniteFloat

from hotpool.annotations import boris_events
from hotpool.annotations.boris_events import Event, Part
from hotpool.annotations.boris_exports import read_export
from hotpool.annotations.fields import own_fields
from hotpool.annotations.marks import Reading, Scoring
from hotpool.annotations.predicted import Predicted
from hotpool.annotations.seals import UNSEALED, began_as_predictions, bout_comment, events_seal
from hotpool.csv_text import MAX_BYTES
from hotpool.errors import InputError

PLAYERS = "12345678"
# Time, subject, behaviour, modifiers and any comment. Since BORIS 8 a frame's number follows.
_Event = Annotated[
    tuple[FiniteFloat, str, str, str, Any],
    BeforeValidator(lambda cells: (*cells, "")[:5] if isinstance(cells, list) else cells),
]


class _MediaInfo(BaseModel):
    length: dict[str, FiniteFloat | None] = {}
    media_creation_time: dict[str, FiniteFloat] = {}


class _Observation(BaseModel):
    # Each player's files. An observation with no video may have an empty list instead.
    file: dict[str, list[str]] | tuple[()] = {}
    events: list[_Event] = []
    media_info: _MediaInfo = _MediaInfo()
    offset: FiniteFloat | None = Field(0, alias="time offset")
    interval: tuple[FiniteFloat, FiniteFloat] = Field((0, 0), alias="observation time interval")
    media_creation_date_as_offset: bool = False
    independent_variables: dict[str, Any] = {}
    description: Any = None


def _emptied_unless_of_media(observation: Any) -> Any:
    """Empty a live observation or one of pictures, since an event in pictures may have no time."""
    is_other = isinstance(observation, dict) and observation.get("type") in ("LIVE", "IMAGES")
    return {} if is_other else observation


class _Behaviour(BaseModel):
    code: str
    type: str
    category: str | None = None


class _Project(BaseModel):
    behaviors_conf: dict[str, _Behaviour]
    observations: dict[str, Annotated[_Observation, BeforeValidator(_emptied_unless_of_media)]]


def read_boris(reading: Reading) -> list[Scoring]:
    """A project, or a table of events that BORIS exported."""
    suffix = reading.path.suffix.lower()
    if suffix not in (".boris", ".json", ".gz"):
        return read_export(reading)
    text = _unpacked(reading.path) if suffix == ".gz" else None
    project: _Project = reading.json(_Project, "a BORIS project", text)
    ethogram = {behaviour.code: behaviour for behaviour in project.behaviors_conf.values()}
    scorings: list[Scoring] = []
    without_video, cameras = [], []
    for name, observation in project.observations.items():
        players = dict(observation.file)
        if not players.get("1"):
            without_video.append(name)
            continue
        if observation.events and sum(map(bool, players.values())) > 1:
            cameras.append(name)
        scorings += _scorings(reading, name, observation, players["1"], ethogram)
    boris_events.warn_of_unused(reading, scorings, without_video, cameras)
    return scorings


def _unpacked(path: Path) -> str:
    try:
        with gzip.open(path, "rt", encoding="utf-8") as file:
            return file.read(MAX_BYTES)
    except (OSError, EOFError, UnicodeError, zlib.error) as error:
        raise InputError(f"{path}: is not a compressed BORIS project ({error})") from error


def _scorings(
    reading: Reading,
    name: str,
    observation: _Observation,
    files: Sequence[str],
    ethogram: dict[str, _Behaviour],
) -> Iterator[Scoring]:
    """An event's time is the offset plus the player's time, which runs on through the files.

    With the files' dates as offsets, each file begins at its date instead.
    """
    info, offset = observation.media_info, observation.offset or 0
    dates = info.media_creation_time if observation.media_creation_date_as_offset else {}
    played = boris_events.parts_of(reading, name, files, [info.length.get(f) for f in files])
    parts = [p._replace(begins=offset + dates.get(p.media, p.begins)) for p in played]
    events = [_event(*event[:4], ethogram.get(event[2])) for event in observation.events]
    unknown = "is not in the ethogram, so it may be a state or a point. Add it there"
    codes = {code.strip() for code in ethogram}
    marks = [
        mark if mark.fields["label"] in codes else replace(mark, fault=unknown)
        for mark in boris_events.paired(events)
    ]
    fields = own_fields(observation.independent_variables, boris_events.EVENT_FIELDS)
    whole = Scoring(reading.path, "observation", name, files, marks, fields, ethogram=codes)
    comments = (event[4] for event in observation.events)
    whole.was_predicted = began_as_predictions(observation.description, comments)
    whole.is_as_predicted = events_seal(observation.events) in str(observation.description)
    if any(observation.interval):
        # The interval is in the player's time, and an end of 0 means that it has no end.
        start, end = (_on_the_clock(time, played, parts) for time in observation.interval)
        end = end if observation.interval[1] else math.inf
        reading.keep_within(whole, start, end, f"the time interval of {name!r}")
    return boris_events.scorings_of(whole, sorted(parts, key=lambda part: part.begins))


def _on_the_clock(time: float, played: Sequence[Part], parts: Sequence[Part]) -> float:
    """The observation's time at this time of the player."""
    number = sum(part.begins <= time for part in played[1:])
    return time - played[number].begins + parts[number].begins


def _event(time: float, subject: str, code: str, modifiers: str, of: _Behaviour | None) -> Event:
    fields = boris_events.event_fields(
        subject, code, modifiers.split("|"), (of and of.category) or ""
    )
    return Event(time, "STATE" if of and "state" in of.type.lower() else "POINT", fields)


def boris_text(recordings: Sequence[Predicted], folder: Path) -> str:
    """A project to be saved in `folder`, with an observation for each recording."""
    now = datetime.now().isoformat(timespec="seconds")
    behaviours, instants = recordings[0].behaviours, recordings[0].instants
    ethogram: dict[str, Any] = {
        str(number): {
            "type": "Point event" if name in instants else "State event",
            "key": key,
            "code": name,
            **dict.fromkeys(("description", "color", "category", "excluded", "coding map"), ""),
            "modifiers": {},
        }
        for number, (name, key) in enumerate(
            zip_longest(behaviours, ascii_lowercase[: len(behaviours)], fillvalue="")
        )
    }
    project = {
        "project_format_version": "7.0",
        "project_name": "Predictions",
        "project_date": now,
        "project_description": UNSEALED,
        "time_format": "hh:mm:ss",
        "behaviors_conf": ethogram,
        "observations": {r.key: _observation(r, folder, now) for r in recordings},
        **{name: {} for name in ("subjects_conf", "independent_variables", "coding_map")},
        **{name: [] for name in ("behavioral_categories", "behaviors_coding_map")},
        "converters": {},
    }
    # BORIS reads a project in the computer's own encoding, so only ASCII is safe.
    return json.dumps(project, indent=1, ensure_ascii=True) + "\n"


def _observation(recording: Predicted, folder: Path, now: str) -> dict[str, Any]:
    # BORIS also looks beside the project, so both can move to another computer together.
    media = os.path.relpath(recording.path, folder)
    events: list[list[Any]] = []
    for bout in recording.bouts:
        comment = bout_comment(bout)
        events.append([bout.start_seconds, "", bout.label, "", comment])
        if bout.label not in recording.instants:
            events.append([bout.end_seconds, "", bout.label, "", ""])
    return {
        "type": "MEDIA",
        "date": now,
        "description": events_seal(events),
        "file": {player: [media] * (player == "1") for player in PLAYERS},
        "time offset": 0.0,
        "observation time interval": recording.stretch or (0, 0),
        "events": sorted(events, key=lambda event: event[0]),
        "independent_variables": {},
        "visualize_spectrogram": False,
        "visualize_waveform": False,
        "close_behaviors_between_videos": False,
        "media_info": {
            "length": {media: round(recording.file_seconds, boris_events.DIGITS)},
            "fps": {media: round(recording.fps, boris_events.DIGITS)},
            "hasVideo": {media: True},
            "hasAudio": {media: _has_sound(recording.path)},
            "offset": {"1": 0.0},
        },
    }


def _has_sound(path: str) -> bool:
    import av

    from hotpool.media_file import open_container

    try:
        with open_container(path) as container:
            return bool(container.streams.audio)
    except (av.FFmpegError, OSError):
        return False
