"""From what the user typed to a `Run`: settings resolved, input read, files hashed."""

import shutil
import sys
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from rich.progress import track

from hotpool.console import console
from hotpool.datasets.catalog import Catalog, Folds, Video
from hotpool.datasets.loading import load_catalog
from hotpool.datasets.splits import make_folds
from hotpool.errors import InputError
from hotpool.settings import Settings, loading
from hotpool.settings.loading import Layer
from hotpool.steps.graph import with_inputs
from hotpool.store.files import read_json, write_json
from hotpool.store.hashing import FileHashes
from hotpool.video.boxes import read_boxes
from hotpool.workflow.run import STATE, Run


@dataclass(frozen=True)
class Request:
    """`typed` has the user's own settings, with `input`, `out` and perhaps `preset`."""

    typed: Layer
    until: Collection[str] = ()
    force: Collection[str] = ()
    cores: int = 1
    on_cluster: bool = False
    dry_run: bool = False

    def path(self, key: str) -> Path:
        if key not in self.typed or self.typed[key].value is None:
            raise InputError(f"the configuration needs `{key}`, a path")
        return Path(str(self.typed[key].value)).expanduser().absolute()


def resolve_device(settings: Settings, on_cluster: bool = False) -> str:
    """A login node says nothing about the nodes that will compute."""
    if on_cluster:
        wanted = "cuda" if settings.cluster.gpu_partition else "cpu"
        return wanted if settings.device == "auto" else settings.device
    if settings.device != "cpu" and gpu_count():
        return "cuda"
    if settings.device == "cuda":
        raise InputError("device is cuda, but torch finds no GPU on this machine")
    return "cpu"


def gpu_count() -> int:
    # Importing torch takes seconds, and without NVIDIA's driver there is nothing for it to find.
    if not (shutil.which("nvidia-smi") or Path("/dev/nvidiactl").exists()):
        return 0
    import torch

    return torch.cuda.device_count()


def resolve_settings(
    typed: Layer, on_cluster: bool = False, preset: str | None = None, precision: str | None = None
) -> tuple[Settings, str, str | None]:
    """Settings with no `auto` device or precision, their preset, and what `auto` precision is.

    `preset` and `precision` are those that the run folder remembers.
    """
    if "preset" in typed and typed["preset"].value:
        preset = str(typed["preset"].value).lower()
    if preset is None:
        device = resolve_device(loading.validate(loading.from_preset("laptop") | typed), on_cluster)
        preset = "gpu" if device == "cuda" else "laptop"
    settings = loading.validate(loading.from_preset(preset) | typed)
    resolved = {"device": resolve_device(settings, on_cluster)}
    if (settings.i3d.precision, resolved["device"]) == ("int8", "cuda"):
        raise InputError("i3d.precision int8 is for CPUs: set device=cpu, or choose float16")
    if settings.i3d.precision == "auto":
        precision = precision or _auto_precision(resolved["device"], on_cluster)
        resolved["i3d.precision"] = precision
    return loading.changed(settings, resolved, "resolved settings"), preset, precision


def _auto_precision(device: str, on_cluster: bool) -> str:
    if on_cluster:
        return "float16" if device == "cuda" else "float32"
    from hotpool.backbones.precision import auto_precision

    return auto_precision(device)


def prepare(request: Request) -> tuple[Run, dict[str, int]]:
    """The run, not yet saved, and the size of each file. A dry run downloads and writes nothing."""
    folder, source = request.path("out").resolve(), request.path("input")
    earlier = read_json(folder / STATE) if (folder / STATE).exists() else {}
    settings, preset, precision = resolve_settings(
        request.typed, request.on_cluster, earlier.get("preset"), earlier.get("auto_precision")
    )
    catalog, kind = load_catalog(source, settings.source)
    settings = loading.changed(settings, {"source": kind}, "resolved settings")
    generations = dict(earlier.get("generations", {}))
    for stage in set(request.force):
        generations[stage] = generations.get(stage, 0) + 1

    hashes = FileHashes(folder / "cache" / "hashes.json")
    run = Run(
        folder,
        str(source),
        preset,
        settings,
        catalog.videos,
        _folds(catalog, settings, folder, request.dry_run) if settings.classify else {},
        checksums={},
        generations=generations,
        auto_precision=precision,
    )
    models = _model_files(run, request)
    box_files = list(dict.fromkeys(video.boxes for video in run.videos if video.boxes))
    paths = [video.path for video in run.videos] + box_files
    unread = hashes.look(paths + [path for files in models.values() for path in files])
    for path in box_files:
        if path in unread or path in hashes.errors:
            read_boxes(Path(path))
    if request.dry_run and not earlier:
        # Nothing is cached, so the estimate need not wait for every video to be read.
        hashes.checksums.update({path: path for path in unread})
    else:
        reading = hashes.read(unread, remember=not request.dry_run)
        quiet = len(unread) < 1000 or not console.is_terminal
        for _ in track(reading, "hashing", len(unread), console=console, disable=quiet):
            pass
    for path in (path for files in models.values() for path in files if path in hashes.errors):
        raise InputError(f"{path}: {hashes.errors[path].strerror}")
    run.checksums = {path: hashes.checksums[path] for path in paths if path in hashes.checksums}
    run.models = {name: [hashes.checksums[p] for p in files] for name, files in models.items()}
    run.unopened = {
        video.id: _why_unopened(video, hashes.errors[video.path], source)
        for video in run.videos
        if video.path in hashes.errors
    }
    return run, hashes.sizes


def wanted_steps(run: Run, until: Collection[str]) -> list[str]:
    """The steps of these stages, with those before them; all that are needed by default."""
    for stage in set(until) - {step.stage for step in run.steps.values()} - {"report"}:
        why = "the settings turn it off" + ("" if run.folds else ", or it needs labels")
        raise InputError(f"cannot run until {stage}: {why}")
    names = {name for name, step in run.steps.items() if step.stage in until}
    if not until or "report" in until:
        names.update(run.needed())
    return with_inputs(run.steps, names)


def _model_files(run: Run, request: Request) -> dict[str, list[str]]:
    """Missing weights stop only a run that would reach their step."""
    wanted = wanted_steps(run, request.until)
    found = {}
    for name, step in run.steps.items():
        try:
            files = step.model_files(download=name in wanted and not request.dry_run)
        except InputError as error:
            if name in wanted and not request.dry_run:
                raise
            if name in wanted:
                print(f"Weights are missing: {error}", file=sys.stderr)
            continue
        if files:
            found[name] = [str(file) for file in files]
    return found


def _folds(catalog: Catalog, settings: Settings, folder: Path, dry_run: bool) -> Folds:
    """The input's own, or made ones. Each number of folds keeps its own saved assignment."""
    if catalog.folds or all(video.label is None for video in catalog.videos):
        return catalog.folds
    path, count = folder / "splits.json", str(settings.split.folds)
    saved = read_json(path)["splits"] if path.exists() else {}
    before = saved.get(count, {})
    folds = make_folds(
        catalog.videos,
        before,
        folds=settings.split.folds,
        test_fraction=settings.split.test_fraction,
        seed=settings.seed,
    )
    if not dry_run:
        # A video that is taken out and put back returns to its side.
        saved[count] = {name: before.get(name, {}) | roles for name, roles in folds.items()}
        write_json(path, {"splits": saved})
    labelled = {video.id for video in catalog.videos if video.label is not None}
    return {
        name: {video: role for video, role in roles.items() if video in labelled}
        for name, roles in folds.items()
    }


def _why_unopened(video: Video, error: OSError, source: Path) -> str:
    place = f"{source.name}, line {video.line}: " if video.line else ""
    if isinstance(error, FileNotFoundError):
        hint = " (paths are relative to the manifest)" if video.line else ""
        return f"{place}no file at {video.path}{hint}"
    return f"{place}cannot read {video.path}: {error.strerror}"
