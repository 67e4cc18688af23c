"""The installed libraries, decoders and weights."""

import platform
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path

from packaging.requirements import Requirement

from hotpool.doctor.findings import Finding, Status, examined
from hotpool.errors import InputError
from hotpool.version import __version__

CODECS = ("h264", "hevc", "mpeg4", "vp9", "av1", "prores", "mjpeg")
OPENCV_BUILDS = [f"opencv{c}-python{h}" for c in ("", "-contrib") for h in ("-headless", "")]
FRAMES, SIZE = 8, (160, 120)
# The largest mean error of a decoded pixel, out of 255. Compression moves a drawn pixel by about 5,
# and the next frame differs by about 17.
MOST_PIXEL_ERROR = 10


def versions() -> Iterator[Finding]:
    yield Finding("versions", "hotpool", "ok", __version__)
    yield Finding("versions", "Python", "ok", f"{platform.python_version()}, {platform.platform()}")
    try:
        requirements = list(map(Requirement, metadata.requires("hotpool") or ()))
    except metadata.PackageNotFoundError:
        yield Finding("versions", "libraries", "warning", "not checked: hotpool is not installed")
        return
    for wanted in requirements:
        if not wanted.marker or wanted.marker.evaluate({"extra": ""}):
            yield Finding("versions", wanted.name, *_version(wanted, "broken"))
        elif wanted.marker.evaluate({"extra": "hub"}):
            yield Finding("versions", f"{wanted.name} (hub models)", *_version(wanted, "warning"))
    yield examined("versions", "scheduling", _snakemake_starts)
    if find_spec("transformers"):
        yield examined("versions", "hub models", _hub_imports)


def _snakemake_starts() -> tuple[Status, str]:
    from hotpool.scheduling import arguments, launch

    # Parsing its arguments makes Snakemake load each of its plug-ins.
    arguments.parse([*arguments.ALWAYS, "--workflow-profile", "none"])
    launch.require_user_cache()
    return "ok", "Snakemake and its plug-ins load, and can write their cache"


def _hub_imports() -> tuple[Status, str]:
    """Import the libraries that Hugging Face models need.

    torchvision goes first, because transformers hides the cause when that does not suit torch.
    """
    for name in filter(find_spec, ("torchvision", "timm")):
        import_module(name)
    import_module("transformers.models.vit.modeling_vit")
    return "ok", "their libraries load"


def _version(wanted: Requirement, fault: Status) -> tuple[Status, str]:
    remedy = f"pip install '{wanted.name}{wanted.specifier}'"
    names = OPENCV_BUILDS if wanted.name in OPENCV_BUILDS else [wanted.name]
    found = [package.version for name in names for package in metadata.distributions(name=name)]
    if not found:
        return fault, f"not installed: {remedy}"
    if not wanted.specifier.contains(found[0], prereleases=True):
        return fault, f"{found[0]} is too old: {remedy}"
    return "ok", found[0]


def decoders(folder: Path) -> Iterator[Finding]:
    yield examined("decoders", "codecs", _codecs)
    for name in ("pyav", "decord") if find_spec("decord") else ("pyav",):
        yield examined("decoders", name, partial(_decode, name, folder / f"{name}.avi"))


def _codecs() -> tuple[Status, str]:
    import av

    if missing := [codec for codec in CODECS if codec not in av.codecs_available]:
        return "warning", f"this build of PyAV lacks {', '.join(missing)}"
    return "ok", ", ".join(CODECS)


def _decode(decoder: str, path: Path) -> tuple[Status, str]:
    import numpy as np

    from hotpool.doctor.drawn import drawn_frames, write_drawn_clip
    from hotpool.video.clip import Clip
    from hotpool.video.probe import probe

    write_drawn_clip(path, FRAMES, SIZE)
    frames = np.stack(list(replace(Clip.cut(path, probe(path)), decoder=decoder).frames()))
    drawn = drawn_frames(FRAMES, SIZE).astype(float)
    if frames.shape != drawn.shape or np.abs(frames - drawn).mean() > MOST_PIXEL_ERROR:
        return "broken", "gives other frames than those that were drawn"
    return "ok", "gives the frames that were drawn"


def pretrained() -> Iterator[Finding]:
    for stream in ("rgb", "flow"):
        yield examined("weights", f"I3D {stream}", partial(_weights, stream))


def _weights(stream: str) -> tuple[Status, str]:
    from hotpool.backbones import weights

    try:
        path = weights.locate(stream, download=False)
    except InputError:
        return "warning", f"not in {weights.folder()}: `hotpool weights` downloads them"
    try:
        weights.load(path, stream)
    except InputError as error:
        return "broken", str(error)
    return "ok", weights.describe(path)
