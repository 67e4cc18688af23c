"""Finding the videos that an earlier release read wrongly, so that only their keys change."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from hotpool.datasets.catalog import Video
from hotpool.errors import DamagedFile, VideoError
from hotpool.runs.run import Run
from hotpool.steps.decode import Decode, is_outdated

LOOKERS = 8


def note_outdated(run: Run) -> None:
    """Note in `run.reread` which files' cached results today's rules of reading would change.

    Each file that the run folder's own cache holds an earlier reading of is looked at once. Of the
    readings of format version 2, only some that had warnings have changed.
    """
    if Decode.name not in run.steps:
        return
    own = replace(run, shared_cache=None)
    cache = own.cache_of(Decode.name)
    if not any(entry.outcome.may_warn for entry in cache.packed.values()):
        return

    def look(video: Video) -> None:
        key = own.key(Decode.name, video)
        if cache.is_settled(key) and (outcome := cache.packed[key].outcome).may_warn:
            try:
                outdated = is_outdated(video, outcome.error or cache.read(key), run.settings)
            except DamagedFile:
                # The file's `decode` result is lost, so nothing vouches for what was computed from
                # it.
                if outcome.is_version_1:
                    run.reread[run.checksums[video.path]] = True
            except VideoError as error:
                # No result of this file may be computed or served until the file can be looked at.
                run.unopened |= {v.id: str(error) for v in run.videos if v.path == video.path}
            else:
                run.reread[run.checksums[video.path]] = outdated

    files = {run.checksums[v.path]: v for v in run.videos if v.id not in run.unopened}
    with ThreadPoolExecutor(LOOKERS) as lookers:
        list(lookers.map(look, [video for file, video in files.items() if file not in run.reread]))
