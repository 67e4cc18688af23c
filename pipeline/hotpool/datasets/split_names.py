"""What the name of a list or of a folder says about the split."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from hotpool.datasets.catalog import ROLES, Role, Video

_ROLE = re.compile(r"(?<![a-z])(train|val|test)(ing|id|idation|idate|val)?(list|set)?(?![a-z])")
_FOLD_NUMBER = re.compile(r"(?:split|list|(?<![a-z])k?fold)[_-]?(\d+)")


def role_in_name(name: str) -> Role | None:
    """The role in a name such as `k400_val_list.txt` or `videos_train`, if it has exactly one."""
    roles = {match[1] for match in _ROLE.finditer(name.lower())}
    return ROLES[roles.pop()] if len(roles) == 1 else None


def role_of_folder(video: Video) -> Role | None:
    """The role that the video's top folder is named after."""
    return role_in_name(video.id.partition("/")[0])


def roles_by_name(lists: Iterable[Path]) -> dict[Path, dict[str, Role]]:
    """For each list that is named after a role, that role in each of its folds.

    A list with no number, such as `test.txt` beside `train_fold1.txt`, serves the folds that lack
    its role, unless the lists with no number make a fold by themselves.
    """
    named = {path: role for path in lists if (role := role_in_name(path.stem))}
    sides = defaultdict(set)
    for path, role in named.items():
        sides[_fold_in_name(path)].add(role)
    is_shared = not ("train" in sides["split"] and len(sides["split"]) > 1)
    found = {}
    for path, role in named.items():
        folds = [_fold_in_name(path)]
        if is_shared and folds == ["split"]:
            folds = [fold for fold in sides if role not in sides[fold]] or folds
        found[path] = dict.fromkeys(folds, role)
    return found


def _fold_in_name(path: Path) -> str:
    """`split2` for `train_split_2.txt` or `fold2/train.csv`, and else `split`."""
    number = _FOLD_NUMBER.search(path.stem.lower())
    number = number or _FOLD_NUMBER.fullmatch(path.parent.name.lower())
    return f"split{int(number[1])}" if number else "split"


def fold_order(fold: str) -> tuple[str, int, str]:
    """A key that sorts `split2` before `split10`."""
    return fold.rstrip("0123456789"), len(fold), fold
