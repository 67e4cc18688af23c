"""Which of some labels, given as words, suits a video. Nothing is trained."""

import csv
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache, cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.special import softmax

from hotpool import disk
from hotpool.api.model import Model
from hotpool.api.model_file import read_model
from hotpool.api.names import is_unchanged
from hotpool.api.prediction import Prediction, Predictor, segment_cuts
from hotpool.datasets.catalog import Video
from hotpool.errors import InputError, VideoError
from hotpool.execution.chain import Chain
from hotpool.runs.run import Run
from hotpool.settings import Settings
from hotpool.steps.base import Inputs
from hotpool.store.result import Result
from hotpool.tasks import task_of
from hotpool.tasks.base import Row
from hotpool.words.models import as_words, load_towers, text_steps

WINDOWS_AT_ONCE = 64
# Windows of equally many frames differ in seconds by up to this factor, if frames come unevenly.
LENGTH_SLACK = 1.1


def read_labels(text: str) -> list[str]:
    """The labels in `a, b, c`. A label with a comma in it is written in double quotes."""
    # The empty line stays a row of its own, unless a quote is still open.
    *rows, last = csv.reader([*text.splitlines(), ""], skipinitialspace=True)
    if last:
        raise InputError(f"--labels has a quote that is never closed, before {last[-1]!r}")
    labels = [cell.strip() for row in rows for cell in row if as_words(cell)]
    if len(labels) < 2:
        raise InputError(f"--labels needs two or more, with commas between them; got {text!r}")
    [(words, times)] = Counter(as_words(x).lower().rstrip(".") for x in labels).most_common(1)
    if times > 1:
        raise InputError(f"--labels has {words!r} more than once")
    return labels


class Namer(Predictor):
    """A predictor that has words in place of a fitted head, so it suits a run with no labels.

    `backbone` picks one of the models that read text. A probability is the softmax over the labels
    of the logits, averaged over windows and models.
    """

    def __init__(
        self,
        source: Path,
        labels: Sequence[str],
        backbone: str | None = None,
        warn: Callable[[str], None] = warnings.warn,
    ) -> None:
        self._warn, self._labels = warn, np.array(labels)
        stored = (
            Run.load(source, needs_features=False) if disk.is_dir(source) else read_model(source)
        )
        steps = text_steps(source, stored.settings, backbone)
        self._run = stored if isinstance(stored, Run) else None
        for change in self._run.input_changes if self._run else ():
            warn(change)
        self._models = {
            step.name: Model.of_run(stored, None, step.name)
            if isinstance(stored, Run)
            else replace(stored, last=step.name)
            for step in steps
        }
        self.model = self._models[steps[0].name]
        self.task = task_of(Settings(source="videos", task="classify"))
        weights = {name: model.weights.get(name, []) for name, model in self._models.items()}
        self._towers = load_towers(steps, weights)
        words = [as_words(label) for label in labels]
        self._texts = {name: tower.embed(words) for name, tower in self._towers.items()}

    @property
    def own_videos(self) -> dict[str, Video]:
        """The run's videos by id. A model file has none."""
        return self._run.by_id if self._run else {}

    def find(self, text: str, boxes: Path | None = None) -> Video:
        video = super().find(text, boxes)
        run = self._run_of(video)
        if run and disk.exists(text) and not is_unchanged(run, video):
            # Under another id, the changed file is not given the run's cached features.
            return replace(video, id=f"{text} (changed since the run)")
        return video

    def answers(self, prediction: Prediction, top: int | None = None) -> list[Row]:
        brief = prediction.seconds is not None
        return self.task.answers(prediction.output, {"classes": self._labels}, top, brief)

    def whole(self, video: Video) -> Prediction:
        logits, _ = self._logits(video)
        return Prediction(softmax(logits.mean(0)))

    def timeline(self, video: Video, every_seconds: float) -> Iterator[Prediction]:
        """A segment takes the windows whose middle is in it, or else the nearest one.

        Windows longer than the segment show mostly other moments, so they give way to shorter ones.
        """
        logits, seconds = self._logits(video)
        start, end, middles = float(seconds.min()), float(seconds.max()), seconds.mean(1)
        lengths = seconds[:, 1] - seconds[:, 0]
        for a, b in pairwise(segment_cuts(start, end, every_seconds)):
            distances = np.abs(middles - (a + b) / 2)
            near = distances <= max((b - a) / 2, distances.min())
            near &= lengths <= LENGTH_SLACK * max(b - a, lengths[near].min())
            yield Prediction(softmax(logits[near].mean(0)), (a, b))

    def _logits(self, video: Video) -> tuple[np.ndarray, np.ndarray]:
        """(windows, labels), and each window's start and end."""
        with self._features(video) as results:
            logits = [self._logits_of(name, results[name]) for name in self._towers]
            return np.mean(logits, axis=0), next(iter(results.values()))["seconds"]

    def _logits_of(self, name: str, result: Result) -> np.ndarray:
        tower, cosines = self._towers[name], []
        for at in range(0, result.shape("pooled")[0], WINDOWS_AT_ONCE):
            rows = {array: result.rows(array, at, at + WINDOWS_AT_ONCE) for array in tower.reads}
            cosines.append(tower.cosines(self._texts[name], rows))
        return tower.scale * np.concatenate(cosines)

    @contextmanager
    def _features(self, video: Video) -> Iterator[Inputs]:
        """The video's results by step, from the cache or else computed now."""
        results: dict[str, Result] = {}
        # The models read the same file, and each cause is given once.
        warn = cache(self._warn_of(video))
        run = self._run_of(video)
        with ExitStack() as stack:
            for name in self._towers:
                if run and run.locate(name, video):
                    results[name] = run.result(name, video)
                elif run and (failure := run.failure(video, name)) and not failure.transient:
                    raise VideoError(failure.cause)
                else:
                    computed = stack.enter_context(self._chains[name].of_video(video, warn=warn))
                    results[name] = computed[name]
            yield results

    def _run_of(self, video: Video) -> Run | None:
        """The run, if this is one of its videos and has not changed. Its file may be gone."""
        run = self._run if self.own_videos.get(video.id) is video else None
        return run if run and not run.replaced([video]) else None

    @cached_property
    def _chains(self) -> dict[str, Chain]:
        return {name: model.load() for name, model in self._models.items()}
