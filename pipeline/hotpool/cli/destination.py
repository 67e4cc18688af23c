"""`hotpool predict --out`: the format that a name implies, and where the summary goes."""

from pathlib import Path

from hotpool import disk
from hotpool.cli.printing import STYLES
from hotpool.datasets.folder import VIDEO_SUFFIXES
from hotpool.datasets.sheets import WORKBOOK_SUFFIXES
from hotpool.errors import InputError

TABLE_STYLES = (*STYLES, "frames")
# Only a model of the task `timeline` has these.
BOUT_STYLES = ("frames", "boris", "elan", "activitynet")
# By the end of a file's name, the formats that it may hold. The first is the default.
STYLES_OF = {
    ".csv": ("csv", "frames"),
    ".json": ("json", "activitynet", "boris"),
    ".boris": ("boris",),
    ".eaf": ("elan",),
}


def style_for(out: Path | None, style: str | None) -> str:
    """A file's name must suit its format, which also keeps a slip from replacing a video."""
    suffix = out.suffix.lower() if out else ""
    style = style or STYLES_OF.get(suffix, ("table",))[0]
    is_never_written = suffix in (*VIDEO_SUFFIXES, *WORKBOOK_SUFFIXES, ".safetensors", ".npy")
    if is_never_written or style not in STYLES_OF.get(suffix, (style,)):
        raise InputError(f"{out}: --format {style} is not written to a {suffix} file")
    if out and disk.is_dir(out) and style != "elan":
        raise InputError(f"{out}: is a folder. Give --out the name of a file")
    return style


def summary_beside(out: Path, style: str) -> Path:
    is_folder = style == "elan" and out.suffix.lower() != ".eaf"
    return out / "summary.csv" if is_folder else out.with_name(f"{out.stem}-summary.csv")
