"""Any table with a row for each video, whose columns the user names."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from hotpool.datasets.catalog import Catalog, Video
from hotpool.datasets.lists import Finder, ListOptions, join_lists, role_in_name
from hotpool.datasets.manifest import catalog_of
from hotpool.datasets.sheets import Rows


def list_videos(videos: Path, tables: Mapping[Path, Rows], options: ListOptions) -> Catalog:
    finder = Finder(videos)

    def read(path: Path, find: Callable[[str], Video | None]) -> Catalog:
        def locate(name: str) -> tuple[str, str]:
            video = find(name) or finder.expected(name)
            return video.id, video.path

        return catalog_of(path, tables[path], options.columns, locate)

    lists = {
        path: read(path, partial(finder.find, role=role_in_name(path.stem))) for path in tables
    }
    # Folders often name classes, so they are ignored only if the paths are another computer's.
    if not any(Path(video.path).exists() for rows in lists.values() for video in rows.videos):
        lists = {
            path: read(path, partial(finder.find_moved, beside=path.parent)) for path in tables
        }
        for path, rows in lists.items():
            rows.warnings.append(
                f"{path}: its folders are not those in {videos}, so each video is the one whose "
                "path ends most like the listed one."
            )
    return join_lists(lists, videos)
