"""Any table with a row for each video, whose columns the user names."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath

from hotpool import disk
from hotpool.datasets.catalog import Catalog, Video, first_few
from hotpool.datasets.lists import Finder, ListOptions, join_lists
from hotpool.datasets.manifest import catalog_of
from hotpool.datasets.namesakes import doubt_about, leads_elsewhere
from hotpool.datasets.sheets import Rows
from hotpool.datasets.split_names import role_in_name


def list_videos(videos: Path, tables: Mapping[Path, Rows], options: ListOptions) -> Catalog:
    finder = Finder(videos)

    def read(path: Path, are_moved: bool) -> Catalog:
        # By each video that was found, the paths that stand for it.
        listed, role = defaultdict(list), role_in_name(path.stem)
        # The video of each name with a folder, unless that is simply its id.
        by_path: dict[str, Video] = {}

        def locate(name: str) -> tuple[str, str]:
            if are_moved and PureWindowsPath(name).root:
                found = finder.find_moved(name, path.parent)
            else:
                found = finder.find(name, role)
            if found:
                listed[found.id].append(name)
                if "/" in name and not found.id.startswith(name):
                    by_path[name] = found
            video = found or finder.expected(name)
            return video.id, video.path

        catalog = catalog_of(path, tables[path], options.columns, locate)
        for found, names in listed.items():
            finder.check_one_video(path, names, found)
        if are_moved and (pairs := [f"{names[0]} to be {id_}" for id_, names in listed.items()]):
            catalog.warnings.append(f"{path}: by its name, took {first_few(pairs, '; ', shown=3)}.")
        namesakes = [(n, v.path) for n, v in by_path.items() if leads_elsewhere(n, path.parent, v)]
        if namesakes:
            catalog.warnings.append(f"{path}: {doubt_about(namesakes)}.")
        return catalog

    lists = {path: read(path, are_moved=False) for path in tables}
    # Folders often name classes, so they may differ only if no video is found otherwise.
    if not any(disk.is_in_reach(video.path) for rows in lists.values() for video in rows.videos):
        lists = {path: read(path, are_moved=True) for path in tables}
    return join_lists(lists, videos)
