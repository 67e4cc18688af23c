"""ActivityNet's JSON: a `database` of true segments, or the `results` that a model submits."""

import json
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, AliasChoices, BaseModel, BeforeValidator, Field, FiniteFloat

from hotpool.annotations.marks import Mark, Reading, Scoring
from hotpool.annotations.predicted import Predicted
from hotpool.annotations.seals import UNSEALED, is_as_written
from hotpool.datasets.catalog import Role, first_few
from hotpool.datasets.cells import ROLE_WORDS
from hotpool.datasets.manifest import STRETCH_ID
from hotpool.datasets.split_names import role_in_name
from hotpool.errors import InputError


class _Segment(BaseModel):
    segment: tuple[FiniteFloat, FiniteFloat]
    label: str | int


class _Entry(BaseModel):
    subset: Annotated[str, AfterValidator(str.strip)] = ""
    duration: FiniteFloat | None = Field(
        None, validation_alias=AliasChoices("duration", "duration_second")
    )
    annotations: list[_Segment] | None = None


class _File(BaseModel):
    database: dict[str, _Entry] = {}
    results: dict[str, list[_Segment]] = {}
    is_bare: bool = False
    # Our own key: the start and end of what was predicted, where that is not the whole video.
    hotpool_stretches: dict[str, tuple[FiniteFloat, FiniteFloat]] = {}


def _in_database(file: Any) -> Any:
    """Wrap a file's entries in a `database` if they stand bare, as in MMAction2's copies."""
    entries = file.values() if isinstance(file, dict) else [None]
    is_bare = all(isinstance(entry, dict) and "annotations" in entry for entry in entries)
    return {"database": file, "is_bare": True} if is_bare else file


def read_activitynet(reading: Reading) -> list[Scoring]:
    shape = Annotated[_File, BeforeValidator(_in_database)]
    file: _File = reading.json(shape, "in ActivityNet's layout")
    entries = file.database or {id_: _Entry(annotations=s) for id_, s in file.results.items()}
    if not entries:
        raise InputError(f"{reading.path}: is not in ActivityNet's layout (it has no `database`)")
    if file.is_bare and not any(entry.subset for entry in entries.values()):
        # MMAction2 keeps each subset in a file of its own.
        for entry in file.database.values():
            entry.subset = role_in_name(reading.path.stem) or ""
    roles = _roles(reading, entries)
    is_as_predicted = bool(file.results) and (is_as_written(reading.path) or None)
    scorings = []
    for id_, entry in entries.items():
        segments = entry.annotations or []
        marks = [Mark(*s.segment, {"label": str(s.label).strip()}) for s in segments]
        role = roles.get(entry.subset)
        # Published test sets keep their segments secret, and bare copies do not say which they are.
        may_be_secret = not role and (bool(entry.subset) or file.is_bare)
        # The dataset's files have `v_` before their YouTube id.
        media = [id_, f"v_{id_}", id_.removeprefix("v_")]
        if (stretch := file.hotpool_stretches.get(id_)) and (match := STRETCH_ID.fullmatch(id_)):
            media = [match["file"]]
        scorings.append(
            Scoring(
                *(reading.path, "video", id_),
                media=media,
                marks=marks,
                fields={"subset": entry.subset, "video": id_},
                is_finished=entry.annotations is not None and not may_be_secret,
                roles={"split": role} if role else {},
                seconds=entry.duration,
                was_predicted=bool(file.results),
                is_as_predicted=is_as_predicted,
            )
        )
        if stretch:
            reading.keep_within(scorings[-1], *stretch, f"the predicted stretch of {id_}")
    return scorings


def _roles(reading: Reading, entries: dict[str, _Entry]) -> dict[str, Role]:
    """By name, the role of each subset that has segments and is named after a role."""
    subsets = {entry.subset for entry in entries.values() if entry.annotations} - {""}
    roles = {name: ROLE_WORDS[name.lower()] for name in subsets if name.lower() in ROLE_WORDS}
    if others := sorted(subsets - roles.keys()):
        reading.warn(f"the subset {first_few(map(repr, others))} is neither train, val nor test")
    if set(roles.values()) == {"val", "test"}:
        reading.warn("has no training subset, so the validation subset trains, as in THUMOS14")
        return {name: "train" if role == "val" else role for name, role in roles.items()}
    return roles


def activitynet_text(recordings: Sequence[Predicted]) -> str:
    """The `results` file that the evaluations of ActivityNet, ActionFormer and OpenTAD read."""
    results = {
        recording.key: [
            {"label": b.label, "score": b.probability, "segment": [b.start_seconds, b.end_seconds]}
            for b in recording.bouts
        ]
        for recording in recordings
    }
    outside = {"used": True, "details": f"A pretrained backbone. {UNSEALED}"}
    file: dict[str, Any] = {"version": "VERSION 1.3", "results": results, "external_data": outside}
    if stretches := {own.key: own.stretch for own in recordings if own.stretch}:
        file["hotpool_stretches"] = stretches
    return json.dumps(file, indent=1) + "\n"
