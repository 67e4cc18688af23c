"""Predicted bouts as the files of BORIS, ELAN and ActivityNet."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from hotpool import disk
from hotpool.annotations.activitynet import activitynet_text
from hotpool.annotations.boris import boris_text
from hotpool.annotations.elan import elan_text, links_another_video
from hotpool.annotations.predicted import Predicted
from hotpool.annotations.seals import check_replaceable, is_as_written, is_replaceable, sealed
from hotpool.api.file_names import file_names, hashed_name
from hotpool.datasets.manifest import STRETCH_ID
from hotpool.errors import InputError
from hotpool.store.files import write_text
from hotpool.store.places import Places


def keys_of(names: Sequence[str]) -> dict[str, str]:
    """What a file calls each video: its stem, or its whole name if another has that stem."""
    files = {n: Path(match["file"] if (match := STRETCH_ID.fullmatch(n)) else n) for n in names}
    # A whole name counts as a stem too, since `a.avi` is also the stem of `a.avi.mp4`.
    stems = Counter(text for n in names for text in {files[n].stem.casefold(), n.casefold()})
    return {n: file.stem if stems[file.stem.casefold()] == 1 else n for n, file in files.items()}


class AnnotationFiles:
    """Made before anything is predicted, so that a file that must be kept stops it at once.

    `out` is a file, or for ELAN, which has a file for each recording, also a folder.
    """

    def __init__(self, tool: str, out: Path, names: Sequence[str]) -> None:
        self._tool = tool
        self._paths = dict.fromkeys(names, out)
        self._in_folder = tool == "elan" and out.suffix.lower() != ".eaf"
        if self._in_folder:
            if disk.is_file(out):
                raise InputError(f"{out}: is a file. Give --out a folder, or a name ending in .eaf")
            self._paths = {name: out / f"{stem}.eaf" for name, stem in file_names(names).items()}
        elif tool == "elan" and len(names) > 1:
            raise InputError(
                f"{out}: an .eaf file holds one recording, and there are {len(names):,}. "
                "Give --out a folder"
            )
        for path in set(self._paths.values()):
            check_replaceable(path)

    def write(self, recordings: Sequence[Predicted], places: Places) -> None:
        by_path = defaultdict(list)
        for recording in recordings:
            by_path[self._path_of(recording)].append(recording)
        for path, own in by_path.items():
            text = one_text(self._tool, own, path.parent)
            is_edited = not is_replaceable(path)
            write_text(places.choose(path, is_edited, holds_one_video=self._tool == "elan"), text)

    def _path_of(self, recording: Predicted) -> Path:
        """The file for this recording. In a folder, its name gets a hash if another video has it.

        An earlier command may have given the name to a video of the same name from another folder.
        """
        path = self._paths[recording.name]
        stem = path.stem
        # The same name may have been typed in two folders.
        for key in (recording.name, recording.path) if self._in_folder else ():
            if not (is_as_written(path) and links_another_video(path, recording.path)):
                break
            path = path.with_stem(hashed_name(stem, key))
        return path


def one_text(tool: str, recordings: Sequence[Predicted], folder: Path) -> str:
    """The one file that holds all these recordings, as it is to be saved in `folder`."""
    if tool == "boris":
        return sealed(boris_text(recordings, folder.resolve()))
    if tool == "elan":
        [recording] = recordings
        return sealed(elan_text(recording, folder.resolve()))
    return sealed(activitynet_text(recordings))
