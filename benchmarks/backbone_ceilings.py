"""Host ceilings of the `i3d` stage: how fast it would go with a GPU that took no time.

Each side runs its GPU branch as a job does, with the `gpu` preset's crop and windows: decoding or
reading the stored flow, cropping, gathering for the upload, every call into torch, pooling over
windows, saving and packing. Loading the model is left out. `absent_gpu` has the no-op, which is the
same for both sides. A hub model has the twelve layers of its kind, but is four numbers wide.

Where cores are many, decoders run on their own, and the limit is the job's process with its one
interpreter lock. The rows "in the job's process" count that process's CPU time alone.
"""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import cv2

from benchmarks import memory, runs
from benchmarks.absent_gpu import skip_i3d_arithmetic, stand_in_for_cuda
from benchmarks.released import Released, released_runs
from benchmarks.row import Bench, Rate, Row, Timed

# The longest of the clips, since a short one has few of the preset's windows.
CLIPS = 12
SETTINGS = {"preset": "gpu", "i3d.precision": "float16", "flow.method": "dis"}
STAGES = {
    "I3D's two streams": ["i3d_rgb", "i3d_flow"],
    "I3D's RGB stream": ["i3d_rgb"],
    "a hub video model": ["hub_VideoMAE"],
    "a hub image model": ["hub_ViT"],
}


def stage(names: list[str], cores: int, bench: Bench, released: bool = False) -> Callable[[], Any]:
    """The call to time. It gives the frames in the clips, and the windows that were saved."""
    from hotpool.steps.decode import open_clip

    runs.pin(cores)
    helpers: ModuleType = released_runs() if released else runs
    bench = replace(bench, device="cpu", threads=cores)
    settings: dict[str, Any] = dict(SETTINGS)
    if family := names[0].partition("hub_")[2]:
        settings |= {"i3d.streams": [], "hub.models": [_narrow_model(family)]}
    clips = helpers.linked(sorted(bench.clips, key=_frame_count)[-CLIPS:])
    run = helpers.prepared(helpers.request(clips, bench, settings, "i3d"))
    helpers.compute(run, run.steps[names[-1]].inputs(), bench)

    stand_in_for_cuda()
    if not family:
        skip_i3d_arithmetic()
    windows: list[int] = []
    frames: dict[str, int] = {}

    def counted(compute: Any, video: Any, inputs: Any) -> Any:
        if video.id not in frames:
            frames[video.id] = len(open_clip(video, inputs, run.settings))
        for piece in compute(video, inputs):
            windows.append(len(piece.get("pooled", ())))
            yield piece

    for step in (run.steps[name] for name in names):
        loaded = partial(counted, step.load({}, step.machine("cuda", cores)))
        step.load = lambda fits, machine, loaded=loaded: loaded

    def call() -> list[int]:
        windows.clear()
        helpers.compute(run, names, replace(bench, device="cuda"))
        return [sum(frames.values()), sum(windows)]

    return call


def own_process(names: list[str], bench: Bench, released: bool = False) -> Callable[[], Timed]:
    call = stage(names, 1, bench, released)

    def timed() -> Timed:
        began = time.process_time()
        output = call()
        return Timed(output, time.process_time() - began, memory.peak_mb())

    return timed


def _frame_count(clip: Path) -> float:
    return cv2.VideoCapture(str(clip)).get(cv2.CAP_PROP_FRAME_COUNT)


def _narrow_model(family: str) -> str:
    import transformers

    transformers.logging.disable_progress_bar()
    config = getattr(transformers, f"{family}Config")(
        image_size=1, patch_size=1, hidden_size=4, intermediate_size=4, num_attention_heads=1
    )
    if family == "VideoMAE":
        config.tubelet_size = config.num_frames
    folder = runs.scratch_folder() / family
    getattr(transformers, f"{family}Model")(config).save_pretrained(folder)
    return str(folder)


def _rows(title: str, names: list[str]) -> list[Row]:
    row = partial(
        Row,
        error=lambda ours, theirs: abs(ours[1] - theirs[1]),
        error_name="windows missing",
        error_limit=0,
        rate=Rate(lambda output: output[0], "frames"),
    )
    one_core, two_cores = partial(stage, names, 1), partial(stage, names, 2)
    work, release = f"host ceiling: {title}", "the release's ceiling"
    alone = partial(own_process, names)
    return [
        row(f"{work}, one core", release, Released(partial(one_core, released=True)), one_core, 3),
        row(
            f"{work}, two cores", release, Released(partial(two_cores, released=True)), two_cores, 3
        ),
        row(f"{work}, two cores against one", "one core", one_core, two_cores, 1.5),
        row(
            f"{work}, in the job's process",
            release,
            Released(partial(alone, released=True)),
            alone,
            3,
        ),
    ]


ROWS = [row for title, names in STAGES.items() for row in _rows(title, names)]
