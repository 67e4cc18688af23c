"""The moments of a run's videos that a text describes best."""

import warnings
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hotpool.datasets.catalog import Video
from hotpool.errors import InputError
from hotpool.runs.run import Run
from hotpool.runs.warnings import by_cause
from hotpool.words.index import WindowIndex
from hotpool.words.models import as_words, load_towers, text_steps

if TYPE_CHECKING:
    from torch import Tensor

# Adapting a text to a window, as X-CLIP does, takes a millisecond or two. So it is done only for
# the windows that are nearest to the text as it stands: this many, and more for a long list.
SHORTLIST = 128
# X-CLIP was trained to rank texts for a video, and never videos for a text. So a window's cosines
# with all texts rise and fall together, by more than they differ. The window's mean cosine with
# these texts is therefore taken off its score.
UNRELATED = (
    *("talking", "cooking", "driving a car", "swimming"),
    *("playing music", "cleaning", "an animal", "a landscape"),
)
# A shorter window counts as this long, so that a list is not filled by one event's neighbours.
SHORTEST_MOMENT_SECONDS = 1.0


class Moment(NamedTuple):
    """A window, in a player's seconds. `score` is averaged over the models."""

    id: str
    start: float
    end: float
    score: float


class Search:
    """Loads once, for any number of texts. `backbone` picks one of the models that read text."""

    def __init__(
        self, run: Run, backbone: str | None = None, warn: Callable[[str], None] = warnings.warn
    ) -> None:
        steps = text_steps(run.folder, run.settings, backbone)
        names = [step.name for step in steps]
        self._run, self._warn = run, warn
        for change in run.input_changes:
            warn(change)
        self._index = WindowIndex(run, names, _computed_videos(run, names, warn))
        self._towers = load_towers(steps, run.models)
        self._unrelated = {n: t.embed(UNRELATED) for n, t in self._towers.items() if t.adapts}

    def best(self, text: str, count: int) -> list[Moment]:
        """The moments, best first. No two overlap, so short videos may give fewer than `count`."""
        index, words = self._index, searched_words(text)
        embedded = {name: self._embedded(name, words) for name in self._towers}
        by_model = {name: index.products(name, _direction(rows)) for name, rows in embedded.items()}
        ranked = np.argsort(-np.mean(list(by_model.values()), axis=0), kind="stable")
        adapting = [name for name, tower in self._towers.items() if tower.adapts]
        shortlist, wanted = ranked[:0], count
        while True:
            # The nearest windows may all be of one moment, so distinct moments are listed too.
            wanted *= 2
            moments = self._apart(ranked, wanted)
            added = np.setdiff1d([*ranked[:SHORTLIST], *moments], shortlist)
            for name in adapting:
                by_model[name][added] = self._adapted(name, embedded[name], added)
            shortlist = np.union1d(shortlist, added)
            scores = np.mean(list(by_model.values()), axis=0)
            best = self._apart(shortlist[np.argsort(-scores[shortlist], kind="stable")], count)
            if len(best) == count or len(moments) < wanted:
                break
        # Only the files of the moments found are checked for changes, since looking at every file
        # would take longer than the search.
        found = dict.fromkeys(index.videos[index.video[n]] for n in best)
        for change in self._run.replaced(list(found)):
            self._warn(change)
        return [
            Moment(index.videos[index.video[n]].id, start, end, float(scores[n]))
            for n, (start, end) in zip(best, index.seconds[best].tolist(), strict=True)
        ]

    def _embedded(self, name: str, words: str) -> "Tensor":
        """The text, followed by any that it is measured against."""
        import torch

        text = self._towers[name].embed([words])
        return torch.cat([text, self._unrelated[name]]) if name in self._unrelated else text

    def _adapted(self, name: str, texts: "Tensor", windows: np.ndarray) -> list[float]:
        index, tower, scores = self._index, self._towers[name], []
        for start in range(0, len(windows), SHORTLIST):
            some = windows[start : start + SHORTLIST]
            places = [
                (self._run.result(name, index.videos[index.video[n]]), int(index.row[n]))
                for n in some
            ]
            arrays = {
                array: np.concatenate([result.rows(array, row, row + 1) for result, row in places])
                for array in tower.reads
            }
            scores += _first_less_others(tower.cosines(texts, arrays).T).tolist()
        return scores

    def _apart(self, windows: Iterable[int], count: int) -> list[int]:
        """The first `count` of `windows` that overlap none that was taken before them."""
        taken: dict[str, list[tuple[float, float]]] = defaultdict(list)
        found: list[int] = []
        for window in windows:
            start, end = self._index.seconds[window].tolist()
            margin = max(SHORTEST_MOMENT_SECONDS - (end - start), 0) / 2
            # Spans are kept by file and not by video, since a file's segments may overlap.
            file = self._index.videos[self._index.video[window]].path
            span, spans = (start - margin, end + margin), taken[file]
            # The spans are in order and apart, so only the two neighbours can overlap this one.
            at = bisect(spans, span)
            if not any(a < span[1] and span[0] < b for a, b in spans[max(at - 1, 0) : at + 1]):
                spans.insert(at, span)
                found.append(window)
                if len(found) == count:
                    break
        return found


def searched_words(text: str) -> str:
    if not (words := as_words(text)):
        raise InputError("the text to search for is empty")
    return words


def _direction(texts: "Tensor") -> np.ndarray:
    """The vector whose product with a window's unit vector is its score, if no text is adapted."""
    vectors = texts.cpu().numpy()
    return _first_less_others(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def _first_less_others(rows: np.ndarray) -> np.ndarray:
    return rows[0] - rows[1:].mean(0) if len(rows) > 1 else rows[0]


def _computed_videos(run: Run, names: Sequence[str], warn: Callable[[str], None]) -> list[Video]:
    """The videos that have the features of all these steps. Each of the others is warned of."""
    causes = {}
    for video in run.videos:
        if lacking := next((name for name in names if not run.locate(name, video)), None):
            failure = run.failure(video, lacking)
            cause = failure.cause if failure else "not computed yet"
            causes[video.id] = [f"not searched ({cause})"]
    for name in names if causes else ():
        run.refuse_damage(name)
    for line in by_cause(causes):
        warn(line)
    if len(causes) == len(run.videos):
        raise InputError(f"{run.folder}: no video has features to search; finish the run first")
    return [video for video in run.videos if video.id not in causes]
