"""`hotpool manifest`."""

from pathlib import Path

import click

from hotpool.datasets.checks import check_catalog
from hotpool.datasets.folder import read_folder
from hotpool.datasets.hmdb51 import read_hmdb51
from hotpool.datasets.manifest import write_manifest
from hotpool.datasets.mpii import read_mpii
from hotpool.datasets.ucf101 import read_ucf101
from hotpool.datasets.yup import read_yup
from hotpool.errors import InputError

READERS = {"hmdb51": read_hmdb51, "ucf101": read_ucf101, "yup": read_yup, "mpii": read_mpii}


@click.command()
@click.argument("dataset", type=click.Choice([*READERS, "folder"]))
@click.argument("videos", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--splits",
    type=click.Path(exists=True, path_type=Path),
    help="The dataset's split lists, or their folder. By default they are looked for in VIDEOS.",
)
@click.option(
    "--out",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The manifest to write.",
)
def manifest(dataset: str, videos: Path, splits: Path | None, out: Path) -> None:
    """Write the manifest of a published dataset, or of a folder whose subfolders are classes.

    \b
    Example:
      hotpool manifest hmdb51 hmdb51/videos --splits hmdb51/splits --out hmdb51.csv
    """
    if dataset in READERS:
        catalog = READERS[dataset](videos, splits or videos)
    elif splits is None:
        catalog, _ = read_folder(videos)
    else:
        raise InputError("a folder has no split lists. Add a `split` column to its manifest")
    check_catalog(catalog, splits or videos)
    write_manifest(out, catalog)
    if missing := [video.id for video in catalog.videos if not Path(video.path).exists()]:
        click.echo(f"{len(missing):,} listed video(s) not found, such as {missing[0]}", err=True)
    classes = {video.label for video in catalog.videos} - {None}
    folds = ", ".join(catalog.folds) or "none, so a run makes its own"
    click.echo(f"{out}: {len(catalog.videos):,} videos in {len(classes)} classes; folds: {folds}")
