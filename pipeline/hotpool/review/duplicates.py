"""Near-duplicates on the two sides of a split. Features name the suspects, and frames decide."""

import math
import time
from collections.abc import Iterator, Sequence
from functools import lru_cache
from statistics import median
from typing import NamedTuple

import numpy as np

from hotpool.datasets.catalog import Folds, Video
from hotpool.errors import VideoError
from hotpool.review.finding import Finding
from hotpool.review.footage import MOST_FRAMES, Footage, likeness
from hotpool.review.source import ReviewedRun
from hotpool.review.vectors import unit
from hotpool.steps.decode import open_clip
from hotpool.steps.graph import backbone_steps
from hotpool.store.result import Result
from hotpool.video.clip import Clip

# Each role that is held out, and those that it must not repeat.
SIDES = {"test": ("train", "val"), "val": ("train",)}
# A held-out video's nearest `SUSPECTS` neighbours on the other side are possible copies. Their
# distances are measured against that of its neighbour of rank `ORDINARY_RANK`.
SUSPECTS = 3
ORDINARY_RANK = 10
SAME_FRAMES = 0.8
# Frames are compared, the closest suspects first, until this many pixels in a row were decoded in
# vain. A pair counts within `PAIR_PIXELS`, so that is 10 pairs of large clips or 200 of small.
PATIENCE_PIXELS = 2e9
PAIR_PIXELS = (1e7, 2e8)
# Without frames to compare, a copy needs a closeness that chance does not give. That threshold is
# worked out for each run, and kept within these bounds.
SAME_FEATURES = (0.4, 0.9)
# With fewer features than this, chance alone makes some videos that close.
FEWEST_FEATURES = 5
# Directions that together hold less than this share of the variance do not count as features.
NEGLIGIBLE_VARIANCE = 0.002
# Two long recordings differ if their features vary less alike than this, over so many windows.
LEAST_CORRELATION = 0.25
CORRELATED_WINDOWS = 2000
# Dot products in memory at once.
BLOCK_VALUES = 20_000_000


class Suspect(NamedTuple):
    """`closeness` is 1 for equal features, and 0 for those of an ordinary neighbour."""

    closeness: float
    held_out: Video
    other: Video
    fold: str

    def finding(self, score: float) -> Finding:
        return Finding(self.held_out, score, other=self.other, fold=self.fold)


class Frames:
    """Compares videos by their frames, for `most_seconds` at most."""

    def __init__(self, run: ReviewedRun, most_seconds: float) -> None:
        self._run, self._deadline = run, time.monotonic() + most_seconds
        self._backbone = backbone_steps(run.settings)[0].name
        self._footage = lru_cache(256)(self._read)

    @property
    def is_late(self) -> bool:
        return time.monotonic() >= self._deadline

    def pixels(self, *pair: Video) -> float:
        """About how many pixels are decoded to compare the pair, kept within `PAIR_PIXELS`."""
        pixels = sum(min(len(c), MOST_FRAMES) * math.prod(c.size) for c in map(self._clip, pair))
        return float(np.clip(pixels, *PAIR_PIXELS))

    def likeness(self, *pair: Video) -> float | None:
        """None if a file cannot be read, or time has run out."""
        # Seeking through long files takes seconds, and their features mostly spare that.
        clips = list(map(self._clip, pair))
        if min(map(len, clips)) > MOST_FRAMES and self._windows_line_up(*clips):
            results = (self._run.result(self._backbone, video) for video in pair)
            if _correlation(*results) < LEAST_CORRELATION:
                return 0.0
        first, second = map(self._footage, pair)
        return likeness(first, second) if first and second else None

    def _windows_line_up(self, first: Clip, second: Clip) -> bool:
        """Windows count frames, so at two frame rates they show different moments."""
        is_resampled = self._run.settings.video.fps != "native"
        return is_resampled or math.isclose(first.fps, second.fps, rel_tol=1e-3)

    def _clip(self, video: Video) -> Clip:
        inputs = {"decode": self._run.result("decode", video)}
        return open_clip(video, inputs, self._run.settings, native=True)

    def _read(self, video: Video) -> Footage | None:
        try:
            return None if self.is_late else Footage.of(self._clip(video))
        except VideoError:
            return None


def duplicates(
    run: ReviewedRun, videos: Sequence[Video], vectors: np.ndarray, most_seconds: float
) -> tuple[list[Finding], list[str]]:
    """The pairs, and a note if frames that should have been compared were not."""
    if "decode" not in run.steps and vectors.shape[1] < FEWEST_FEATURES:
        return _exact_copies(run, videos, vectors), []
    if not (pairs := suspects(run.splits, videos, vectors)):
        return [], []
    # Few dimensions make near neighbours common, so the threshold follows the usual suspect. A copy
    # must be within the fifth power of that suspect's relative distance, which is rare by chance.
    usual = median(pair.closeness for pair in pairs)
    same_features = np.clip(1 - (1 - usual) ** 5, *SAME_FEATURES)
    if "decode" not in run.steps:
        pairs = [pair for pair in pairs if pair.closeness >= same_features]
        # Columns that move together, as an animal's keypoints do, are few features too.
        if _span_few_directions(vectors):
            pairs = [p for p in pairs if _correlation(*_features(run, p)) >= LEAST_CORRELATION]
        return [pair.finding(pair.closeness) for pair in pairs], []
    frames, found, in_vain, unseen = Frames(run, most_seconds), [], 0.0, 0
    for pair in pairs:
        score, least = frames.likeness(pair.held_out, pair.other), SAME_FRAMES
        if score is None:
            score, least, unseen = pair.closeness, same_features, unseen + 1
        if score >= least:
            found.append(pair.finding(score))
            in_vain = 0
        elif (in_vain := in_vain + frames.pixels(pair.held_out, pair.other)) >= PATIENCE_PIXELS:
            break
    why = (
        "time ran out (`hotpool review` has no limit)"
        if frames.is_late
        else "a file cannot be read"
    )
    note = f"Possible duplicates that were judged by their features alone, as {why}: {unseen:,}."
    return found, [note] if unseen else []


def _exact_copies(run: ReviewedRun, videos: Sequence[Video], vectors: np.ndarray) -> list[Finding]:
    """Findings for the pairs across a split whose features are exactly equal.

    `suspects` compares only directions, so a constant column is added to make lengths count too.
    """
    by_id = {video.id: vector for video, vector in zip(videos, vectors, strict=True)}
    pairs = suspects(run.splits, videos, np.pad(vectors, ((0, 0), (0, 1)), constant_values=1))
    found = []
    for pair in (p for p in pairs if (by_id[p.held_out.id] == by_id[p.other.id]).all()):
        # Equal means may still come from other rows.
        first, second = _features(run, pair)
        if np.array_equal(first["pooled"], second["pooled"]):
            found.append(pair.finding(1.0))
    return found


def _features(run: ReviewedRun, pair: Suspect) -> list[Result]:
    """The results of the first backbone for the two videos."""
    name = backbone_steps(run.settings)[0].name
    return [run.result(name, video) for video in (pair.held_out, pair.other)]


def _span_few_directions(vectors: np.ndarray) -> bool:
    """Whether centred vectors hardly vary outside fewer directions than `FEWEST_FEATURES`."""
    variances = np.linalg.eigvalsh(vectors.T @ vectors)[::-1]
    return bool(variances[FEWEST_FEATURES - 1 :].sum() < NEGLIGIBLE_VARIANCE * variances.sum())


def _correlation(*pair: Result) -> float:
    """The correlation of two videos' features over their first windows.

    It is 1 if either never varies, since that rules nothing out.
    """
    count = min(CORRELATED_WINDOWS, *(result.shape("pooled")[0] for result in pair))
    rows = (result.rows("pooled", 0, count).astype(np.float32) for result in pair)
    first, second = (values - values.mean(0) for values in rows)
    scale = float(np.linalg.norm(first) * np.linalg.norm(second))
    return float(np.vdot(first, second)) / scale if scale else 1.0


def suspects(folds: Folds, videos: Sequence[Video], vectors: np.ndarray) -> list[Suspect]:
    """The closest first. A pair that several folds divide is there once."""
    pairs: dict[frozenset[int], Suspect] = {}
    for fold, roles in folds.items():
        cast = np.array([roles.get(video.id, "") for video in videos])
        for role, others in SIDES.items():
            held_out, trained = np.flatnonzero(cast == role), np.flatnonzero(np.isin(cast, others))
            for closeness, first, second in _nearest(vectors, held_out, trained):
                suspect = Suspect(closeness, videos[first], videos[second], fold)
                pairs.setdefault(frozenset((first, second)), suspect)
    return sorted(pairs.values(), key=lambda suspect: -suspect.closeness)


def _nearest(
    vectors: np.ndarray, held_out: np.ndarray, trained: np.ndarray
) -> Iterator[tuple[float, int, int]]:
    """The closeness and the two places, for each of the `held_out` and its nearest `trained`."""
    if not (len(held_out) and len(trained)):
        return
    known, rank = unit(vectors[trained]), min(ORDINARY_RANK, len(trained))
    rows = max(1, BLOCK_VALUES // len(trained))
    for start in range(0, len(held_out), rows):
        block = held_out[start : start + rows]
        asked = unit(vectors[block])
        nearest = np.argpartition(-(asked @ known.T), rank - 1)[:, :rank]
        for place, vector, near in zip(block.tolist(), asked, nearest, strict=True):
            distances = np.linalg.norm(known[near] - vector, axis=1)
            ordinary = max(float(distances.max()), 1e-4)
            for n in distances.argsort(kind="stable")[:SUSPECTS]:
                yield 1 - float(distances[n]) / ordinary, place, int(trained[near[n]])
