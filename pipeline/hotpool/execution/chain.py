"""Steps applied to one video at a time, with no run folder."""

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass

import h5py

from hotpool.datasets.catalog import Video
from hotpool.devices import with_number
from hotpool.errors import VideoError
from hotpool.execution import resuming
from hotpool.execution.executor import Executor
from hotpool.execution.unchanged import last_write
from hotpool.steps.base import Compute, Inputs, Machine, Step, VideoStep
from hotpool.steps.graph import with_inputs
from hotpool.store.arrays import write_arrays
from hotpool.store.result import Output, Result
from hotpool.store.step_cache import StepCache
from hotpool.threads import allowed_threads, is_one_thread_worker

# A function that is told why a result may not be what its user expects. The text does not name the
# video.
Warn = Callable[[str], None]


class Chain:
    """Loads each step once. `steps` are in running order, and `fits` has those that are fitted.

    `feature_size` is the d that a user's own features must have to suit the fits.
    """

    def __init__(
        self,
        steps: Sequence[Step],
        fits: Mapping[str, Result],
        device: str,
        feature_size: int | None = None,
    ) -> None:
        self.steps = {step.name: step for step in steps}
        self.fits, self.feature_size = fits, feature_size
        self._machine = Machine(with_number(device), allowed_threads())
        self._loaded: dict[str, Compute] = {}
        # By step, the `last_write` of each of its weights' files before it was loaded.
        self.weights_as_loaded: dict[str, list[int | None]] = {}

    def of_video(
        self, video: Video, shared: Inputs | None = None, warn: Warn | None = None
    ) -> AbstractContextManager[Inputs]:
        """Every step's result, readable until the block ends.

        `shared` are results from `of_file` or from a cache. What only they were made from, such
        as the flow under a cached I3D, is left out. `warn` hears of each result before the next
        step begins, since a video that is misread may take hours.
        """
        known = shared or {}
        read = {name for step in self.steps.values() for name in step.inputs()}
        wanted = set(self.steps) - read
        for name in reversed(self.steps):
            if name in wanted and name not in known:
                wanted.update(self.steps[name].inputs())
        return self._computed(wanted - set(known), video, known, warn)

    def of_file(self, video: Video, warn: Warn | None = None) -> AbstractContextManager[Inputs]:
        """The results that all segments of the video's file share."""
        names = {name for name, step in self.steps.items() if not step.per_segment}
        return self._computed(names, video, {}, warn)

    @contextmanager
    def _computed(
        self, names: set[str], video: Video, known: Inputs, warn: Warn | None
    ) -> Iterator[Inputs]:
        results = dict(known)
        as_read = {path: last_write(path) for path in (video.path, video.boxes) if path}
        machine = Machine(self._machine.device, 1) if is_one_thread_worker() else self._machine
        # The flow and trajectories of a long video do not fit in memory.
        with tempfile.TemporaryFile() as raw, h5py.File(raw, "w") as file, ExitStack() as held:
            executor = _FileExecutor(
                self, results, file, held, as_read, machine=machine, loaded=self._loaded
            )
            for step in self.steps.values():
                if step.name in names and isinstance(step, VideoStep):
                    if step.name not in self._loaded:
                        weights = map(str, step.model_files(download=False))
                        self.weights_as_loaded[step.name] = list(map(last_write, weights))
                    executor.apply(step, [video])
                if warn and step.name in results:
                    for cause in step.warnings(video, results[step.name]):
                        warn(cause)
            for path, at_first in as_read.items():
                if warn and last_write(path) != at_first:
                    warn(f"{path} changed while it was read, so the result may mix old and new")
            yield results


@dataclass
class _FileExecutor(Executor):
    """Keeps one video's results in a temporary file, so that threads may share a chain."""

    chain: Chain
    results: dict[str, Result]
    file: h5py.File
    held: ExitStack
    # The `last_write` of the video and of its boxes, before the first step.
    as_read: dict[str, int | None]

    def fits(self, step: Step) -> Inputs:
        return {name: self.chain.fits[name] for name in step.inputs() if name in self.chain.fits}

    def inputs(self, step: Step, video: Video) -> Inputs:
        return {name: self.results[name] for name in step.inputs() if name not in self.chain.fits}

    def save(self, step: Step, video: Video, work: Callable[[], Output]) -> None:
        write_arrays(group := self.file.create_group(step.name), work(), step.compressed)
        self.results[step.name], size = Result(group), self.chain.feature_size
        if step.name == "imported" and size not in (None, (shape := group["pooled"].shape)[1]):
            raise VideoError(f"has shape {shape}, but the run's are (windows, {size})")

    def saved_pieces(self, step: Step, video: Video) -> StepCache:
        steps = self.chain.steps
        lineage = [steps[name] for name in with_inputs(steps, {step.name})]
        as_read = self.as_read, [self.chain.weights_as_loaded.get(s.name) for s in lineage]
        key = resuming.key_of(lineage, video, as_read, "presumed" in self.results.get("decode", ()))
        return StepCache(self.held.enter_context(resuming.kept_if_interrupted(key)))
