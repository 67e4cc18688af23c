"""`hotpool predict`."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from hotpool import disk
from hotpool.cli import options, printing
from hotpool.cli.destination import BOUT_STYLES, TABLE_STYLES, style_for
from hotpool.cli.saved_tables import check_table_replaceable, give_rows
from hotpool.cli.search import backbone_option
from hotpool.cli.video_by_video import Answer, VideoByVideo
from hotpool.datasets.catalog import Video
from hotpool.errors import InputError
from hotpool.threads import make_room_for_a_decoder

if TYPE_CHECKING:
    from hotpool.annotations.predicted import Predicted
    from hotpool.api.prediction import Predictor


@click.command()
@click.argument("model", type=options.UserPath(exists=True))
@click.argument("videos", metavar="[VIDEO_OR_FOLDER...]", nargs=-1)
@click.option(
    "--top",
    type=click.IntRange(1),
    metavar="K",
    help="Classes to show: by default 5, or 1 in a timeline, and all that are `present`.",
)
@printing.formats_among(
    (*printing.STYLES, *BOUT_STYLES), help="By default the one that --out ends in, or a table."
)
@click.option(
    "--out",
    type=options.PATH,
    help="The file to write instead of printing; for elan, a folder or an .eaf file.",
)
@click.option(
    "--summary",
    is_flag=True,
    help="Instead of the bouts: each behaviour's count, total time, mean length and latency.",
)
@click.option("--fold", metavar="NAME", help="Of a run folder; its first by default.")
@click.option(
    "--timeline",
    is_flag=True,
    help="Find bouts, or for a model of whole videos, label each few seconds.",
)
@click.option(
    "--every",
    type=options.NumberRange(0.1, 86400),
    metavar="SECONDS",
    help="Length of a timeline's segments; 3 by default. Implies --timeline.",
)
@click.option(
    "--boxes",
    type=options.UserPath(exists=True, dir_okay=False),
    multiple=True,
    metavar="FILE",
    help="Person boxes. Give it once for each video, in their order.",
)
@options.fps
@click.option(
    "--labels",
    metavar="A,B,C",
    help="Choose among these words, with no training. Needs a model that reads text in hub.models.",
)
@backbone_option
def predict(
    model: Path,
    videos: tuple[str, ...],
    top: int | None,
    style: str | None,
    fold: str | None,
    timeline: bool,
    every: float | None,
    boxes: tuple[Path, ...],
    out: Path | None = None,
    summary: bool = False,
    labels: str | None = None,
    backbone: str | None = None,
    fps: str | None = None,
) -> None:
    """Give the likeliest classes of videos, their numbers, or their bouts.

    MODEL is a run folder, or the file that `hotpool export --model` writes. A VIDEO is a file, a
    folder of frames or an id in the run; for a model of your own features, a .npy file. A FOLDER
    stands for the videos in it. If one cannot be read, the others are still scored, and the exit
    status is 3. With --labels and no VIDEO, every video of the run is labelled.

    \b
    Examples:
      hotpool predict runs/first new.mp4 --top 3
      hotpool predict runs/first --labels walk,run,jump --top 1
      hotpool predict runs/lab recordings --timeline --format boris --out predicted.boris
    """
    make_room_for_a_decoder()
    from hotpool.api.annotation_files import keys_of
    from hotpool.api.model import UNREAD_BOXES, steps_for
    from hotpool.api.prediction import Predictor
    from hotpool.cli.bouts import give_bouts
    from hotpool.words.naming import Namer, read_labels

    style, rate = style_for(out, style), options.rate_of(fps)
    if out and disk.is_file(out) and out.samefile(model):
        raise InputError(f"{out}: is the model. Give --out another name")
    if out and style in TABLE_STYLES:
        check_table_replaceable(out)
    if not videos and (labels is None or not disk.is_dir(model)):
        raise click.UsageError("Name a VIDEO. Only --labels with a run folder needs none.")
    # The run's own videos, by id, when none is named.
    own: dict[str, Video] = {}
    if labels is None:
        _refuse({"--backbone": backbone}, "is for --labels")
        predictor = Predictor(model, fold, printing.warn)
    else:
        unusable = {"--fold": fold, "--summary": summary, f"--format {style}": style in BOUT_STYLES}
        _refuse(unusable, "needs a trained model, and --labels uses none")
        predictor = namer = Namer(model, read_labels(labels), backbone, printing.warn)
        own = {} if videos else namer.own_videos
    names = list(own) or [name for text in videos for name in predictor.names_in(text)]
    if predictor.task.rows_are_bouts:
        # A recording that is named twice would have each of its bouts twice.
        names = list({Path(n).parent.resolve() / Path(n).name: n for n in names}.values())
    if boxes and own:
        raise InputError("--boxes goes with videos that are named")
    if boxes and len(boxes) != len(names):
        raise InputError(f"got {len(boxes)} --boxes for {len(names)} videos; give one for each")
    settings, last = predictor.model.settings, predictor.model.last
    if boxes and not any(step.reads_boxes for step in steps_for(settings, last)):
        printing.warn(UNREAD_BOXES)
    if settings.source == "features":
        _refuse({"--fps": fps}, "is for videos, and this model reads your own features")
    _check_options(predictor, style, summary, every, top)
    progress = VideoByVideo(names, out)

    def each(answers: Callable[[str, Video], Iterable[Answer]]) -> Iterator[Answer]:
        def of_video(number: int) -> Iterator[Answer]:
            name = names[number]
            video = own.get(name) or predictor.find(name, boxes[number] if boxes else None)
            video = replace(video, fps=rate) if rate else video
            for doubt in predictor.doubts_about(video):
                printing.warn(f"{name}: {doubt}")
            yield from answers(name, video)

        return progress.answers(of_video)

    if predictor.task.rows_are_bouts:
        keys = keys_of(names)

        def recording(name: str, video: Video) -> Iterator["Predicted"]:
            if out:
                # Standard output goes into that file while rows are written.
                click.echo(f"Scoring {name} ({names.index(name) + 1} of {len(names)})", err=True)
            if video.fps and style in ("boris", "elan", "activitynet"):
                cause = f"its times are at the given fps of {video.fps:g}"
                advice = "To learn from corrections, make them in CSV, which can hold the rate"
                printing.warn(f"{name}: {cause}, and a player may show others. {advice}")
            yield predictor.recording(video, name, keys[name])

        behaviours, places = predictor.model.classes, progress.places
        has_rates = bool(rate) or predictor.model.had_fps
        with progress.saving():
            give_bouts(each(recording), names, behaviours, style, out, summary, places, has_rates)
            # The model's warnings are repeated beside the totals, since hours of progress lines may
            # have come between.
            for cause in predictor.model.warnings if out else ():
                printing.warn(f"{model}: {cause}")
    else:
        seconds = every or (3.0 if timeline else None)

        def rows(name: str, video: Video) -> Iterator[tuple[object, ...]]:
            found = predictor.timeline(video, seconds) if seconds else [predictor.whole(video)]
            for prediction in found:
                for answer in predictor.answers(prediction, top):
                    yield name, *(prediction.seconds or ()), *answer

        header = "video", *(("start", "end") if seconds else ()), *predictor.task.answer_columns
        with progress.saving():
            give_rows(out, style, header, each(rows), progress.places)


def _refuse(flags: Mapping[str, object], why: str) -> None:
    for flag, given in flags.items():
        if given:
            raise InputError(f"{flag} {why}")


def _check_options(
    predictor: "Predictor", style: str, summary: bool, every: float | None, top: int | None
) -> None:
    if not predictor.task.rows_are_bouts:
        if summary or style in BOUT_STYLES:
            raise InputError(
                f"{'--summary' if summary else f'--format {style}'} needs bouts, and this model's "
                f"task is {predictor.task.name}. Train one with `hotpool run --preset timeline`"
            )
    elif every or top:
        flag = "--every" if every else "--top"
        raise InputError(f"{flag} is for models of whole videos, and this one finds bouts")
    elif summary and style in BOUT_STYLES:
        raise InputError(f"--summary is a table. With --format {style}, --out writes it too")
