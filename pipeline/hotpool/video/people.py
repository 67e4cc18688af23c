"""Where the people are in each frame of a clip."""

from dataclasses import dataclass

import numpy as np

# Room around the people, as a share of their extent, for hands and what they hold.
MARGIN = 0.1


@dataclass(frozen=True, eq=False)
class People:
    """`people[i]` is (K, 4): left, top, right and bottom in frame i, as fractions of the frame."""

    boxes: np.ndarray
    # The first source frame of each box and the one after its last. Both columns are sorted.
    spans: np.ndarray
    source_frames: np.ndarray

    def __len__(self) -> int:
        return len(self.source_frames)

    def __getitem__(self, frame: int) -> np.ndarray:
        source = self.source_frames[frame]
        return self._between(source, source)

    def region(self, size: tuple[int, int]) -> tuple[float, float, float, float]:
        """One region for the whole clip, since a moving crop would look like camera motion.

        It is the square round everybody, as far as a frame of `size` (width, height) allows, in
        fractions. With nobody in the clip it is the largest square in the centre.
        """
        frame = np.array(size)
        boxes = self._between(self.source_frames[0], self.source_frames[-1])
        if len(boxes):
            low, high = boxes[:, :2].min(axis=0) * frame, boxes[:, 2:].max(axis=0) * frame
            centre, side = (low + high) / 2, (high - low).max() * (1 + 2 * MARGIN)
        else:
            centre, side = frame / 2, frame.min()
        extent = np.minimum(side, frame)
        corner = np.clip(centre - extent / 2, 0, frame - extent)
        (left, top), (right, bottom) = corner / frame, (corner + extent) / frame
        return left, top, right, bottom

    def _between(self, first: int, last: int) -> np.ndarray:
        start = np.searchsorted(self.spans[:, 1], first, side="right")
        stop = np.searchsorted(self.spans[:, 0], last, side="right")
        return self.boxes[start:stop]
