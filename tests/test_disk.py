import ast
import errno
import os
from pathlib import Path

import pytest

import hotpool
from hotpool import disk

# They look at the entries of a listing, which raise by themselves, or at the system's own files,
# or at a cache's top, where a user's folder may well be closed.
MAY_LOOK_LOOSELY = {
    "datasets/folder.py": ["entry.is_dir"],
    "datasets/loading.py": ["e.is_dir"],
    "devices.py": ["Path('/dev/nvidiactl').exists"],
    "memory.py": ["MEMBERSHIPS.exists"],
    "runs/keys.py": ["cache.glob", "folder.glob"],
    "store/checksums.py": ["h5py.h5a.exists"],
    "store/hashing.py": ["file.is_file"],
}


def failing(function, name, number=errno.EIO):
    """As `function`, but for a path that ends in `name`."""

    def call(path, *more, **options):
        if not isinstance(path, int) and os.fsdecode(path).endswith(name):
            raise OSError(number, os.strerror(number), str(path))
        return function(path, *more, **options)

    return call


@pytest.fixture
def tree(tmp_path):
    for name in ("a/1.h5", "a/.2.h5", "b/3.h5", "b/4.txt", "c.h5"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "broken").symlink_to("gone")
    (tmp_path / "loop").symlink_to("loop")
    return tmp_path


@pytest.mark.parametrize("pattern", ["*", "*/*.h5", "*/[!.]*.h5", "a/*", "gone/*", "c.h5/*"])
def test_matches_are_those_of_glob(tree, pattern):
    assert disk.matching(tree, pattern) == sorted(tree.glob(pattern))


@pytest.mark.parametrize("name", ["broken", "loop", "gone", "c.h5/inner", "x" * 300, "a\0"])
def test_a_name_that_leads_nowhere_is_absent(tree, name):
    assert not any(look(tree / name) for look in (disk.exists, disk.is_file, disk.is_dir))


@pytest.mark.parametrize("number", [errno.EACCES, errno.EIO, errno.ESTALE])
def test_a_look_that_fails_is_no_absence(tree, monkeypatch, number):
    monkeypatch.setattr(os, "listdir", failing(os.listdir, "/b", number))
    monkeypatch.setattr(os, "stat", failing(os.stat, "/c.h5", number))
    with pytest.raises(OSError, match="/b"):
        disk.matching(tree, "*/*.h5")
    for look in (disk.exists, disk.is_file, disk.is_dir):
        with pytest.raises(OSError, match=r"c\.h5"):
            look(tree / "c.h5")


def test_the_source_asks_disk_and_not_pathlib():
    package, loose = Path(hotpool.__file__).parent, []
    for path in package.rglob("*.py"):
        name = str(path.relative_to(package))
        loose += [
            f"{name}:{node.lineno}"
            for node in ast.walk(ast.parse(path.read_bytes()))
            if isinstance(node, ast.Attribute)
            and node.attr in ("exists", "is_file", "is_dir", "glob")
            and ast.unparse(node) not in (f"disk.{node.attr}", *MAY_LOOK_LOOSELY.get(name, ()))
        ]
    assert loose == []
