"""A CVAT task that was made of images. Its frames are numbered in an order of CVAT's own, and may
be any of a folder's, so only their names say where they lie in the recording.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from statistics import median_low
from typing import NamedTuple
from xml.etree.ElementTree import Element

from hotpool.annotations.marks import Reading, Scoring
from hotpool.datasets.catalog import first_few
from hotpool.errors import InputError, VideoError
from hotpool.video.folders import image_numbers, missing_frames
from hotpool.video.frame_names import Frames, list_frames


class Shown(NamedTuple):
    """An image, and the frames that it stands for. `stop` is the frame after them."""

    first: int
    stop: int
    image: Element


def by_recording(
    reading: Reading, task: Scoring, images: Sequence[Element]
) -> dict[str, list[Shown]]:
    """By the id of each folder of frames, in order. Empty if the images are of no such folder."""
    by_folder: dict[str, dict[str, Element]] = defaultdict(dict)
    for image in images:
        folder, _, name = image.get("name", "").rpartition("/")
        by_folder[folder][Path(name).stem] = image
    found = {}
    for folder, named in by_folder.items():
        media = [*filter(None, [folder]), *(task.media if len(by_folder) == 1 else ())]
        id_, frames = _frames_of(reading, media)
        stems = {file.stem for file in frames.files} if frames else set()
        if frames and not stems.isdisjoint(named):
            if lacking := sorted(named.keys() - stems):
                raise InputError(f"{task.place}: {id_} has no frame called {first_few(lacking)}")
            if folder and Path(folder).name.lower() != Path(id_).name.lower():
                reading.warn(f"took the images in {folder!r} to be those of {id_}")
            found[id_] = list(_shown(frames, named))
        elif len(by_folder) > 1:
            cause = f"the images in {folder!r} are of no video in {reading.finder.folder}"
            if not reading.options.skip_missing:
                raise InputError(f"{task.place}: {cause}. Put it there, or add --skip-missing")
            reading.warn(f"{cause}, and are left out")
    return found


def are_of_several(images: Sequence[Element]) -> bool:
    return len({image.get("name", "").rpartition("/")[0] for image in images}) > 1


def check_order(reading: Reading, task: Scoring, stop: int, step: int) -> None:
    """For a task of images whose export does not name them. It ends before frame `stop`."""
    id_, frames = _frames_of(reading, task.media)
    if frames is None:
        reading.warn(
            f"the task {task.name!r} was made of images, which are taken for the frames of its "
            "video, from the first and with none left out"
        )
        return
    has_all = 0 <= len(frames.files) - stop < step and (frames.timed or not missing_frames(frames))
    if not has_all or frames.files != sorted(frames.files):
        raise InputError(
            f"{task.place}: does not say which images of {id_} its frames are. Export it as "
            '"CVAT for images", and keep the names that the images have there'
        )


def _frames_of(reading: Reading, media: Sequence[str]) -> tuple[str, Frames | None]:
    # A video that is ambiguous or cannot be read is named later.
    with suppress(ValueError, VideoError):
        if (video := reading.find(media)) and Path(video.path).is_dir():
            return video.id, list_frames(Path(video.path))
    return "", None


def _shown(frames: Frames, images: dict[str, Element]) -> Iterator[Shown]:
    """An image lasts until the next that was shown, unless that is unusually far."""
    numbers = image_numbers(frames)
    numbers.append(numbers[-1] + 1)
    places = [place for place, file in enumerate(frames.files) if file.stem in images]
    gaps = [b - a for a, b in pairwise(places)]
    step = median_low(gaps or [1])
    for place, gap in zip(places, [*gaps, step], strict=True):
        stop = min(place + (gap if gap <= 2 * step else step), len(frames.files))
        yield Shown(numbers[place], numbers[stop], images[frames.files[place].stem])
