"""`hotpool predict --out`: the format that a name implies, and the files that may be replaced."""

import re
from pathlib import Path

from hotpool.cli.printing import STYLES
from hotpool.datasets.folder import VIDEO_SUFFIXES
from hotpool.datasets.sheets import WORKBOOK_SUFFIXES
from hotpool.errors import InputError

# Only a model of the task `timeline` has these.
BOUT_STYLES = ("frames", "boris", "elan", "activitynet")
# By the end of a file's name, the formats that it may hold. The first is the default.
STYLES_OF = {
    ".csv": ("csv", "frames"),
    ".json": ("json", "activitynet", "boris"),
    ".boris": ("boris",),
    ".eaf": ("elan",),
}
# Each table that `predict` writes starts with `video` and has one of these. A manifest has none.
PREDICTED_COLUMNS = {"probability", "value", "seconds", "latency_seconds"}
HEAD_CHARACTERS = 10_000


def style_for(out: Path | None, style: str | None) -> str:
    """A file's name must suit its format, which also keeps a slip from replacing a video."""
    suffix = out.suffix.lower() if out else ""
    style = style or STYLES_OF.get(suffix, ("table",))[0]
    is_never_written = suffix in (*VIDEO_SUFFIXES, *WORKBOOK_SUFFIXES, ".safetensors", ".npy")
    if is_never_written or style not in STYLES_OF.get(suffix, (style,)):
        raise InputError(f"{out}: --format {style} is not written to a {suffix} file")
    if out and out.is_dir() and style != "elan":
        raise InputError(f"{out}: is a folder. Give --out the name of a file")
    return style


def check_replaceable(out: Path, style: str, model: Path) -> None:
    """A table replaces only earlier predictions, since any other file may hold a lab's labels.

    The formats of annotation tools have their own check, in `api/annotation_files.py`.
    """
    if out.samefile(model):
        raise InputError(f"{out}: is the model. Give --out another name")
    if style not in (*STYLES, "frames"):
        return
    with out.open(encoding="utf-8", errors="replace") as file:
        head = file.read(HEAD_CHARACTERS).strip()
    if head.startswith("["):
        columns = re.findall(r'"(\w+)":', head)
    else:
        columns = re.findall(r"\w+", head.partition("\n")[0])
    is_predicted = columns[:1] == ["video"] and not PREDICTED_COLUMNS.isdisjoint(columns)
    if head not in ("", "[]") and not is_predicted:
        raise InputError(
            f"{out}: exists, and is not a table of predictions. Give --out another name, "
            "or delete it first"
        )
