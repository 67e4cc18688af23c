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

from hotpool import disk
from hotpool.annotations.marks import Reading, Scoring
from hotpool.datasets.catalog import Video
from hotpool.datasets.lists import in_other_folders
from hotpool.errors import InputError, VideoError
from hotpool.video.folders import image_numbers, missing_frames
from hotpool.video.frame_names import Frames, list_frames


class Shown(NamedTuple):
    """An image, and the frames that it stands for. `stop` is the frame after them."""

    first: int
    stop: int
    image: Element


def by_recording(
    reading: Reading, task: Scoring, images: Sequence[Element], in_project: bool
) -> dict[str, list[Shown]] | None:
    """The task's images in the order of their frames, by the id of each folder of frames.

    None if the task was not made from such a folder.
    """
    by_folder = defaultdict(list)
    for image in images:
        by_folder[image.get("name", "").rpartition("/")[0]].append(image)
    found: dict[str, list[Shown]] = {}
    folders: dict[str, str] = {}
    for folder, own in by_folder.items():
        video = _recording(reading, task, folder, is_alone=len(by_folder) == 1)
        if video and (frames := _frames_of(video)):
            if (other := folders.setdefault(video.id, folder)) != folder:
                raise InputError(
                    f"{task.place}: the images in {other!r} and {folder!r} would both be those of "
                    f"{video.id}. Add the recording that is missing"
                )
            places = _places(frames, own, in_project, f"{task.place}: {video.id}")
            found[video.id] = list(_shown(frames, places))
        elif len(by_folder) == 1:
            return None
        else:
            cause = f"{reading.finder.folder} has no folder of frames for the images in {folder!r}"
            if not reading.options.skip_missing:
                raise InputError(f"{task.place}: {cause}. Put it there, or add --skip-missing")
            reading.warn(f"{cause}, so they are left out")
    return found if images else None


def check_order(reading: Reading, task: Scoring, stop: int, step: int) -> None:
    """Refuse or warn if a task's frame numbers may not be those of its video.

    This is for a task whose images cannot be matched by name. The task ends before frame `stop`.
    """
    if not (video := reading.find_if_clear(task.media)):
        return
    if not (frames := _frames_of(video)):
        reading.warn(
            f"the task {task.name!r} was made of images, which are taken for the frames of "
            f"{video.id} from 0: by a name such as frame_000010, or else by their order"
        )
        return
    has_all = 0 <= len(frames.files) - stop < step and (frames.timed or not missing_frames(frames))
    if not has_all or frames.files != sorted(frames.files):
        raise InputError(
            f"{task.place}: does not say which images of {video.id} its frames are. Export it as "
            '"CVAT for images"'
        )


def _recording(reading: Reading, task: Scoring, folder: str, is_alone: bool) -> Video | None:
    """The video that the images in `folder` are frames of.

    If that is the task's only folder (`is_alone`), the task's own name may also find the video.
    """
    named = reading.find_if_clear(task.media) if is_alone else None
    # The task's name tells `a/images` from `b/images`.
    video = reading.find_if_clear([f"{task.media[0]}/{folder}"]) if folder else None
    if video and named and video != named:
        raise InputError(
            f"{task.place}: is of {named.id} by its name, and of {video.id} by its images' folder. "
            "Correct one of them in the file, or give a folder of videos that lacks the other"
        )
    taken = named or video
    if folder and taken and (not video or in_other_folders(folder, taken.id)):
        reading.warn(f"took the images in {folder!r} to be those of {taken.id}")
    return taken


def _frames_of(video: Video) -> Frames | None:
    # A folder that cannot be read is refused later, with the cause.
    with suppress(VideoError):
        return list_frames(Path(video.path)) if disk.is_dir(video.path) else None
    return None


def _places(
    frames: Frames, images: Sequence[Element], in_project: bool, where: str
) -> dict[int, Element]:
    """The images, by their places among the folder's files. Extensions may differ."""
    of_files = {file.stem: place for place, file in enumerate(frames.files)}
    found = {}
    for image in images:
        stem = Path(image.get("name", "")).stem
        # A project's export adds `_1`, or at most `_1_1`, to a name that an earlier task has.
        stems = (stem.rsplit("_", cuts)[0] for cuts in range(3 if in_project else 1))
        if (own := next((own for own in stems if own in of_files), None)) is None:
            raise InputError(f"{where} has no frame called {stem}")
        found[of_files[own]] = image
    return found


def _shown(frames: Frames, images: dict[int, Element]) -> Iterator[Shown]:
    """An image lasts until the next that was shown, unless that is unusually far."""
    numbers = image_numbers(frames)
    numbers.append(numbers[-1] + 1)
    places = sorted(images)
    gaps = [b - a for a, b in pairwise(places)]
    step = median_low(gaps or [1])
    for place, gap in zip(places, [*gaps, step], strict=True):
        stop = min(place + (gap if gap <= 2 * step else step), len(frames.files))
        yield Shown(numbers[place], numbers[stop], images[place])
