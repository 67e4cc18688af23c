"""The one place where steps are run: in jobs, and for `predict`, `extract` and `--refit`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from hotpool.datasets.catalog import Video
from hotpool.execution.pieces import WHOLE, Pieces, Share
from hotpool.steps.base import Compute, Inputs, Machine, Step, VideoStep
from hotpool.steps.pieces import ComputePiece, PiecewiseStep
from hotpool.store.result import Output
from hotpool.store.step_cache import StepCache
from hotpool.threads import limit_threads, share_freed_memory


@dataclass(kw_only=True)
class Executor(ABC):
    """A subclass says where a step finds its inputs and leaves its results."""

    machine: Machine
    # For each video that other jobs work on too, by id, the shares that this job computes.
    shares: Mapping[str, Sequence[Share]] = field(default_factory=dict)
    # This is called with the number of results, or pieces of shared videos, that have just been
    # finished or found in the cache.
    advance: Callable[[int], None] = lambda count: None
    # Each step's `compute`, by name.
    loaded: dict[str, Compute] = field(default_factory=dict)

    @abstractmethod
    def fits(self, step: Step) -> Inputs: ...

    @abstractmethod
    def inputs(self, step: Step, video: Video) -> Inputs: ...

    @abstractmethod
    def save(self, step: Step, video: Video, work: Callable[[], Output]) -> None:
        """Store what `work` gives as the video's result. Threads may call this together."""

    @abstractmethod
    def saved_pieces(self, step: Step, video: Video) -> StepCache:
        """Where a long video's pieces wait to be joined, so that a kill loses none that is done."""

    def load(self, step: VideoStep, machine: Machine) -> Compute:
        return step.load(self.fits(step), machine)

    def apply(self, step: VideoStep, videos: Sequence[Video]) -> None:
        """Save each video's result. Of a video that jobs share, save only this job's pieces."""

        def save_whole(video: Video, compute: Compute) -> None:
            self.save(step, video, partial(compute, video, self.inputs(step, video)))

        def save_piece(pieces: Pieces, number: int, compute: ComputePiece) -> None:
            pieces.save(number, compute)
            self.advance(pieces.video.id in self.shares)

        work: list[Callable[[Any], None]] = []
        cut: list[Pieces] = []
        for video in videos:
            inputs, shares = self.inputs(step, video), self.shares.get(video.id, [WHOLE])
            if isinstance(step, PiecewiseStep) and (frames := step.pieces(video, inputs)):
                cut.append(Pieces(step, video, inputs, frames, self.saved_pieces(step, video)))
                work += [partial(save_piece, cut[-1], n) for n in cut[-1].lacking(shares)]
            # A video that proves too short to cut goes to whoever has its first share.
            elif min(shares)[0] == 0:
                work.append(partial(save_whole, video))
        if work:
            self._side_by_side(step, work)
        for pieces in cut:
            if pieces.video.id not in self.shares:
                self.save(step, pieces.video, pieces.join)

    def _side_by_side(self, step: VideoStep, work: Sequence[Callable[[Any], None]]) -> None:
        """Load the step, and call each of `work` with its `compute`."""
        machine = step.machine(self.machine.device, self.machine.threads)
        at_once = min(step.videos_at_once(machine), len(work))
        threads = max(1, machine.threads // at_once)
        if at_once > 1:
            limit_threads(threads)
            share_freed_memory(machine.device)
        workers = ThreadPoolExecutor(at_once, initializer=limit_threads, initargs=(threads,))
        try:
            if step.name not in self.loaded:
                self.loaded[step.name] = self.load(step, machine)
            list((workers.map if at_once > 1 else map)(lambda do: do(self.loaded[step.name]), work))
        finally:
            workers.shutdown(cancel_futures=True)
            if at_once > 1:
                limit_threads(machine.threads)
