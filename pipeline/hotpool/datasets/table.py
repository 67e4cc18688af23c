"""Any table with a row for each video, whose columns the user names."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from hotpool.datasets.catalog import Catalog, Role
from hotpool.datasets.lists import Finder, ListOptions, join_lists, role_in_name
from hotpool.datasets.manifest import catalog_of
from hotpool.datasets.sheets import Rows


def list_videos(videos: Path, tables: Mapping[Path, Rows], options: ListOptions) -> Catalog:
    finder = Finder(videos)

    def locate(role: Role | None, name: str) -> tuple[str, str]:
        video = finder.find(name, role) or finder.expected(name)
        return video.id, video.path

    def read(path: Path) -> Catalog:
        in_folder = partial(locate, role_in_name(path.stem))
        return catalog_of(path, tables[path], options.columns, in_folder)

    return join_lists({path: read(path) for path in tables}, videos)
