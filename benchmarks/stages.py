"""What the pipeline adds to its kernels, and how it grows with length, videos and cores."""

import contextlib
import io
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any
from unittest import mock

import cv2
import numpy as np

from benchmarks import memory, runs
from benchmarks.frames import bgr_frames
from benchmarks.row import Bench, Row, Timed

Call = Callable[[], Any]

CLIPS = 100
CORE_CLIPS = 60
SHORT_FRAMES = 100
TRAINING_VIDEOS = 200
PLANNED_VIDEOS = 25_000
# The stage and the settings, over the laptop preset, of each step that is timed.
STEPS = {
    "decode": ("decode", {}),
    "flow": ("flow", {"flow.method": "tvl1"}),
    "i3d_rgb": ("i3d", {}),
    "idt": ("idt", {}),
}


def _ready(name: str, source: Path, bench: Bench) -> Any:
    """A run in which all that the step reads is cached."""
    runs.pin(bench.threads)
    stage, settings = STEPS[name]
    run = runs.prepared(runs.request(source, bench, settings, stage))
    runs.compute(run, run.steps[name].inputs(), bench)
    return run


def whole_stage(name: str, bench: Bench) -> Call:
    run = _ready(name, runs.linked(bench.clips[:CLIPS]), bench)
    return lambda: runs.compute(run, [name], bench)


def bare_kernel(name: str, bench: Bench) -> Call:
    """The clock stops while each clip is decoded into memory, and nothing is saved."""
    from hotpool.store.result import Result
    from hotpool.video.clip import Clip

    run = _ready(name, runs.linked(bench.clips[:CLIPS]), bench)
    step, decode, decoding = run.steps[name], Clip.blocks, []

    def in_memory(*arguments: Any, **options: Any) -> Iterator[np.ndarray]:
        began = time.perf_counter()
        # The decoder only lends each block.
        blocks = [block.copy() for block in decode(*arguments, **options)]
        decoding.append(time.perf_counter() - began)
        return iter(blocks)

    def call() -> Timed:
        began = time.perf_counter()
        decoding.clear()
        compute = step.load({}, step.machine(bench.device, bench.threads))
        with mock.patch.object(Clip, "blocks", in_memory):
            for video in run.videos:
                Result.gather(compute(video, run.inputs(name, video, None)))
        if not decoding:
            raise RuntimeError(f"{name} does not read Clip.blocks, so its decoding was timed too")
        return Timed(None, time.perf_counter() - began - sum(decoding), memory.peak_mb())

    return call


def one_video(name: str, frames: int, bench: Bench) -> Call:
    """The same real frames, forwards and backwards up to a length."""
    real = (cv2.resize(frame, (320, 240)) for clip in bench.clips for frame in bgr_frames(clip))
    stretch = list(islice(real, SHORT_FRAMES))
    folder = runs.scratch_folder()
    writer = cv2.VideoWriter(
        str(folder / "long.avi"), cv2.VideoWriter.fourcc(*"XVID"), 25, (320, 240)
    )
    for frame in islice(cycle(stretch + stretch[::-1]), frames):
        writer.write(frame)
    writer.release()
    run = _ready(name, folder, bench)
    return lambda: runs.compute(run, [name], bench)


def training(videos: int, bench: Bench) -> Call:
    """adapt, describe and train, on random 1024-d features of ten classes."""
    folder, random = runs.scratch_folder(), np.random.default_rng(0)
    centres = random.normal(size=(10, 1024))
    for number in range(videos):
        features = centres[number % 10] + 8 * random.normal(size=(12, 1024))
        (folder / str(number % 10)).mkdir(exist_ok=True)
        np.save(folder / str(number % 10) / f"{number}.npy", features.astype(np.float32))
    run = runs.prepared(runs.request(folder, bench, {}))
    extraction, *fitted = run.needed()
    runs.compute(run, [extraction], bench)
    return lambda: runs.compute(run, fitted, bench)


def on_cores(cores: int, bench: Bench) -> Call:
    """The whole command, Snakemake included."""
    runs.pin(cores)
    source = runs.linked(bench.clips[:CORE_CLIPS])
    runs.prepared(runs.request(source, bench, {}))
    flags = ("--preset", "laptop", "--set", "device=cpu", "--cores", cores)
    return lambda: runs.hotpool("run", source, "--out", runs.scratch_folder(), *flags)


def planning(videos: int, bench: Bench) -> Call:
    """Reading the manifest, hashing small files, splitting, and cutting every stage into jobs."""
    from hotpool.scheduling.planning import plan_run

    folder, rows = runs.scratch_folder(), ["video,label"]
    for number in range(videos):
        (folder / f"{number}.avi").write_text(str(number))
        rows.append(f"{number}.avi,class {number % 400}")
    (folder / "videos.csv").write_text("\n".join(rows))

    def call() -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            plan_run(runs.request(folder / "videos.csv", bench, {}))

    runs.prepared(runs.request(runs.linked(bench.clips[:1]), bench, {}))
    return call


ROWS = [
    *(
        Row(
            f"stage {STEPS[name][0]}, {CLIPS} clips",
            "its bare kernel",
            partial(bare_kernel, name),
            partial(whole_stage, name),
            target=1 / 1.15,
            repeats=1,
        )
        for name in ("flow", "i3d_rgb", "idt")
    ),
    *(
        Row(
            f"length: {stage}, {10 * SHORT_FRAMES} frames",
            f"{SHORT_FRAMES} frames",
            partial(one_video, name, SHORT_FRAMES),
            partial(one_video, name, 10 * SHORT_FRAMES),
            target=1 / 11,
            memory_target=1.25,
            repeats=2,
        )
        for name, (stage, _) in STEPS.items()
    ),
    Row(
        f"training, {10 * TRAINING_VIDEOS} videos",
        f"{TRAINING_VIDEOS} videos",
        partial(training, TRAINING_VIDEOS),
        partial(training, 10 * TRAINING_VIDEOS),
        target=1 / 11,
        repeats=1,
    ),
    Row(
        f"cores: two, extracting {CORE_CLIPS} clips",
        "one core",
        partial(on_cores, 1),
        partial(on_cores, 2),
        target=1.7,
        repeats=1,
    ),
    Row(
        f"planning, {10 * PLANNED_VIDEOS:,} videos",
        f"{PLANNED_VIDEOS:,} videos",
        partial(planning, PLANNED_VIDEOS),
        partial(planning, 10 * PLANNED_VIDEOS),
        target=1 / 12,
        repeats=1,
    ),
]
