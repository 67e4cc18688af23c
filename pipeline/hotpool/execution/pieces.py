"""The pieces of one long video. Each is saved by itself, so that a killed job loses no other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hotpool.datasets.catalog import Video
from hotpool.steps.base import Inputs
from hotpool.steps.pieces import ComputePiece, PiecewiseStep
from hotpool.store.result import Arrays
from hotpool.store.step_cache import StepCache

# Share k of n is a job's part of a video. The planner guesses n from the file's header, and a
# wrong guess only makes the shares uneven.
Share = tuple[int, int]
WHOLE = (0, 1)


@dataclass(frozen=True)
class Pieces:
    step: PiecewiseStep
    video: Video
    inputs: Inputs
    frames: Sequence[range]
    saved: StepCache

    def lacking(self, shares: Sequence[Share]) -> list[int]:
        """The numbers of the pieces in these shares that are still to be computed."""
        count = len(self.frames)
        own = [p for p in range(count) if any(p * n // count == k for k, n in shares)]
        return [number for number in own if not self.saved.holds(self._key(number))]

    def save(self, number: int, compute: ComputePiece) -> None:
        self.saved.compute(
            self._key(number),
            lambda: compute(self.video, self.inputs, self.frames[number]),
            self.step.compressed,
            may_be_cut=False,
        )

    def join(self) -> Iterator[Arrays]:
        """The whole video's arrays. Raises the `VideoError` of the first piece that failed."""
        return self.step.join(lambda n: self.saved.read_loose(self._key(n)), len(self.frames))

    def _key(self, number: int) -> str:
        """A piece's key. It names the frames, so that no piece of another cut is reused."""
        return f"{number}-{self.frames[number].start}-{self.frames[number].stop}"


def saved_numbers(saved: StepCache) -> set[int]:
    return {int(key.partition("-")[0]) for key in saved.loose}
