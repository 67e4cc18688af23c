"""What `run.json` holds."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from hotpool import disk
from hotpool.datasets.catalog import Folds, Source, Video
from hotpool.datasets.loading import lists_other_videos, manifest_checksum
from hotpool.datasets.origins import origin_warnings
from hotpool.errors import InputError
from hotpool.runs.moving import is_there, listed_paths, moved_files, moved_input, real_place
from hotpool.settings import Settings
from hotpool.settings.hub import FORMER_VALUES
from hotpool.store.files import read_json, write_json
from hotpool.tasks import task_of
from hotpool.video.record import Outdated

STATE = "run.json"
# The folders in a run folder that only hotpool writes to.
OWN_FOLDERS = ("cache", "compare", "features", "folds", "logs", "work")
# The checksums of the run's files, remembered by their sizes and times.
HASHES = Path("cache", "hashes.json")


def missing_cache(root: str, folder: Path) -> InputError:
    return InputError(
        f"{root}: the shared cache of {folder} is not there. Mount it, name its new place with"
        " `hotpool run --cache`, or make an empty folder there to compute the features again"
    )


def require_own_cache(folder: Path) -> None:
    if (own := folder / "cache").is_symlink() and not disk.exists(own):
        raise InputError(
            f"{own}: links to {own.readlink()}, which is not there. Mount it, or delete the link "
            "to compute everything again"
        )


def saved_videos(columns: Mapping[str, list[Any]]) -> list[Video]:
    rows = zip(*columns.values(), strict=True)
    return [Video(**dict(zip(columns, row, strict=True))) for row in rows]


def saved_settings(state: Mapping[str, Any]) -> Settings:
    """The settings in a saved `run.json`.

    Format version 1 lacks some settings, whose defaults are not what its runs did. Those get the
    values that such a run used.
    """
    values = dict(state["settings"])
    if values.get("hub", {}).get("models"):
        values["hub"] = FORMER_VALUES | values["hub"]
    read_a_manifest = any(state["videos"].get("line", ()))
    if state["format_version"] == 1 and read_a_manifest:
        values["reading"] = {"columns": "basic"}
    return Settings.model_validate(values)


@dataclass
class State:
    folder: Path
    input: str
    preset: str
    settings: Settings
    videos: list[Video]
    folds: Folds
    # The checksum of each video and box file, by path.
    checksums: dict[str, str]
    # The cause, by id, for the videos whose file could not be opened.
    unopened: dict[str, str] = field(default_factory=dict)
    # Checksums of each step's pretrained files.
    models: dict[str, list[str]] = field(default_factory=dict)
    # The `stamp` of each plug-in, by id, so that the run opens after an upgrade.
    plugins: dict[str, str] = field(default_factory=dict)
    # For each stage that was forced, a number that each forcing raises.
    generations: dict[str, int] = field(default_factory=dict)
    # What `i3d.precision: auto` came to mean here.
    auto_precision: str | None = None
    # The folder that holds its features, if that is not its own cache.
    shared_cache: str | None = None
    # By checksum, which results of a file that an earlier release cached are outdated.
    reread: dict[str, Outdated] = field(default_factory=dict)
    # Warnings about the input and the settings. Those about one video's frames are kept with its
    # results.
    input_warnings: list[str] = field(default_factory=list)
    # The input's own folds, if nothing is trained. Other tools' layouts are split by them.
    untrained_folds: Folds = field(default_factory=dict)
    # Random, to tell this run from another that has had the same path. Older runs have none.
    identifier: str = ""
    # The checksum that `input` had when it was read, if it is a manifest.
    manifest_checksum: str | None = None
    # Where the folder was when it read `input`, which may since have been moved or copied with it.
    planned_in: str | None = None
    # The `real_place` of `input` when it was read, since a link or a folder on its path may have
    # gone since.
    input_place: str | None = None
    # When the run began to read `input`, in seconds since 1970.
    listed_at: float = 0
    # Whether some fold divided a recording in the first run that noted it.
    was_divided: bool | None = None

    @classmethod
    def load(cls, folder: Path, needs_features: bool = True) -> Self:
        """A trained model can be used without the features, and so without a shared cache."""
        if not disk.is_file(folder / STATE):
            raise InputError(f"{folder}: not a run folder (it has no {STATE})")
        require_own_cache(folder)
        loaded = cls.from_saved(folder, read_json(folder / STATE))
        if needs_features:
            loaded.require_cache()
        return loaded

    @classmethod
    def from_saved(cls, folder: Path, saved: Mapping[str, Any]) -> Self:
        # Format version 1 lacks the last fields.
        values = {name: saved[name] for name in _SAVED if name in saved}
        values |= {"settings": saved_settings(saved), "videos": saved_videos(saved["videos"])}
        state = cls(folder.resolve(), **values)
        state._follow_input()
        return state

    def _follow_input(self) -> None:
        """If the run folder was moved or copied with its input, use the input and files there.

        In a copy of a whole project, it is the copy's files that the user goes on to edit.
        """
        typed, place = self.input, self.input_place or real_place(Path(self.input))
        if not is_there(typed) and is_there(place):
            self.input = place
        if not self.planned_in or self.planned_in == str(self.folder):
            return
        if not (found := moved_input([place, typed], then := self.planned_in, self.folder)):
            return
        source, project = found
        listed: dict[str, str] = {}
        with suppress(InputError, OSError):
            listed = listed_paths(source, self.videos, self.settings)
        checksum = manifest_checksum(source)
        # The listed paths are trusted only if the manifest is unedited, since an edit may give an
        # id another file.
        trusted = listed if checksum == self.manifest_checksum else {}
        moved = moved_files(self.checksums, trusted, project, then, self.folder)
        is_own_manifest = checksum is not None and checksum == self.manifest_checksum
        if not (is_own_manifest or any(map(is_there, [*listed.values(), *moved.values()]))):
            # With none of the run's videos, it may be another study's input of the same name.
            return
        self.input, self.input_place = str(source), real_place(source)
        self.planned_in = str(self.folder)
        self.checksums = {moved.get(path, path): sum_ for path, sum_ in self.checksums.items()}
        self.videos = [
            replace(v, path=moved.get(v.path, v.path), boxes=moved.get(v.boxes or "", v.boxes))
            for v in self.videos
        ]

    def require_cache(self) -> None:
        if self.shared_cache and not disk.is_dir(self.shared_cache):
            raise missing_cache(self.shared_cache, self.folder)

    @cached_property
    def input_changes(self) -> list[str]:
        """Warnings for a command that uses the run, if its labels have been edited since."""
        path, samples = Path(self.input), task_of(self.settings).samples
        edited = f"{path} changed after {self.folder} read it. Repeat `hotpool run`."
        if self.manifest_checksum and (now := manifest_checksum(path)):
            return origin_warnings(path) + [edited] * (now != self.manifest_checksum)
        source: Source = "features" if self.settings.source == "features" else "videos"
        return [edited] * lists_other_videos(path, source, self.videos, self.listed_at, samples)

    def warnings_about_input(self) -> list[str]:
        """The warnings that hold now, and then those from when the input was read."""
        return [*self.input_changes, *self.input_warnings]

    def save(self) -> None:
        state = {name: getattr(self, name) for name in _SAVED}
        state["settings"] = self.settings.model_dump(mode="json")
        state["videos"] = {f.name: [getattr(v, f.name) for v in self.videos] for f in fields(Video)}
        write_json(self.folder / STATE, state)

    @property
    def splits(self) -> Folds:
        """The run's folds, or the input's own if the run trains nothing and so has none."""
        return self.folds or self.untrained_folds

    @cached_property
    def by_id(self) -> dict[str, Video]:
        return {video.id: video for video in self.videos}

    def members(self, fold: str | None) -> list[Video]:
        """A fold's videos, with the unlabelled ones, which every fold predicts."""
        if fold is None:
            return self.videos
        return [v for v in self.videos if v.id in self.folds[fold] or v.label is None]


_SAVED = [f.name for f in fields(State) if f.name != "folder"]
