"""Where pieces wait outside a run, so that a `predict` that was killed finds them again."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from pathlib import Path

from hotpool.datasets.catalog import Video
from hotpool.errors import VideoError
from hotpool.steps.base import Step
from hotpool.store.hashing import appearance, digest
from hotpool.version import __version__


def key_of(steps: Sequence[Step], video: Video, as_read: object, presumed: bool = False) -> str:
    """A hash of all that these steps' results for the video may depend on.

    Files count by their paths, sizes and times, so that hours of video need not be read for it.
    `as_read` says how they stood when the earlier steps read them, and the weights were loaded.
    Only the pieces of a `presumed` record have confirmed their frames, so they are kept apart.
    """
    made_by = [
        [step.name, step.version, step.settings.model_dump(mode="json")]
        + [[plugin.stamp(), plugin.code()] for plugin in step.plugins()]
        for step in steps
    ]
    models = [str(file) for step in steps for file in step.model_files(download=False)]
    files = {path: appearance(path) for path in (video.path, video.boxes, *models) if path}
    return digest([__version__, made_by, files, as_read, asdict(replace(video, id="")), presumed])


@contextmanager
def kept_if_interrupted(key: str) -> Iterator[Path]:
    """A folder under `TMPDIR`, which is removed once the block has a result or a bad video."""
    root = Path(tempfile.gettempdir(), f"hotpool-pieces-{os.getuid()}")
    with ExitStack() as stack:
        if not _claim(root / key, stack):
            yield Path(stack.enter_context(tempfile.TemporaryDirectory()))
            return
        try:
            yield root / key
        except VideoError as error:
            if not error.transient:
                shutil.rmtree(root / key, ignore_errors=True)
            raise
        shutil.rmtree(root / key, ignore_errors=True)


def _claim(folder: Path, stack: ExitStack) -> bool:
    """Make and lock the folder.

    False if another user could write there, or another process is working on the same video.
    """
    try:
        folder.parent.mkdir(0o700, exist_ok=True)
        status = folder.parent.lstat()
        if status.st_uid != os.getuid() or status.st_mode & 0o022:
            return False
        folder.mkdir(exist_ok=True)
        handle = os.open(folder, os.O_RDONLY)
        stack.callback(os.close, handle)
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True
