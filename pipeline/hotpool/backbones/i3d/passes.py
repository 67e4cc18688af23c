"""Streams runs of frames through the layers, computing each distinct time step once.

A step is computed in the round in which its last tap arrives. Two passes that need a step with
the same taps therefore need it in the same round, and get the same object, which lets the next
layer share it too. Overlapping windows thus share all that their own padding does not reach,
at any stride and length, and windows with a common edge share that edge.
"""

from collections.abc import Sequence

import torch

from hotpool.backbones.i3d.architecture import same_padding, strided
from hotpool.backbones.i3d.network import Batch, NetworkLayer, TimeStep


class _Queue:
    """The steps, and padding, that one layer has still to read in one pass."""

    def __init__(self, layer: NetworkLayer, length: int, aligned: bool) -> None:
        self._layer = layer
        self._awaited = length
        self.outputs = strided(length, layer.stride)
        whole = self.outputs * layer.stride
        before, self._after = same_padding(whole if aligned else length, layer.kernel, layer.stride)
        if aligned:
            self._after += whole - length
        self.waiting: list[TimeStep | None] = [None] * before

    def push(self, steps: Sequence[TimeStep]) -> Batch:
        """The taps of each output that `steps` complete."""
        self.waiting += steps
        self._awaited -= len(steps)
        if steps and not self._awaited:
            self.waiting += [None] * self._after
        kernel, stride, _ = self._layer
        starts = range(0, len(self.waiting) - kernel + 1, stride)
        batch = [self.waiting[start : start + kernel] for start in starts]
        self.waiting = self.waiting[len(batch) * stride :] if self._awaited else []
        return batch


class Pass:
    """`length` frames on their way through the layers, with zeros beyond both ends.

    SAME padding shifts the steps by up to three frames when the length is no multiple of 8.
    An `aligned` pass puts the extra padding at the end, so step k always starts at frame 8k.
    """

    def __init__(self, layers: Sequence[NetworkLayer], length: int, aligned: bool = False) -> None:
        self.queues = []
        for layer in layers:
            self.queues.append(_Queue(layer, length, aligned))
            length = self.queues[-1].outputs


Feed = tuple[Pass, Sequence[TimeStep]]


class PassRunner:
    """Runs at most `batch_size` steps in a call."""

    def __init__(self, layers: Sequence[NetworkLayer], batch_size: int) -> None:
        self.layers = layers
        self.batch_size = batch_size

    @torch.inference_mode()
    def advance(self, feeds: Sequence[Feed]) -> list[Sequence[TimeStep]]:
        """One round: give each pass its next frames, and return the last layer's new steps."""
        steps = [frames for _, frames in feeds]
        for depth, layer in enumerate(self.layers):
            wanted = [
                one.queues[depth].push(new) for (one, _), new in zip(feeds, steps, strict=True)
            ]
            distinct = {_identity(taps): taps for batch in wanted for taps in batch}
            results = dict(zip(distinct, self._run(layer, list(distinct.values())), strict=True))
            _copy_waiting([one.queues[depth] for one, _ in feeds], steps)
            steps = [[results[_identity(taps)] for taps in batch] for batch in wanted]
        return steps

    def _run(self, layer: NetworkLayer, batch: Batch) -> list[TimeStep]:
        parts = (batch[at : at + self.batch_size] for at in range(0, len(batch), self.batch_size))
        return [step for part in parts for step in layer.run(part)]


def _copy_waiting(queues: Sequence[_Queue], arrivals: Sequence[Sequence[TimeStep]]) -> None:
    """Replace the new steps that wait for the next round with copies.

    A step is a slice of its batch's tensor, and would otherwise keep the whole batch alive.
    """
    arrived = {id(step) for steps in arrivals for step in steps}
    kept = {id(s): s for queue in queues for s in queue.waiting if s and id(s) in arrived}
    copies = {key: tuple(part.clone() for part in step) for key, step in kept.items()}
    for queue in queues:
        queue.waiting = [copies.get(id(step), step) for step in queue.waiting]


def _identity(taps: Sequence[TimeStep | None]) -> tuple[int, ...]:
    return tuple(map(id, taps))
