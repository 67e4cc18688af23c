"""Signs that a video's arrays are not what its stage should have stored."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import h5py
import numpy as np

from hotpool.video.record import OPTIONAL

PIECE_BYTES = 8 << 20
# These hold times, places and weights, which may well be equal. Other floats are features.
NOT_FEATURES = {"seconds", "points", "info", "attention", "spectrum", "normalized_spectrum"}
NOT_FEATURES |= OPTIONAL.keys()
ONE_ROW_A_WINDOW = ("logits", "pooled", "view_pooled", "attention")
ALL_ALIKE = "is the same in every row"


@dataclass
class Checker:
    """Checks arrays until it has read `bytes_left` bytes, and notes whether it `skipped` any."""

    bytes_left: float
    skipped: bool = False

    def problems(self, datasets: Mapping[str, h5py.Dataset]) -> Iterator[str]:
        for name, dataset in datasets.items():
            # An exported file puts the step before the name, as in `i3d_rgb.logits`.
            array = name.rpartition(".")[2]
            by_window = array in ONE_ROW_A_WINDOW or name == "seconds"
            if by_window and len(dataset) != len(datasets.get("windows", dataset)):
                yield f"{name} has missing rows (it should have one for each window)"
            if dataset.dtype.kind == "f":
                try:
                    found = self._value_problems(dataset, array not in NOT_FEATURES)
                except OSError:
                    found = {"cannot be read (the file is damaged)"}
                if ALL_ALIKE in found and by_window and _start_together(datasets):
                    found.remove(ALL_ALIKE)
                yield from (f"{name} {problem}" for problem in sorted(found))

    def _value_problems(self, dataset: h5py.Dataset, features: bool) -> set[str]:
        if not dataset.size:
            return {"has no rows"} if features else set()
        found = set()
        first, varies = None, False
        for piece in self._pieces(dataset):
            rows = piece.reshape(len(piece), -1)
            if not np.isfinite(rows).all():
                found.add("has NaN or infinite values")
            if features and rows.shape[1] > 1 and (rows == rows[:, :1]).all(axis=1).any():
                found.add("has constant rows" if dataset.ndim > 1 else "is constant")
            first = rows[0] if first is None else first
            varies = varies or bool((rows != first).any())
        if features and first is not None and dataset.ndim > 1 and len(dataset) > 1 and not varies:
            found.add(ALL_ALIKE)
        return found

    def _pieces(self, dataset: h5py.Dataset) -> Iterator[np.ndarray]:
        """The dataset, a few rows at a time. A vector counts as one row."""
        count = len(dataset) if dataset.ndim > 1 else 1
        step = max(2, PIECE_BYTES * count // dataset.nbytes)
        for start in range(0, count, step):
            if self.bytes_left <= 0:
                self.skipped = True
                return
            piece = dataset[start : start + step] if dataset.ndim > 1 else dataset[()][None]
            self.bytes_left -= piece.nbytes
            yield piece


def _start_together(datasets: Mapping[str, h5py.Dataset]) -> bool:
    """Whether all windows start at one frame. A short clip may give them all the same frames."""
    return "windows" in datasets and not np.ptp(datasets["windows"][:, 0])
