"""`hotpool manifest`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from hotpool import disk
from hotpool.cli import printing
from hotpool.cli.options import NumberRange, UserPath
from hotpool.csv_text import UTF8, known_encoding
from hotpool.datasets.catalog import Catalog, first_few
from hotpool.datasets.checks import check_catalog, lacking_labels, untrained_classes
from hotpool.datasets.folder import VIDEO_SUFFIXES, read_folder
from hotpool.datasets.hmdb51 import read_hmdb51
from hotpool.datasets.kinetics import read_kinetics
from hotpool.datasets.labels import label_warnings, task_hint
from hotpool.datasets.lists import ListOptions
from hotpool.datasets.manifest import write_manifest
from hotpool.datasets.mmaction import read_mmaction
from hotpool.datasets.mpii import read_mpii
from hotpool.datasets.origins import note_origins, replaced_videos
from hotpool.datasets.sheets import WORKBOOK_SUFFIXES
from hotpool.datasets.ssv2 import read_ssv2
from hotpool.datasets.ucf101 import read_ucf101
from hotpool.datasets.yup import read_yup
from hotpool.errors import InputError
from hotpool.store.edits import write_keeping_edits

# These take --splits.
READERS = {"hmdb51": read_hmdb51, "ucf101": read_ucf101, "yup": read_yup, "mpii": read_mpii}
# These take --labels, and the tables among them --column and --sheet.
LIST_READERS = {"ssv2": read_ssv2, "mmaction": read_mmaction, "kinetics": read_kinetics}
LISTS, TABLES = (*LIST_READERS, "table"), ("kinetics", "table")
# These take --labels too, and list bouts. Their readers are imported only when they are needed.
TOOLS = ("boris", "elan", "cvat", "label-studio", "activitynet")


class _TakesSeveralLabels(click.Command):
    """Reads `--labels a b` as `--labels a --labels b`, since a click option has a fixed length."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spelt: list[str] = []
        listing = False
        for word in args:
            if word.startswith("-"):
                listing = word.partition("=")[0] == "--labels"
            elif listing and spelt[-1] != "--labels":
                spelt.append("--labels")
            spelt.append(word)
        return super().parse_args(ctx, spelt)


@click.command(cls=_TakesSeveralLabels)
@click.argument("dataset", type=click.Choice([*READERS, *LISTS, *TOOLS, "folder"]))
@click.argument("videos", type=UserPath(exists=True, file_okay=False))
@click.option(
    "--splits",
    type=UserPath(exists=True),
    help="For hmdb51, ucf101, yup and mpii: the split lists, or their folder; VIDEOS by default.",
)
@click.option(
    "--labels",
    multiple=True,
    metavar="FILE...",
    type=UserPath(exists=True, dir_okay=False),
    help="The files that list the videos, or the annotation files.",
)
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="OURS=THEIRS",
    help="Which column or field is our video, label, start, end, group, observer and so on.",
)
@click.option(
    "--observer",
    "observers",
    multiple=True,
    metavar="NAME",
    help="Whose bouts to use where several scored one video. Of several names, the first wins.",
)
@click.option(
    "--only",
    multiple=True,
    metavar="FIELD=TEXT",
    help="Keep only the bouts with this label, subject, tier or the like. * is any text.",
)
@click.option("--ignore", multiple=True, metavar="FIELD=TEXT", help="Leave such bouts out.")
@click.option("--bouts", is_flag=True, help="For table: its rows are bouts in whole recordings.")
@click.option("--skip-missing", is_flag=True, help="Leave out the bouts of videos not found.")
@click.option(
    "--fps",
    type=NumberRange(0.001, 100_000),
    metavar="RATE",
    help="For label-studio: the frameRate of the project's <Video> tag.",
)
@click.option("--sheet", metavar="NAME", help="The sheet of a workbook, if several list videos.")
@click.option(
    "--encoding",
    type=known_encoding,
    metavar="NAME",
    help="Of the --labels files, such as cp1252; UTF-8 by default.",
)
@click.option(
    "--out",
    required=True,
    type=UserPath(dir_okay=False),
    help="The manifest to write, as UTF-8 CSV.",
)
def manifest(
    dataset: str,
    videos: Path,
    splits: Path | None,
    out: Path,
    labels: Sequence[Path] = (),
    columns: Sequence[str] = (),
    sheet: str | None = None,
    encoding: str | None = None,
    observers: Sequence[str] = (),
    only: Sequence[str] = (),
    ignore: Sequence[str] = (),
    skip_missing: bool = False,
    fps: float | None = None,
    bouts: bool = False,
) -> None:
    """Write the manifest of a dataset, of lists or annotation files, or of a folder of classes.

    \b
    Examples:
      hotpool manifest hmdb51 hmdb51/videos --splits hmdb51/splits --out hmdb51.csv
      hotpool manifest kinetics k400 --labels train.csv val.csv --out k400.csv
      hotpool manifest table clips --labels log.xlsx --column video=Trial --out clips.csv
      hotpool manifest boris recordings --labels project.boris --out bouts.csv
    """
    if dataset == "folder" and splits:
        raise InputError("a folder has no split lists. Add a `split` column to its manifest")
    for option, value, takers in (
        ("--splits", splits, [*READERS]),
        ("--labels", labels, [*LISTS, *TOOLS]),
        # XML states its own encoding.
        ("--encoding", encoding, [*LISTS, "boris", "label-studio", "activitynet"]),
        ("--column", columns, [*TABLES, *TOOLS]),
        ("--sheet", sheet, [*TABLES, "boris"]),
        ("--observer", observers, ["table", *TOOLS]),
        ("--only", only, ["table", *TOOLS]),
        ("--ignore", ignore, ["table", *TOOLS]),
        ("--skip-missing", skip_missing, ["table", *TOOLS]),
        ("--bouts", bouts, ["table"]),
        ("--fps", fps, ["label-studio"]),
    ):
        if value and dataset not in takers:
            raise InputError(f"{option} is for {', '.join(takers)}, and not for {dataset}")
    if sheet and labels and not any(path.suffix.lower() in WORKBOOK_SUFFIXES for path in labels):
        printing.warn("--sheet has no effect: none of the --labels files is a workbook")
    _check_destination(out, [*labels, splits or videos])
    origin = labels[0] if len(labels) == 1 else splits or videos
    if dataset in (*LISTS, *TOOLS):
        if not labels:
            raise InputError(f"{dataset} needs --labels, with the files that list the videos")
        options = ListOptions(
            encoding=encoding or UTF8,
            sheet=sheet,
            columns=_chosen_columns(columns),
            observers=observers,
            only=_patterns("--only", only),
            ignore=_patterns("--ignore", ignore),
            skip_missing=skip_missing,
            fps=fps,
            bouts=bouts,
        )
        catalog, are_bouts = _read_labels(dataset, videos, labels, options)
        if are_bouts:
            scored = {Path(row.path) for row in catalog.videos if row.label}
            catalog.warnings += replaced_videos(out, scored)
            _write(out, catalog, bouts=True)
            note_origins(out, labels, scored)
            return _report_bouts(catalog, out)
    elif dataset in READERS:
        catalog = READERS[dataset](videos, splits or videos)
    else:
        catalog, _ = read_folder(videos)
    if dataset in LISTS:
        # What a label means depends on the task, which only the run knows.
        check_catalog(catalog, origin, lacking_labels)
        catalog.warnings += _untrained(catalog, out)
    else:
        check_catalog(catalog, origin)
    _write(out, catalog)
    note_origins(out, labels, ())
    _report(catalog, out)
    if dataset == "table" and any(video.is_segment for video in catalog.videos):
        click.echo("Each row is a segment. If the rows are bouts in whole recordings, add --bouts")


def _write(out: Path, catalog: Catalog, bouts: bool = False) -> None:
    if copy := write_keeping_edits(out, lambda: write_manifest(out, catalog, bouts)):
        printing.warn(f"{out} may have held your own edits. The earlier file is kept as {copy}")


def _read_labels(
    dataset: str, videos: Path, labels: Sequence[Path], options: ListOptions
) -> tuple[Catalog, bool]:
    """What the files list, and whether that is bouts."""
    if dataset in LIST_READERS:
        return LIST_READERS[dataset](videos, labels, options), False
    from hotpool.annotations import joining, table, tools

    if dataset in TOOLS:
        return joining.read_annotations(tools.READERS[dataset], videos, labels, options), True
    return table.read_tables(videos, labels, options)


def _untrained(catalog: Catalog, out: Path) -> Iterator[str]:
    for fold, roles in catalog.folds.items():
        found = untrained_classes(catalog, fold, roles, lambda label: label.split(";"), task_hint)
        if causes := [cause for _, cause in found]:
            yield f"{out}: a run that classifies will stop, as {first_few(causes, shown=1)}."


def _check_destination(out: Path, inputs: Sequence[Path]) -> None:
    if disk.exists(out) and any(map(out.samefile, inputs)):
        raise InputError(f"{out}: is one of the lists to read. Give --out another name")
    if out.suffix.lower() in (*VIDEO_SUFFIXES, *WORKBOOK_SUFFIXES, ".boris", ".eaf"):
        raise InputError(f"{out}: a manifest is written as CSV. Give --out a name ending in .csv")


def _chosen_columns(assignments: Sequence[str]) -> dict[str, str]:
    chosen: dict[str, str] = {}
    for ours, theirs in _pairs("--column", assignments, "OURS=THEIRS, such as label=Species"):
        if chosen.setdefault(ours.lower(), theirs) != theirs:
            raise InputError(
                f"--column {ours}={theirs}: {ours} is {chosen[ours.lower()]!r} already"
            )
    return chosen


def _patterns(flag: str, assignments: Sequence[str]) -> dict[str, list[str]]:
    patterns: dict[str, list[str]] = {}
    for field, pattern in _pairs(flag, assignments, "FIELD=TEXT, such as label=groom"):
        patterns.setdefault(field.lower(), []).append(pattern)
    return patterns


def _pairs(flag: str, assignments: Sequence[str], form: str) -> Iterator[tuple[str, str]]:
    for assignment in assignments:
        name, equals, value = (part.strip() for part in assignment.partition("="))
        if not (name and equals):
            raise InputError(f"{flag} {assignment}: expected {form}")
        yield name, value


def _report_bouts(catalog: Catalog, out: Path) -> None:
    from hotpool.tasks.timeline.rows import is_bout

    for warning in catalog.warnings:
        printing.warn(warning)
    counts = Counter(row.label for row in catalog.videos if is_bout(row))
    behaviours = first_few((f"{name} ({n:,})" for name, n in counts.most_common()), shown=30)
    recordings = len({row.path for row in catalog.videos})
    click.echo(f"{out}: {counts.total():,} bout(s) in {recordings:,} recording(s): {behaviours}")
    click.echo("Learn them with `hotpool run` and --preset timeline")


def _report(catalog: Catalog, out: Path) -> None:
    for warning in (*catalog.warnings, *label_warnings(catalog.videos, out)):
        printing.warn(warning)
    if missing := [video.id for video in catalog.videos if not disk.is_in_reach(video.path)]:
        click.echo(f"{len(missing):,} listed video(s) not found, such as {missing[0]}", err=True)
    classes = {video.label for video in catalog.videos} - {None}
    folds = ", ".join(catalog.folds) or "none, so a run makes its own"
    click.echo(f"{out}: {len(catalog.videos):,} videos in {len(classes)} classes; folds: {folds}")
