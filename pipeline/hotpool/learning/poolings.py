"""Our own poolings, and the checks on a plug-in's.

A pooling is a function of `vectors` (N, d) and `weights` (N,) that gives (D,). Ours also take
padded batches (..., N, d), with a `mask` (..., N) of the rows that count.
"""

from typing import Any

import torch
from torch import Tensor

from hotpool.plugins import Plugin, PluginError
from hotpool.pooling import pool

# Rows of the made-up video that shows how long a plug-in's descriptors are.
TRIAL_ROWS = 5
# How far that video's descriptor may move from one call to the next, as a share of its length.
ROUNDING = 0.001


def tensor(vectors: Tensor, weights: Tensor, mask: Tensor | None = None, **options: Any) -> Tensor:
    return pool(vectors, weights=weights, mask=mask, **options)


def mean(vectors: Tensor, weights: Tensor, mask: Tensor | None = None) -> Tensor:
    counted = _counted(weights, mask)
    return (vectors * weights[..., None] * counted).sum(-2) / counted.sum(-2)


def maximum(vectors: Tensor, weights: Tensor, mask: Tensor | None = None) -> Tensor:
    return (vectors * weights[..., None]).where(_counted(weights, mask), -torch.inf).amax(-2)


def _counted(weights: Tensor, mask: Tensor | None) -> Tensor:
    return (torch.ones_like(weights, dtype=torch.bool) if mask is None else mask)[..., None]


class PluginPooling:
    """Gives a plug-in's function one video at a time, on the CPU, and takes batches as ours do."""

    def __init__(self, plugin: Plugin) -> None:
        self._plugin, self._function = plugin, plugin.load()
        # By the vectors' width: D, and whether gradients pass.
        self._trials: dict[int, tuple[int, bool]] = {}

    def __call__(self, vectors: Tensor, weights: Tensor, mask: Tensor) -> Tensor:
        on_cpu = vectors.cpu(), weights.cpu(), mask.cpu()
        if vectors.ndim == 2:
            return self._of_video(*on_cpu).to(vectors.device)
        descriptors = [self._of_video(*video) for video in zip(*on_cpu, strict=True)]
        return torch.stack(descriptors).to(vectors.device)

    def size(self, width: int) -> int:
        return self._trial(width)[0]

    def _of_video(self, vectors: Tensor, weights: Tensor, mask: Tensor) -> Tensor:
        size, has_gradients = self._trial(vectors.shape[1])
        with torch.set_grad_enabled(has_gradients and vectors.requires_grad):
            given = vectors[mask], weights[mask]
            for part in filter(lambda part: part.requires_grad, given):
                # A square root at 0, as in the spread of one window, must not spoil the training.
                part.register_hook(_finite)
            descriptor = self._call(*given)
        if len(descriptor) != size:
            raise self._plugin.fault(
                f"gave {len(descriptor)} numbers for {len(given[0])} vectors and {size} for"
                f" {TRIAL_ROWS}. Every video's descriptor must have one length"
            )
        return descriptor

    def _trial(self, width: int) -> tuple[int, bool]:
        """The plug-in's D for vectors of this width, and whether gradients pass through it.

        It is tried on a made-up video, so that jobs that see different videos still agree on D.
        """
        if width not in self._trials:
            drawn = torch.randn(TRIAL_ROWS, width, generator=torch.Generator().manual_seed(0))
            given = torch.nn.functional.normalize(drawn.abs()), torch.ones(TRIAL_ROWS)
            # The plug-in may draw a random projection at its first call.
            with self._plugin.starting():
                first, again = (self._call(*(part.clone() for part in given)) for _ in range(2))
            size = len(first)
            if len(again) != size or (again - first).norm() > ROUNDING * first.norm():
                raise self._plugin.fault(
                    "gave another descriptor for the same vectors when they came again. Turn its"
                    " dropout off, and draw any random numbers once"
                )
            try:
                with torch.enable_grad():
                    self._call(*(part.requires_grad_().clone() for part in given)).sum().backward()
                self._trials[width] = size, True
            # It worked without gradients, so it goes through NumPy or works in place.
            except (PluginError, RuntimeError):
                self._trials[width] = size, False
        return self._trials[width]

    def _call(self, vectors: Tensor, weights: Tensor) -> Tensor:
        plugin, shape = self._plugin, tuple(vectors.shape)
        with plugin.blamed(f"on vectors of shape {shape}"):
            descriptor = self._function(vectors, weights)
        if not isinstance(descriptor, Tensor):
            raise plugin.fault(f"must give a tensor, and gave {type(descriptor).__name__}")
        if descriptor.ndim != 1 or not len(descriptor):
            raise plugin.fault(
                f"must give shape (D,), and gave {tuple(descriptor.shape)} for vectors of {shape}"
            )
        # A copy, since a function may write every video's answer into one buffer.
        descriptor = descriptor.to("cpu", torch.float32, copy=True)
        if not descriptor.isfinite().all():
            raise plugin.fault(f"gave NaN or infinity for vectors of shape {shape}")
        return descriptor


def _finite(gradient: Tensor | None) -> Tensor | None:
    return None if gradient is None else gradient.nan_to_num(0, 0, 0)
