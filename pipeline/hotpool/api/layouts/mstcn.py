"""The layout of MS-TCN, which gives each frame one label.

It knows no seconds, so a column of features and a line of labels are one of the file's own frames.
"""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hotpool.api.file_names import file_names
from hotpool.api.layouts.source import (
    FEATURES,
    Source,
    drift_seconds,
    lines,
    write_features,
    write_listing,
)
from hotpool.datasets.bouts import Bout, frames_of
from hotpool.datasets.catalog import first_few
from hotpool.store.files import write_text

# The label that MS-TCN's scores leave out.
BACKGROUND = "background"


def write_mstcn(source: Source, scratch: Path) -> None:
    # MS-TCN splits `mapping.txt` at white space, and cuts a video's name at its first dot.
    labels = source.spelled(lambda name: "_".join(name.split()))
    names = file_names(list(source.run.by_id), also_unsafe=".")
    overlapping, uneven = [], []
    for video in source.videos:
        clip, steps = source.clip(video, native=True), source.steps(video)
        edges = clip.edges
        if drift := drift_seconds(clip):
            uneven.append(f"{video.id} (by up to {drift:.2g} s)")
        middles = (edges[:-1] + edges[1:]) / 2
        nearest = steps.edges[1:-1].searchsorted(middles, side="right")
        name = names[video.id]
        write_features(scratch / FEATURES / f"{name}.npy", steps, nearest, as_columns=True)
        if video.label is not None:
            of_frames, overlaps = frame_labels(source.bouts[video.id], edges)
            text = lines(labels.get(label, BACKGROUND) for label in of_frames)
            write_text(scratch / "groundTruth" / f"{name}.txt", text)
            overlapping += [video.id] * overlaps
    if uneven:
        source.warn(
            f"{first_few(uneven)}: the frames are unevenly spaced, so the listed fps turns their "
            "numbers into wrong seconds. Each frame still has its own label."
        )
    if overlapping:
        source.warn(
            f"{first_few(overlapping)}: behaviours overlap, and MS-TCN has one label for a frame. "
            "Such a frame has that of the shortest bout."
        )
    if BACKGROUND in labels.values():
        source.warn(
            f"{source.run.input}: MS-TCN calls unmarked time {BACKGROUND!r}, so bouts with that "
            "label become one with it. To keep them apart, rename it and run again."
        )
    classes = dict.fromkeys([BACKGROUND, *labels.values()])
    write_text(scratch / "mapping.txt", lines(f"{n} {name}" for n, name in enumerate(classes)))
    for split, roles in zip(_split_names(source), source.folds.values(), strict=True):
        for role in {"train", "test", *roles.values()}:
            members = (f"{names[v.id]}.txt" for v in source.videos if roles.get(v.id) == role)
            write_text(scratch / "splits" / f"{role}.{split}.bundle", lines(members))
    write_listing(scratch, ((names[v.id], v, source.clip(v, native=True)) for v in source.videos))


def _split_names(source: Source) -> list[str]:
    """MS-TCN's name for each fold, `split<number>`. If all are named so, they keep the names."""
    if all(re.fullmatch(r"split(0|[1-9]\d*)", fold) for fold in source.folds):
        return list(source.folds)
    names = {fold: f"split{number}" for number, fold in enumerate(source.folds, 1)}
    if len(names) > 1:
        pairs = ", ".join(f"{fold} is {name}" for fold, name in names.items())
        source.warn(f"{source.run.input}: MS-TCN numbers its folds, so {pairs}.")
    return list(names.values())


def frame_labels(bouts: Sequence[Bout], edges: np.ndarray) -> tuple[list[str], bool]:
    """The label of the shortest bout in each frame, or "", and whether one hid another."""
    labels, overlaps = np.full(len(edges) - 1, "", object), False
    bouts = sorted(bouts, key=lambda bout: -bout.seconds)
    for bout, frames in zip(bouts, frames_of(bouts, edges), strict=True):
        overlaps |= bool(set(labels[frames]) - {"", bout.label})
        labels[frames] = bout.label
    return labels.tolist(), overlaps
