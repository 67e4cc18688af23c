"""Hugging Face models beside a plain transformers loop, and search over many windows.

Both sides of a model's row decode the same frames of the `laptop` preset's windows. Loading the
model is left out. The models must be in the Hugging Face cache, or within reach.
"""

import shutil
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any
from unittest.mock import patch

import numpy as np

from benchmarks import runs
from benchmarks.row import Bench, Rate, Row, Unavailable

if TYPE_CHECKING:
    from hotpool.runs.run import Run

IMAGE_MODEL, VIDEO_MODEL = "google/siglip2-base-patch16-224", "microsoft/xclip-base-patch32"
# What windows share grows with a clip's length, so a few clips would not be typical.
CLIPS = 8
SEARCHED_VIDEOS, WINDOWS_EACH = 10_000, 10
# X-CLIP's results for all the videos would take 5 GB, so the videos share this many.
DISTINCT_RESULTS = 500
TEXT = "a person pushing a cart"


def _decoded_run(models: list[str], precision: str, bench: Bench) -> "Run":
    settings = {"i3d.streams": [], "hub.models": models, "hub.precision": precision}
    run = runs.prepared(runs.request(runs.linked(bench.clips[:CLIPS]), bench, settings, "i3d"))
    runs.compute(run, ["decode"], bench)
    return run


def _step_name(model: str) -> str:
    return f"hub_{model.rpartition('/')[2]}"


def ours(model: str, precision: str, bench: Bench) -> Callable[[], np.ndarray]:
    from hotpool.steps.base import Machine
    from hotpool.steps.hub import Hub
    from hotpool.store.result import Result

    if precision == "int8" and bench.device != "cpu":
        raise Unavailable("int8 is for CPUs")
    run, name = _decoded_run([model], precision, bench), _step_name(model)
    compute = Hub(run.settings, model).load({}, Machine(bench.device, bench.threads))

    def pooled(video: Any) -> np.ndarray:
        return Result.gather(compute(video, run.inputs(name, video, None)))["pooled"]

    # A job compares its first batch with float32, which belongs to loading.
    pooled(run.videos[0])
    return lambda: np.concatenate([pooled(video) for video in run.videos])


def plain_loop(model: str, bench: Bench) -> Callable[[], np.ndarray]:
    """For each window: the model's processor, and one pass in float32."""
    import torch
    import transformers

    from hotpool.backbones.hub import HubBackbone
    from hotpool.backbones.hub_files import locate
    from hotpool.steps.decode import open_clip
    from hotpool.steps.views import clip_views, windows_of
    from hotpool.video.view_blocks import decoded_views

    run, folder = _decoded_run([model], "float32", bench), locate(model, download=False)
    settings, frames_of = run.settings, HubBackbone(folder).frames_of
    processor = transformers.AutoImageProcessor.from_pretrained(folder)
    network = transformers.AutoModel.from_pretrained(folder).to(bench.device)
    embed = network.get_video_features if model == VIDEO_MODEL else network.get_image_features

    def windows(video: Any) -> Iterator[list[np.ndarray]]:
        inputs = run.inputs(_step_name(model), video, None)
        clip = open_clip(video, inputs, settings)
        planned = windows_of(len(clip), settings)
        chosen = [frames_of(window, len(clip), settings.hub.frame_step) for window in planned]
        needed, size = np.unique(np.concatenate(chosen)), clip.resized(settings.video.short_side)
        views = decoded_views(clip.take(needed), size, clip_views(clip, inputs, settings))
        frames = {number: view[0] for number, view in zip(needed, views, strict=True)}
        return ([frames[number] for number in numbers] for numbers in chosen)

    @torch.inference_mode()
    def pooled(frames: list[np.ndarray]) -> np.ndarray:
        pixels = processor(frames, return_tensors="pt").pixel_values.to(bench.device)
        return embed(pixels).pooler_output.mean(0).cpu().numpy()

    pooled(next(windows(run.videos[0])))
    return lambda: np.stack([pooled(frames) for v in run.videos for frames in windows(v)])


def _cosine_lost(found: np.ndarray, expected: np.ndarray) -> float:
    lengths = np.linalg.norm(found, axis=1) * np.linalg.norm(expected, axis=1)
    return float(1 - ((found * expected).sum(1) / lengths).min())


def _searched_run(bench: Bench) -> "Run":
    """A saved run whose cache holds random features in the shapes of both models'."""
    from hotpool.datasets.loading import CLOCK_SLACK_SECONDS

    run = _decoded_run([VIDEO_MODEL, IMAGE_MODEL], "auto", bench)
    videos = [
        replace(run.videos[0], id=f"{n}.mp4", path=f"/{n}.mp4") for n in range(SEARCHED_VIDEOS)
    ]
    checksums = {v.path: f"{n % DISTINCT_RESULTS:064x}" for n, v in enumerate(videos)}
    # A search checks that its input folder has not been touched since the run.
    (source := run.folder / "videos").mkdir()
    for video in videos:
        (source / video.id).touch()
    run = replace(run, input=str(source), videos=videos, checksums=checksums)
    run.listed_at = time.time() + CLOCK_SLACK_SECONDS
    run.save()
    random: Callable[..., Any] = partial(np.random.default_rng(0).standard_normal, dtype=np.float32)
    seconds = np.arange(WINDOWS_EACH)[:, None] + np.array([0.0, 2.0])

    def result(model: str) -> dict[str, np.ndarray]:
        if model == IMAGE_MODEL:
            return {"seconds": seconds, "pooled": random((WINDOWS_EACH, 768))}
        context = random((WINDOWS_EACH, 49, 512)).astype(np.float16)
        pooled = random((WINDOWS_EACH, 512))
        return {"seconds": seconds, "pooled": pooled, "prompt_context": context}

    for model in run.settings.hub.models:
        name = _step_name(model)
        keys = [run.key(name, video) for video in videos[:DISTINCT_RESULTS]]
        for key in keys:
            run.cache_of(name).compute(key, partial(result, model), compressed=())
        run.cache_of(name).pack(keys)
    return run


def search(first: bool, bench: Bench) -> Callable[[], Any]:
    """All that the command does but loading the models. The `first` has to gather the index."""
    from hotpool.runs.run import Run
    from hotpool.words.models import load_towers, text_steps
    from hotpool.words.search import Search

    run = _searched_run(bench)
    towers = load_towers(text_steps(run.folder, run.settings), run.models)

    def call() -> Any:
        if first:
            shutil.rmtree(run.folder / "cache" / "search", ignore_errors=True)
        with patch("hotpool.words.search.load_towers", lambda *_: towers):
            return Search(Run.load(run.folder)).best(TEXT, 10)

    call()
    return call


def read_each_video(bench: Bench) -> Callable[[], Any]:
    """Only the products of each stored window with a vector: no text is embedded or adapted."""
    run = _searched_run(bench)
    names = [_step_name(model) for model in run.settings.hub.models]

    def products(name: str, video: Any) -> np.ndarray:
        pooled = run.result(name, video)["pooled"]
        return pooled @ pooled[0] / np.linalg.norm(pooled, axis=1)

    return lambda: np.concatenate([products(n, video) for n in names for video in run.videos])


def _model_rows(title: str, model: str, target: float) -> list[Row]:
    baseline = partial(plain_loop, model)
    return [
        Row(
            f"{title}, {precision}",
            "a transformers loop",
            baseline,
            partial(ours, model, precision),
            target,
            error=_cosine_lost,
            error_name="1 - least cosine",
            error_limit=0.01,
            repeats=1,
            rate=Rate(len, "windows"),
        )
        for precision in ("auto", "int8", "float32")
    ]


_WINDOWS = SEARCHED_VIDEOS * WINDOWS_EACH
ROWS = [
    *_model_rows("SigLIP 2", IMAGE_MODEL, 3),
    *_model_rows("X-CLIP", VIDEO_MODEL, 1),
    Row(
        f"search, {_WINDOWS:,} windows",
        "reading each video",
        read_each_video,
        partial(search, False),
        target=1,
        rate=Rate(_WINDOWS, "windows", target=_WINDOWS),
    ),
    Row(
        f"first search, {_WINDOWS:,} windows",
        "reading each video",
        read_each_video,
        partial(search, True),
        target=1 / 4,
        repeats=1,
    ),
]
