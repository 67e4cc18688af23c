"""Files and folders that a whole group can use, whatever their maker's umask and own group."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from hotpool import disk
from hotpool.store.files import scratch_file


def share(path: Path) -> None:
    """Give a file or folder the group and the permissions of the folder that it is in."""
    parent = path.parent.stat()
    allowed = (stat.S_ISGID | 0o777) if disk.is_dir(path) else 0o666
    # Each is refused for another user's file, and on a file system without owners.
    with suppress(OSError):
        os.chown(path, -1, parent.st_gid)
    with suppress(OSError):
        path.chmod(parent.st_mode & allowed | stat.S_IRUSR | stat.S_IWUSR)


def make_folder(folder: Path) -> None:
    """Make a shared folder. It appears by rename, so that no one meets it before it is shared."""
    if disk.is_dir(folder):
        return
    make_folder(folder.parent)
    with scratch_file(folder.parent) as scratch:
        scratch.mkdir()
        share(scratch)
        # A rename would replace a folder that another run has just made, if that were empty.
        (scratch / ".keep").touch()
        try:
            scratch.rename(folder)
        except OSError:
            if not disk.is_dir(folder):
                raise
