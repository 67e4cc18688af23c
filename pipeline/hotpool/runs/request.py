"""From what the user typed to a `Run`: the input read, and its files hashed."""

import re
import time
import unicodedata
import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rich.progress import track

from hotpool import disk
from hotpool.console import console
from hotpool.datasets.catalog import Catalog, Video, first_few
from hotpool.datasets.folder import refuse_broken_links
from hotpool.datasets.loading import load_catalog, manifest_checksum
from hotpool.errors import InputError
from hotpool.runs import forcing, rereading, shared_cache
from hotpool.runs.moving import real_place
from hotpool.runs.resolving import resolve_settings, unresolved_settings
from hotpool.runs.run import Run
from hotpool.runs.state import HASHES, STATE, State
from hotpool.settings import Settings, loading
from hotpool.settings.forgotten import forgotten_settings, kept_settings
from hotpool.settings.loading import TypedSettings
from hotpool.settings.unused import Circumstances, unused_settings
from hotpool.steps.graph import all_steps, steps_until
from hotpool.store.files import read_json
from hotpool.store.hashing import FileHashes
from hotpool.tasks import task_of
from hotpool.tasks.folds import SPLITS, changed_sides, settle_folds
from hotpool.tasks.renaming import listing
from hotpool.video.boxes import read_boxes


@dataclass(frozen=True)
class Request:
    """`typed` has the user's own settings, with `input`, `out` and perhaps `cache` and `preset`."""

    typed: TypedSettings
    until: Collection[str] = ()
    force: Collection[str] = ()
    cores: int = 1
    on_cluster: bool = False
    dry_run: bool = False
    # Snakemake's arguments, and whether they ask to see its own output.
    snakemake: Sequence[str] = ()
    verbose: bool = False

    def path(self, key: str) -> Path:
        if key not in self.typed or self.typed[key].value is None:
            raise InputError(f"the configuration needs `{key}`, a path")
        value, place = self.typed[key]
        if isinstance(value, bool | list):
            raise InputError(f"{place}: {key} is {value}, and must be one path")
        return disk.expanded(str(value)).absolute()


def prepare(request: Request) -> tuple[Run, dict[str, int]]:
    """The run, not yet saved, and the size of each file. A dry run downloads and writes nothing."""
    folder, source = request.path("out").resolve(), request.path("input")
    earlier = read_json(folder / STATE) if disk.exists(folder / STATE) else {}
    how = unresolved_settings(request.typed, earlier.get("preset"))
    task, reading = task_of(how), how.reading.model_dump()
    last = State.from_saved(folder, earlier) if earlier else None
    before = last.settings if last else None
    if before and "reading.columns" not in request.typed:
        reading["columns"] = before.reading.columns
    as_read, listed_at = manifest_checksum(source), time.time()
    catalog, kind = load_catalog(
        source, how.source, samples=task.samples, bouts=task.rows_are_bouts, **reading
    )
    earlier_videos, earlier_checksums = (last.videos, last.checksums) if last else ([], {})
    refuse_broken_links(source, earlier_videos, catalog.videos)
    # A user's own features meet no I3D, and asking for the CPU's precision would import torch.
    precision = earlier.get("auto_precision") or ("float32" if kind == "features" else None)
    hub = earlier.get("settings", {}).get("hub")
    settings, preset, precision = resolve_settings(
        request.typed, request.on_cluster, earlier.get("preset"), precision, hub
    )
    settled = {"source": kind, "reading.columns": reading["columns"]}
    settings = loading.changed(settings, settled, "resolved settings")
    if before and preset == earlier.get("preset"):
        kept = kept_settings(request.typed, settings, before, preset)
        for notice in (*forgotten_settings(request.typed, settings, before), *kept):
            console.print(notice)
    if kind == "videos" and settings.video.region == "person" and not settings.boxes.enabled:
        _check_boxes(catalog, source)
    models = _model_files(settings, request, catalog.warnings)
    hashes = FileHashes(folder / HASHES)
    paths = [path for video in catalog.videos for path in (video.path, video.boxes) if path]
    cache = request.path("cache") if "cache" in request.typed else None
    shared = shared_cache.choose(folder, cache, earlier.get("shared_cache"), not earlier)
    has_cache = bool(earlier) or (shared is not None and disk.is_dir(shared))
    weights = [path for files in models.values() for path in files]
    _hash(hashes, catalog, [*paths, *weights], request, has_cache)

    # A file that is out of reach keeps its last checksum, so that `clean` spares its results.
    # In a project that has moved, the input may list it at its old or at its new place.
    known = earlier.get("checksums", {}) | earlier_checksums | hashes.checksums
    checksums = {path: known[path] for path in paths if path in known}
    listed = partial(listing, earlier_videos, earlier_checksums)
    is_drawn_anew = not (catalog.folds or disk.exists(folder / SPLITS))
    folds = settle_folds(catalog, checksums, settings, folder, not request.dry_run, listed)
    if last and is_drawn_anew and (changed := changed_sides(last.folds, folds)):
        console.print(
            f"{folder / SPLITS} is not there, so a run draws the split again. {changed:,} video(s) "
            "change sides, and the scores cannot be compared with the last run's."
        )
    run = Run(
        folder,
        str(source),
        preset,
        settings,
        catalog.videos,
        folds,
        checksums,
        unopened=catalog.unusable
        | {
            video.id: _why_unopened(video, hashes.errors[video.path], source)
            for video in catalog.videos
            if video.path in hashes.errors
        },
        generations=dict(earlier.get("generations", {})),
        auto_precision=earlier.get("auto_precision") if kind == "features" else precision,
        shared_cache=shared,
        reread=dict(earlier.get("reread", {})),
        untrained_folds={} if settings.classify else catalog.folds,
        identifier=earlier.get("identifier", "") if earlier else uuid.uuid4().hex,
        manifest_checksum=as_read,
        planned_in=str(folder),
        input_place=real_place(source),
        listed_at=listed_at,
    )
    run.was_divided = earlier.get("was_divided", any(map(run.is_divided, run.folds)))
    circumstances = Circumstances(
        source,
        labelled=any(video.label is not None for video in catalog.videos),
        own_folds=bool(catalog.folds) and not catalog.are_folds_made,
        on_cluster=request.on_cluster,
        until=request.until,
        earlier=before,
    )
    unused = unused_settings(request.typed, settings, preset, circumstances)
    run.input_warnings = [*catalog.warnings, *unused]
    run.plugins = {p.id: p.stamp() for step in run.steps.values() for p in step.plugins()}
    for name, files in models.items():
        for path in set(files) & hashes.errors.keys():
            raise InputError(f"{path}: {hashes.errors[path].strerror}")
        if files:
            run.models[name] = [hashes.checksums[path] for path in files]
            run.models[name] += [correction.mark for correction in run.steps[name].corrections()]
            run.input_warnings += run.steps[name].model_warnings()
    # Weights that are out of reach keep their last checksums too.
    for name in (run.steps.keys() - models.keys()) & earlier.get("models", {}).keys():
        run.models[name] = earlier["models"][name]
    if resumed := forcing.resumable(run, _known(run, request.force)):
        console.print(
            f"Resuming the unfinished --force of {', '.join(sorted(resumed))}, whose results so "
            f"far stay. To start afresh, delete {run.folder / forcing.NOTE}."
        )
    for stage in set(request.force) - resumed:
        # Another run may use the next number, in a cache that this one shares now or later.
        run.generations[stage] = max(run.generations.get(stage, 0) + 1, time.time_ns() // 1000)
    rereading.note_outdated(run)
    return run, hashes.sizes


def wanted_steps(run: Run, until: Collection[str]) -> list[str]:
    """The steps of these stages, with those before them; all that are needed by default."""
    for stage in _known(run, until) - {step.stage for step in run.steps.values()}:
        why = "the settings turn it off" + ("" if run.folds else ", or it needs labels")
        raise InputError(f"cannot run until {stage}: {why}")
    return steps_until(run.steps, until)


def _known(run: Run, stages: Collection[str]) -> set[str]:
    for stage in set(stages) - run.scopes.keys():
        raise InputError(f"no stage {stage!r} (there are {', '.join(run.scopes)})")
    return set(stages)


def _check_boxes(catalog: Catalog, source: Path) -> None:
    """Warn of videos without boxes, or raise if none has any.

    This is for a run that crops to people, and has no detector.
    """
    lacking = [video.id for video in catalog.videos if not video.boxes]
    if len(lacking) == len(catalog.videos):
        raise InputError("video.region is person: set boxes.enabled=true, or add a boxes column")
    if lacking:
        catalog.warnings.append(
            f"{source}: video.region is person, but {first_few(lacking)} has no boxes, so its "
            "centre is taken."
        )


def _hash(
    hashes: FileHashes, catalog: Catalog, paths: list[str], request: Request, has_cache: bool
) -> None:
    """Checksum the files. New box files are also read, so that a bad one stops the run early."""
    unread = hashes.look(paths)
    for path in dict.fromkeys(video.boxes for video in catalog.videos):
        if path in unread or path in hashes.errors:
            read_boxes(Path(path))
    if request.dry_run and not has_cache:
        # Nothing is cached, so the estimate need not wait for every video to be read.
        hashes.checksums.update({path: path for path in unread})
        return
    reading = hashes.read(unread, remember=not request.dry_run)
    quiet = len(unread) < 1000 or not console.is_terminal
    for _ in track(reading, "hashing", len(unread), console=console, disable=quiet):
        pass


def _model_files(settings: Settings, request: Request, warnings: list[str]) -> dict[str, list[str]]:
    """The paths of each step's pretrained files, for the steps whose files are at hand.

    Missing weights stop only a run that would reach their step. A dry run warns instead.
    """
    steps = all_steps(settings)
    wanted = steps_until(steps, request.until)
    found = {}
    for name, step in steps.items():
        try:
            files = step.model_files(download=name in wanted and not request.dry_run)
            found[name] = [str(file) for file in files]
        except InputError as error:
            if name in wanted and not request.dry_run:
                raise
            if name in wanted:
                warnings.append(f"A run would stop: {error}")
    return found


def _why_unopened(video: Video, error: OSError, source: Path) -> str:
    place = f"{source.name}, line {video.line}: " if video.line else ""
    if isinstance(error, FileNotFoundError):
        hint = " (paths are relative to the manifest)" if video.line else ""
        if video.line and re.search(r"/[A-Za-z]:/", video.path):
            hint = " (for another computer's paths, use `hotpool manifest table`)"
        spellings = (unicodedata.normalize(form, video.path) for form in ("NFC", "NFD"))
        if any(disk.exists(path) for path in spellings):
            hint = " (its name there has the accents in another Unicode form, as macOS saves them)"
        return f"{place}no file at {video.path}{hint}"
    return f"{place}cannot read {video.path}: {error.strerror}"
