"""One folder of the cache: the results of one step under one set of settings."""

import shutil
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import h5py

from hotpool import disk
from hotpool.errors import DamagedFile, VideoError
from hotpool.store import checksums, packs, sharing
from hotpool.store.arrays import write_arrays
from hotpool.store.files import flush, scratch_file, write_json
from hotpool.store.packs import Outcome
from hotpool.store.result import Output, Result

# Merging holds a pack's contents twice on disk for a moment.
PACK_BYTES = 2 << 30
PROVENANCE = "step.json"
PIECES = "pieces"


class Entry(NamedTuple):
    pack: Path
    outcome: Outcome


class StepCache:
    """Each result is first saved loose, as a pack of one, so that a killed job loses no other.

    The folder is read once, and after that only this object's own writes are seen. In a `shared`
    folder, other runs may be saving and packing the same results. For the keys that are `given_up`,
    a transient failure stands even if one of those runs has had more luck.
    """

    def __init__(self, folder: Path, shared: bool = False, given_up: Collection[str] = ()) -> None:
        self.folder = folder
        self._shared, self._given_up = shared, given_up
        self.loose_folder = folder / "loose"

    @cached_property
    def packed(self) -> dict[str, Entry]:
        return self._entries()

    @cached_property
    def loose(self) -> dict[str, Path]:
        return {
            path.name.partition(".")[0]: path
            for path in disk.matching(self.loose_folder, packs.PATTERN)
        }

    @cached_property
    def failures(self) -> dict[str, Outcome]:
        return {key: e.outcome for key, e in self.packed.items() if e.outcome.error is not None}

    def refresh(self, without: Collection[Path] = ()) -> None:
        """See the folder as it is now, or as it will be once these packs are gone."""
        for name in ("packed", "loose", "failures"):
            self.__dict__.pop(name, None)
        if without:
            self.__dict__["packed"] = self._entries(without)

    def _entries(self, without: Collection[Path] = ()) -> dict[str, Entry]:
        entries: dict[str, Entry] = {}
        standing: dict[str, Entry] = {}
        for pack in disk.matching(self.folder, packs.PATTERN):
            if pack not in without:
                _admit(entries, pack, index := packs.read_index(pack) or {})
                tried = (key for key in self._given_up if key in index)
                standing |= {key: Entry(pack, index[key]) for key in tried if index[key].transient}
        return entries | standing

    def has_arrays(self, key: str) -> bool:
        """Whether the key has a result that is no failure, packed or loose.

        Unlike `holds`, this changes nothing, and so is safe while a run is writing.
        """
        if self.find(key) or key not in self.loose:
            return bool(self.find(key))
        outcome = (packs.read_index(self.loose[key]) or {}).get(key)
        # A loose file that is gone has just been packed.
        return outcome is None or outcome.error is None

    def packs_of(self, keys: Collection[str]) -> dict[Path, list[str]]:
        found: dict[Path, list[str]] = {}
        for key, entry in self.packed.items():
            if key in keys:
                found.setdefault(entry.pack, []).append(key)
        return found

    def damaged(self, remember: bool = False) -> list[Path]:
        found = []
        for pack in disk.matching(self.folder, packs.PATTERN):
            with suppress(FileNotFoundError):
                if not packs.is_sound(pack, remember):
                    # Refuses a newer format, whose checksums may be made in another way.
                    packs.read_index(pack)
                    found.append(pack)
        return found

    def refuse_damage(self) -> None:
        for pack in self.damaged():
            raise DamagedFile(pack)

    def is_settled(self, key: str) -> bool:
        """Whether a pack holds the result, or a failure that another try would repeat."""
        entry = self.packed.get(key)
        return entry is not None and not entry.outcome.transient

    def find(self, key: str) -> Path | None:
        """The pack that holds the result's arrays."""
        entry = self.packed.get(key)
        return entry.pack if entry and entry.outcome.error is None else None

    def read(self, key: str) -> packs.PackedResult:
        return packs.PackedResult(self.packed[key].pack, key)

    def read_loose(self, key: str) -> packs.PackedResult:
        """Open a loose result, or raise the `VideoError` that was saved in its place."""
        result = packs.index_of(packs.opened(self.loose[key]))[key]
        if result.error is not None:
            raise VideoError(result.error, transient=result.transient)
        return packs.PackedResult(self.loose[key], key)

    def pieces_of(self, key: str) -> "StepCache":
        """Where the pieces of a long video lie loose, until `compute` has saved its result."""
        return StepCache(self.folder / PIECES / key, self._shared)

    def note_provenance(self, provenance: Mapping[str, Any]) -> None:
        """Write `step.json`, which says what made these results. Call it before saving any."""
        if self._shared:
            sharing.make_folder(self.loose_folder)
        if not disk.exists(self.folder / PROVENANCE):
            write_json(self.folder / PROVENANCE, provenance, indent=2)
            self._share(self.folder / PROVENANCE)

    def _share(self, path: Path) -> None:
        if self._shared:
            sharing.share(path)

    def holds(self, key: str) -> bool:
        """Whether the result is here, packed or loose.

        A loose file is dropped if it is damaged, or records a failure that may have come from
        whatever killed its job.
        """
        if path := self.loose.get(key):
            outcome, usable = (packs.read_index(path) or {}).get(key), False
            with suppress(FileNotFoundError):
                usable = outcome is not None and not outcome.transient and packs.is_intact(path)
            if not usable:
                self.loose.pop(key).unlink(missing_ok=True)
        return key in self.loose or self.is_settled(key)

    def compute(
        self,
        key: str,
        work: Callable[[], Output],
        compressed: Collection[str],
        warns: Callable[[Result], bool] = lambda result: False,
        may_be_cut: bool = True,
    ) -> None:
        """Save what `work` gives, or its `VideoError`.

        If the video `may_be_cut`, its saved pieces are then removed, unless the failure is
        transient.
        """
        if self._shared:
            sharing.make_folder(self.loose_folder)
        pieces = self.pieces_of(key)
        saved = pieces.loose.values() if may_be_cut else ()
        indexes = [packs.read_index(path) or {} for path in saved]
        # The time that its pieces took counts too.
        began = time.perf_counter() - sum(o.seconds for index in indexes for o in index.values())
        with scratch_file(self.loose_folder) as scratch:
            with packs.create(scratch) as pack:
                try:
                    write_arrays(group := pack.create_group(key), work(), compressed)
                    checksums.add(group)
                    outcome = Outcome(time.perf_counter() - began, warns=warns(Result(group)))
                except VideoError as error:
                    del pack[key]
                    seconds = time.perf_counter() - began
                    outcome = Outcome(seconds, str(error), error.transient, warns=False)
                packs.write_index(pack, {key: outcome})
            self._share(scratch)
            name = f"{key}.{packs.name_for(scratch)}"
            self.loose[key] = scratch.replace(self.loose_folder / name)
        if may_be_cut and pieces.loose and not outcome.transient:
            shutil.rmtree(pieces.folder, ignore_errors=True)

    def pack(self, keys: Iterable[str]) -> None:
        """Merge the loose results of these keys. One that is gone was packed by another run."""
        batches: list[dict[str, Path]] = []
        size = PACK_BYTES
        wanted = [key for key in dict.fromkeys(keys) if key in self.loose]
        for key in wanted:
            if size >= PACK_BYTES:
                batches.append({})
                size = 0
            batches[-1][key] = self.loose[key]
            with suppress(FileNotFoundError):
                size += self.loose[key].stat().st_size
        for batch in batches:
            self.merge(batch)
            for key in batch:
                self.loose.pop(key).unlink(missing_ok=True)
        if any(key not in self.packed for key in wanted):
            self.refresh()

    def copy_unpacked(self, source: "StepCache", keys: Collection[str]) -> None:
        """Take what an interrupted job left of these results: loose ones, and pieces."""
        for key in [key for key in source.loose if key in keys and not self.holds(key)]:
            self._copy_loose(key, source.loose[key])
        for key in (folder.name for folder in disk.matching(source.folder, f"{PIECES}/*")):
            if key in keys and not self.holds(key):
                for piece, path in source.pieces_of(key).loose.items():
                    self.pieces_of(key)._copy_loose(piece, path)

    def _copy_loose(self, key: str, path: Path) -> None:
        """Copy a loose result here under the same name, whose checksum lets `holds` tell damage."""
        if self._shared:
            sharing.make_folder(self.loose_folder)
        # A loose file that is gone was packed by another run.
        with suppress(FileNotFoundError), scratch_file(self.loose_folder) as scratch:
            shutil.copyfile(path, scratch)
            self._share(scratch)
            self.loose[key] = scratch.replace(self.loose_folder / path.name)

    def merge(self, sources: Mapping[str, Path]) -> None:
        """Copy each key from its file into one new pack."""
        by_file: dict[Path, list[str]] = {}
        for key, path in sources.items():
            by_file.setdefault(path, []).append(key)
        outcomes = {}
        with scratch_file(self.folder) as scratch:
            with packs.create(scratch) as pack:
                for path, keys in by_file.items():
                    with suppress(FileNotFoundError), h5py.File(path, "r") as source:
                        index = packs.index_of(source)
                        for key in keys:
                            if key in source:
                                source.copy(key, pack)
                            outcomes[key] = index[key]
                packs.write_index(pack, outcomes)
            if not outcomes:
                return
            flush(scratch)
            self._share(scratch)
            merged = scratch.replace(self.folder / packs.name_for(scratch))
        packs.note_checked(merged)
        for key in outcomes:
            self.packed.pop(key, None)
        _admit(self.packed, merged, outcomes)
        self.__dict__.pop("failures", None)


def _admit(entries: dict[str, Entry], pack: Path, outcomes: Mapping[str, Outcome]) -> None:
    """Add a pack's results to `entries`. They replace only entries that are transient failures."""
    for key, outcome in outcomes.items():
        if key not in entries or entries[key].outcome.transient:
            entries[key] = Entry(pack, outcome)
