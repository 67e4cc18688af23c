"""Labels to stratify a split by, for targets that are not one class.

A split never tests a stratum that lies within one source, so strata are made of several.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean

from hotpool.datasets.catalog import Video

MOST_RANGES = 10
SOURCES_IN_A_RANGE = 10


def by_rarest_class(videos: Sequence[Video], classes_in: Callable[[str], list[str]]) -> list[Video]:
    """Label each video with its rarest class, which chance is likeliest to leave on one side."""
    classes = [classes_in(video.label or "") for video in videos]
    sources = _sources_by_name(videos, classes)
    rarest = [min(names, key=lambda name: (sources[name], name), default="") for names in classes]
    in_stratum = _sources_by_name(videos, [[name] for name in rarest])
    largest = max(sorted(in_stratum), key=in_stratum.__getitem__, default="")
    # Only a class that really has one source needs to stay in training.
    return [
        replace(video, label=name if in_stratum[name] > 1 or sources[name] == 1 else largest)
        for video, name in zip(videos, rarest, strict=True)
    ]


def by_range(videos: Sequence[Video], values: Sequence[float]) -> list[Video]:
    """Sources in the order of their mean values, cut into ranges with equally many."""
    of_source = defaultdict(list)
    for video, value in zip(videos, values, strict=True):
        of_source[_source(video)].append(value)
    in_order = sorted(of_source, key=lambda source: (fmean(of_source[source]), source))
    count = min(max(len(in_order) // SOURCES_IN_A_RANGE, 1), MOST_RANGES)
    ranges = {source: str(rank * count // len(in_order)) for rank, source in enumerate(in_order)}
    return [replace(video, label=ranges[_source(video)]) for video in videos]


def _source(video: Video) -> tuple[str, ...]:
    """A video's group, or else its file."""
    return (video.group,) if video.group else (video.path, video.member or "")


def _sources_by_name(videos: Sequence[Video], names: Sequence[list[str]]) -> Counter[str]:
    pairs = {(name, _source(v)) for v, own in zip(videos, names, strict=True) for name in own}
    return Counter(name for name, _ in pairs)
