"""A run's videos as a torch `Dataset`."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import Dataset


class VideoDataset(Dataset[tuple[Tensor, int]]):
    """Reads a video from the cache at each use, in whichever process asks."""

    def __init__(
        self, read: Callable[[str], np.ndarray], ids: Sequence[str], targets: np.ndarray
    ) -> None:
        self._read = read
        self.ids = ids
        self.targets = targets

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        return torch.from_numpy(self._read(self.ids[index])), int(self.targets[index])

    @staticmethod
    def pad(batch: Sequence[tuple[Tensor, int]]) -> tuple[Tensor, Tensor, Tensor]:
        """A `collate_fn` for sequences: features (B, N, d), their mask (B, N), and targets (B,)."""
        sequences, targets = zip(*batch, strict=True)
        features = pad_sequence(list(sequences), batch_first=True)
        lengths = torch.tensor([len(sequence) for sequence in sequences])
        return features, torch.arange(features.shape[1]) < lengths[:, None], torch.tensor(targets)
