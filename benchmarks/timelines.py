"""What a long recording costs on two cores. Each side is a whole command, its start included."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import memory, runs
from benchmarks.frames import bgr_frames
from benchmarks.row import Bench, Rate, Row, Timed
from benchmarks.side import SAMPLE_SECONDS, THREAD_VARIABLES
from hotpool.threads import SHORT_WAITS

CORES = 2
# A camera's file: H.264, with a keyframe every two seconds.
FPS = 30
SIZE, FULL_HD = (640, 480), (1920, 1080)
ENCODING = {"preset": "veryfast", "x264-params": "keyint=60:min-keyint=60:scenecut=0"}
# This many seconds are encoded, and then repeated.
LOOP_SECONDS = 10
BEHAVIOURS = 4
HOTPOOL = "-m", "hotpool"
BARE_PASS = "benchmarks.bare_pass"

Side = Callable[[Bench], Callable[[], Timed]]


class Spent(NamedTuple):
    # The CPU time of the command and its decoders. Unlike the elapsed time, it hardly depends on
    # other programs.
    cpu_seconds: float
    video_seconds: float


def write_recording(
    path: Path, seconds: float, clips: list[Path], size: tuple[int, int] = SIZE
) -> Path:
    """The clips' frames, one clip after another, over and over."""
    # `make gpu-check` reads every module's rows, on a node with no PyAV.
    import av

    loop, loop_frames = runs.scratch_folder() / "loop.mp4", LOOP_SECONDS * FPS
    with av.open(str(loop), "w") as container:
        stream = container.add_stream("libx264", FPS, ENCODING)
        stream.codec_context.width, stream.codec_context.height = size
        images = (image for clip in cycle(clips) for image in bgr_frames(clip))
        for image in islice(images, loop_frames):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        container.mux(stream.encode())
    with av.open(str(loop)) as source, av.open(str(path), "w") as container:
        template = source.streams.video[0]
        stream = container.add_stream_from_template(template)
        packets = [packet for packet in source.demux(template) if packet.size]
        for number, packet in enumerate(islice(cycle(packets), round(seconds * FPS))):
            shift = number // loop_frames * int(LOOP_SECONDS / packet.time_base)
            copy = av.Packet(bytes(packet))
            copy.pts, copy.dts = shift + (packet.pts or 0), shift + (packet.dts or 0)
            copy.time_base, copy.is_keyframe = packet.time_base, packet.is_keyframe
            copy.stream = stream
            container.mux(copy)
    return path


def _start(*arguments: object) -> subprocess.Popen[bytes]:
    # `predict` shortens OpenMP's waits itself, so its baseline gets the same setting.
    waits = SHORT_WAITS if BARE_PASS in arguments else {}
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env=os.environ | dict.fromkeys(THREAD_VARIABLES, str(CORES)) | waits,
        stdout=subprocess.DEVNULL,
        process_group=0,
    )


def _timed(video_seconds: float, *arguments: object) -> Timed:
    """Time a command. Its peak is the most memory that it and its decoders hold together."""
    began, peak_mb, last_mb = os.times(), 0.0, 0.0
    with _start(*arguments) as process:
        while process.poll() is None:
            now_mb = memory.descendants_mb(os.getpid())
            # Between fork and exec a child shows its parent's memory, so a level must last.
            peak_mb, last_mb = max(peak_mb, min(last_mb, now_mb)), now_mb
            time.sleep(SAMPLE_SECONDS)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    _, _, user, system, elapsed = np.subtract(os.times(), began).tolist()
    return Timed(Spent(user + system, video_seconds), elapsed, peak_mb)


def _recording(bench: Bench, share: float = 1, size: tuple[int, int] = SIZE) -> tuple[Path, float]:
    """Write a recording alone in a folder, and give its path and its length in seconds."""
    runs.pin(CORES)
    seconds = 2 * max(round(30 * bench.minutes * share), 1)
    path = write_recording(runs.scratch_folder() / "long.mp4", seconds, bench.clips, size)
    # Preparing a run raises `Unavailable` if the weights are missing.
    runs.prepared(runs.request(path.parent, bench, {"preset": "timeline", "classify": False}))
    return path, seconds


def _model(bench: Bench) -> Path:
    """A run on two short recordings. What it learns from their bouts does not change its cost."""
    folder, rows = runs.scratch_folder(), ["video,label,start,end,split"]
    for number in range(2):
        write_recording(folder / f"{number}.mp4", LOOP_SECONDS, bench.clips[number:])
        rows += [f"{number}.mp4,{n},{2 * n},{2 * n + 1.5},train" for n in range(BEHAVIOURS)]
    (folder / "bouts.csv").write_text("\n".join(rows))
    flags = "--preset", "timeline", "--set", f"device={bench.device}", "--until", "train"
    runs.hotpool("run", folder / "bouts.csv", "--out", folder / "run", *flags)
    return folder / "run"


def bare_pass(bench: Bench, share: float = 1, size: tuple[int, int] = SIZE) -> Callable[[], Timed]:
    path, seconds = _recording(bench, share, size)
    return lambda: _timed(seconds, "-m", BARE_PASS, path, seconds, bench.device)


def predicting(bench: Bench, share: float = 1, size: tuple[int, int] = SIZE) -> Callable[[], Timed]:
    (path, seconds), model = _recording(bench, share, size), _model(bench)
    return lambda: _timed(seconds, *HOTPOOL, "predict", model, path, "--timeline", "--csv")


def extracting(bench: Bench, killed: bool) -> Callable[[], Timed]:
    """I3D over the recording: uncut, or if `killed` in four pieces or more, half already saved."""
    import hotpool
    from hotpool.store.step_cache import PIECES

    (path, seconds), out = _recording(bench), runs.scratch_folder()
    count = max(2 ** round(np.log2(seconds / 120)), 4) if killed else 1
    command = [*HOTPOOL, "run", path.parent, "--out", out, "--preset", "timeline", "--cores", CORES]
    for setting in f"device={bench.device}", f"jobs.piece_seconds={seconds / count}":
        command += ["--set", setting]
    command += ["--set", "classify=false", "--until", "i3d"]
    if killed:
        with _start(*command) as process:
            while len(list(out.glob(f"cache/i3d/*/{PIECES}/*/loose/*.h5"))) < count / 2:
                if process.poll() is not None:
                    raise RuntimeError("the run ended before it could be killed")
                time.sleep(SAMPLE_SECONDS)
            os.killpg(process.pid, signal.SIGKILL)

    def call() -> Timed:
        timed = _timed(seconds, *command)
        return Timed(hotpool.open(out).sequence(path.name), timed.seconds, timed.peak_mb)

    return call


def _cpu_time_ratio(ours: Spent, baseline: Spent) -> float:
    return ours.cpu_seconds / baseline.cpu_seconds


def _largest_difference(ours: np.ndarray, baseline: np.ndarray) -> float:
    return float(np.abs(ours - baseline).max() / np.abs(baseline).max())


REAL_TIME = Rate(lambda spent: round(spent.video_seconds * FPS), "frames", target=FPS)
A_TENTH = partial(predicting, share=0.1)


def _against_the_bare_pass(what: str, bare: Side, ours: Side) -> Row:
    return Row(
        f"timeline: predicting {what}",
        "I3D's bare pass",
        bare,
        ours,
        target=1 / 1.2,
        error=_cpu_time_ratio,
        error_name="CPU time over the baseline's",
        error_limit=1.2,
        repeats=1,
        rate=REAL_TIME,
    )


ROWS = [
    _against_the_bare_pass("a recording", bare_pass, predicting),
    _against_the_bare_pass("a tenth of it", partial(bare_pass, share=0.1), A_TENTH),
    _against_the_bare_pass(
        "a fifth of it at 1920 × 1080",
        partial(bare_pass, share=0.2, size=FULL_HD),
        partial(predicting, share=0.2, size=FULL_HD),
    ),
    Row(
        "timeline: ten times the length",
        "a tenth of the recording",
        A_TENTH,
        predicting,
        target=1 / 11,
        error=_cpu_time_ratio,
        error_name="CPU time over the baseline's",
        error_limit=11,
        repeats=1,
        memory_target=1.25,
        rate=REAL_TIME,
    ),
    Row(
        "timeline: resuming a run that was killed half-way",
        "a whole run, uncut",
        partial(extracting, killed=False),
        partial(extracting, killed=True),
        target=1.5,
        error=_largest_difference,
        error_name="largest difference, over the largest feature",
        error_limit=0.01,
        repeats=1,
    ),
]
