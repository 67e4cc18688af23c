"""What is on the disk, where a look that fails is an error and not an absence.

`Path.glob` takes a folder that it cannot list for an empty one, and from Python 3.14 `exists` and
its kin answer False to any error. On a network disk that can cost a saved split or a live result.
"""

import errno
import fnmatch
import os
import stat
from collections.abc import Callable
from pathlib import Path

# The errors which say that nothing has that name.
_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG)


def exists(path: str | Path) -> bool:
    return _mode(path) != 0


def is_file(path: str | Path) -> bool:
    return stat.S_ISREG(_mode(path))


def is_dir(path: str | Path) -> bool:
    return stat.S_ISDIR(_mode(path))


def is_in_reach(path: str | Path, look: Callable[[str | Path], bool] = exists) -> bool:
    """As `look`, for a path that another computer may have written, such as `/root/a.mp4`.

    Here it may lead into a folder that is closed to this user, which says nothing of the file.
    """
    try:
        return look(path)
    except PermissionError:
        return False


def expanded(path: str | os.PathLike[str]) -> Path:
    """With a leading `~` as the home folder. `Path.expanduser` raises for a name like `~a.mp4`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def matching(folder: Path, pattern: str) -> list[Path]:
    """As `Path.glob` without `**`, in the order of their names."""
    first, _, rest = pattern.partition("/")
    try:
        names = os.listdir(folder)  # noqa: PTH208 (a Path is made only for a match)
    except OSError as error:
        if error.errno not in _ABSENT:
            raise
        return []
    found = [folder / name for name in sorted(fnmatch.filter(names, first))]
    return [path for inner in found for path in matching(inner, rest)] if rest else found


def _mode(path: str | Path) -> int:
    try:
        return Path(path).stat().st_mode
    except OSError as error:
        if error.errno not in _ABSENT:
            raise
    except ValueError:
        # No file's name has a null character.
        pass
    return 0
