"""The sub-streams and the attention unit, and the model that trains them through the pooling."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad, rms_norm
from torch.utils.checkpoint import checkpoint

from hotpool.learning.describer import Describer
from hotpool.learning.head import Head
from hotpool.learning.rows import Rows
from hotpool.pooling.attention import GroupAttention

ATTENTION_UNITS = 32
# Weights start near 1, not ½. They scale the spectrum by their r-th power, so attention would
# otherwise weaken the operator before it had learnt anything.
FIRST_ATTENTION_LOGIT = 3.0


def score_width(outputs: int) -> int:
    """How many scores a sub-stream gives for each window: at least two.

    Scores are pooled at unit length, where a lone one would keep only its sign, so it gets a
    constant 1 beside it.
    """
    return max(outputs, 2)


class SubStream(nn.Module):
    """Scores (N, `score_width(classes)`) of N windows, which come in pieces.

    A piece is (n, size) features or, with a `block` that makes those, the block's input.
    """

    def __init__(
        self, size: int, classes: int, dropout: float, block: nn.Module | None = None
    ) -> None:
        super().__init__()
        self.block = block
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(size, classes)

    def forward(self, pieces: Iterable[Tensor]) -> Tensor:
        pieces = (piece.to(self.output.weight.device) for piece in pieces)
        if self.block is not None:
            # Recomputed for the gradient: a batch's activations would take gigabytes.
            pieces = (checkpoint(self.block, piece, use_reentrant=False) for piece in pieces)
        features = torch.cat(list(pieces)).float()
        # One learning rate then suits every backbone, whatever its scale.
        features = rms_norm(features, features.shape[-1:])
        if self.training:
            # The dropout mask is drawn on the CPU. A GPU would draw another from the same seed, and
            # the device is not part of a result's key.
            features = features * self.dropout(torch.ones(features.shape)).to(features.device)
        scores = self.output(features)
        return pad(scores, (0, score_width(scores.shape[1]) - scores.shape[1]), value=1.0)


class Adapter(nn.Module):
    """One sub-stream for each backbone and, for joined vectors of `attention_size`, attention."""

    def __init__(self, streams: Iterable[SubStream], attention_size: int | None) -> None:
        super().__init__()
        self.streams = nn.ModuleList(streams)
        self.attention = GroupAttention(attention_size, ATTENTION_UNITS) if attention_size else None
        if self.attention is not None:
            *_, last_bias = self.attention.parameters()
            nn.init.constant_(last_bias, FIRST_ATTENTION_LOGIT)

    def weigh(self, joined: Tensor, groups: Tensor, mask: Tensor) -> Tensor:
        return mask.float() if self.attention is None else self.attention(joined, groups, mask)


class JointSample(NamedTuple):
    """`rows.window` counts the windows in `sources`, which has each sub-stream's pieces."""

    rows: Rows
    sources: list[list[Tensor]]
    auxiliary: Tensor


class JointModel(nn.Module):
    """Sub-streams, sketches, attention, pooling and a head, as one differentiable model."""

    def __init__(
        self, adapter: Adapter, describer: Describer, head: Head, descriptor_weight: float
    ) -> None:
        super().__init__()
        self.adapter = adapter
        self.describer = describer
        self.head = head
        self.descriptor_weight = descriptor_weight

    def forward(self, videos: Sequence[JointSample]) -> list[Tensor]:
        """Logits (B, C) of the head and then of each sub-stream, which has a loss of its own."""
        device = self.head.output.weight.device
        counts = torch.tensor([len(video.rows.window) for video in videos], device=device)
        mask = torch.arange(int(counts.max()), device=device) < counts[:, None]

        def padded(rows: Tensor) -> Tensor:
            return rows.new_zeros(*mask.shape, *rows.shape[1:]).index_put((mask,), rows)

        starts = accumulate((sum(map(len, video.sources[0])) for video in videos), initial=0)
        windows = torch.cat([v.rows.window + n for v, n in zip(videos, starts, strict=False)])
        scores = [
            stream(piece for video in videos for piece in video.sources[index])[windows]
            for index, stream in enumerate(self.adapter.streams)
        ]
        frozen = zip(*(video.rows.frozen for video in videos), strict=True)
        joined = padded(self.describer.join([torch.cat(f).to(device) for f in frozen], scores))
        groups = padded(torch.cat([video.rows.group for video in videos]).to(device))

        descriptors = self.describer.pool(joined, self.adapter.weigh(joined, groups, mask), mask)
        auxiliary = torch.stack([video.auxiliary for video in videos]).to(device)
        vectors = torch.cat([self.descriptor_weight * normalize(descriptors), auxiliary], dim=1)
        logits = self.head(vectors)
        return [logits, *(padded(s[:, : logits.shape[1]]).sum(1) / counts[:, None] for s in scores)]
