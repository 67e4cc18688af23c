"""The `config.yaml` that each run leaves in its folder."""

from contextlib import suppress
from pathlib import Path

import yaml

from hotpool import disk
from hotpool.console import console
from hotpool.runs.request import Request
from hotpool.runs.resolving import settings_for
from hotpool.runs.run import Run
from hotpool.settings import loading
from hotpool.store.edits import note_written, set_aside_if_edited
from hotpool.store.files import FORMAT_VERSION, write_text

HEADER = "# hotpool format version"


def write_configuration(request: Request, run: Run) -> None:
    """The file with which plain Snakemake, or `--config`, repeats this run."""
    path = run.folder / "config.yaml"
    if disk.exists(path) and not path.read_bytes().startswith(HEADER.encode()):
        return  # It is the user's own.
    values = {key: typed.value for key, typed in request.typed.items()}
    values |= {key: str(request.path(key)) for key in ("input", "cache") if key in values}
    # The user may not have typed the cache, preset or columns, which the run folder remembers.
    if run.shared_cache:
        values.setdefault("cache", run.shared_cache)
    else:
        values.pop("cache", None)
    if run.preset != settings_for(str(run.settings.device), request.typed, None)[1]:
        values.setdefault("preset", run.preset)
    if run.settings.reading.columns != "all":
        values["reading.columns"] = run.settings.reading.columns
    # Quoted, since a file's name may hold a line break or a character that YAML refuses.
    notes = "".join(f"# Warning: {warning!r}\n" for warning in run.input_warnings)
    # Nested, so that Snakemake can lay its --config over it.
    text = yaml.safe_dump(loading.nested(values) | {"out": str(run.folder)}, allow_unicode=True)
    if not _has_values(path, text) and (copy := set_aside_if_edited(path)):
        console.print(
            f"Warning: {path} was edited, and is kept as {copy.name}. A run reads such a file only "
            "if --config names it."
        )
    write_text(path, f"{HEADER} {FORMAT_VERSION}\n{notes}{text}")
    note_written(path, "run")


def _has_values(path: Path, text: str) -> bool:
    with suppress(OSError, yaml.YAMLError):
        return bool(yaml.safe_load(path.read_bytes()) == yaml.safe_load(text))
    return False
