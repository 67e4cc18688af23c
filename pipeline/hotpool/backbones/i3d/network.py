"""I3D for a CPU, as a list of layers that work on time steps."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import NamedTuple

import torch
from torch import Tensor

from hotpool.backbones.i3d.architecture import (
    LAST_BLOCK,
    MIXED,
    PEAK_BLOCKS,
    POOL_BEFORE,
    own_taps,
)
from hotpool.backbones.i3d.folding import State, fold
from hotpool.backbones.i3d.kernels import Convolution, Kernels, Taps, present

# One time step between layers: a tensor, or inside a Mixed block one for each branch.
TimeStep = tuple[Tensor, ...]
Batch = Sequence[Sequence[TimeStep | None]]


class NetworkLayer(NamedTuple):
    """`run` gives one step for each set of `kernel` taps. `kernel` and `stride` are in time."""

    kernel: int
    stride: int
    run: Callable[[Batch], Sequence[TimeStep]]


class Network:
    """The last layer's steps are float32: features (1024,), and the last block's input.

    With `peaks`, from the first of `PEAK_BLOCKS` on, a step's last tensor is the peaks so far.

    Kernels may store activations in units of their own. Those are folded into the weights, so
    each builder below takes the units of its input, and returns those of its output.
    """

    def __init__(self, state: State, kernels: Kernels, peaks: bool = False) -> None:
        self.kernels = kernels
        self.layers: list[NetworkLayer] = []
        units = self._add_stem(state)
        has_peaks = False
        for name in MIXED:
            first = len(self.layers)
            if name in POOL_BEFORE:
                self._add_pool(POOL_BEFORE[name])
            units = self._add_mixed(state, name, units)
            if has_peaks:
                self.layers[first:] = map(_passing_peaks_on, self.layers[first:])
            if peaks and name in PEAK_BLOCKS:
                self.layers[-1] = _adding_peaks(self.layers[-1], units)
                has_peaks = True

    def _convolution(
        self, state: State, names: list[str], units_in: Tensor, stride: int = 1
    ) -> tuple[Convolution, Tensor]:
        folded = fold(state, *names)
        units = self.kernels.units(folded)
        weight = folded.weight * (units_in / units[:, None])[..., None, None, None]
        return self.kernels.convolution(weight, folded.bias / units, stride), units

    def _add_stem(self, state: State) -> Tensor:
        units = self.kernels.pixel_units(state["Conv3d_1a_7x7.conv3d.weight"].shape[1])
        conv_1a, units = self._convolution(state, ["Conv3d_1a_7x7"], units, stride=2)
        conv_2b, units = self._convolution(state, ["Conv3d_2b_1x1"], units)
        conv_2c, units = self._convolution(state, ["Conv3d_2c_3x3"], units)

        def halved(x: Tensor) -> Tensor:
            return self.kernels.max_pool(_steps(x), 3, 2)

        self.layers += [
            NetworkLayer(
                7, 2, lambda batch: _steps(conv_2b(_steps(halved(conv_1a(_part(batch, 0))))))
            ),
            NetworkLayer(3, 1, lambda batch: _steps(halved(conv_2c(_part(batch, 0))))),
        ]
        return units

    def _add_pool(self, side: int) -> None:
        def pool(batch: Batch) -> list[TimeStep]:
            return _steps(self.kernels.max_pool(_part(batch, 0), side, 2))

        self.layers.append(NetworkLayer(side, 2, pool))

    def _add_mixed(self, state: State, name: str, units_in: Tensor) -> Tensor:
        """Add a block as two layers, so that a step's 1×1×1 convolutions run only once."""
        b0, b1a, _, b2a, _, _ = MIXED[name]
        widths = [b0, b1a, b2a]
        fused = [f"{name}.{branch}" for branch in ("b0", "b1a", "b2a")]
        narrow, narrow_units = self._convolution(state, fused, units_in)
        units_0, units_1, units_2 = narrow_units.split(widths)
        conv_1, units_1 = self._convolution(state, [f"{name}.b1b"], units_1)
        conv_2, units_2 = self._convolution(state, [f"{name}.b2b"], units_2)
        conv_3, units_3 = self._convolution(state, [f"{name}.b3b"], units_in)
        units = torch.cat([units_0, units_1, units_2, units_3])

        def split(batch: Batch) -> list[TimeStep]:
            inputs = _part(batch, 0)
            return _steps(*narrow(inputs).split(widths, -1), _middle(inputs))

        def join(batch: Batch) -> list[TimeStep]:
            inputs = _part(batch, 3)
            branches = (
                torch.stack(_middle(_part(batch, 0))),
                conv_1(_part(batch, 1)),
                conv_2(_part(batch, 2)),
                conv_3(_steps(self.kernels.max_pool(inputs, 3, 1))),
            )
            x = torch.cat(branches, -1)
            if name != LAST_BLOCK:
                return _steps(x)
            maps = torch.stack(_middle(inputs)) * units_in
            return _steps(x.float().mean((1, 2)) * units, maps)

        self.layers += [NetworkLayer(1, 1, split), NetworkLayer(3, 1, join)]
        return units


def logit_layer(state: State) -> Callable[[Tensor], Tensor]:
    """I3D's classifier. It is linear, so logits of pooled features are the mean of each step's."""
    weight, bias = state["logits.conv3d.weight"].flatten(1), state["logits.conv3d.bias"]
    return partial(torch.nn.functional.linear, weight=weight.float(), bias=bias.float())


def _adding_peaks(layer: NetworkLayer, units: Tensor) -> NetworkLayer:
    def run(batch: Batch) -> list[TimeStep]:
        outputs, *earlier = zip(*layer.run(batch), strict=True)
        new = torch.stack(outputs).amax((1, 2)).float() * units
        return _steps(outputs, torch.cat([*map(torch.stack, earlier), new], -1))

    return layer._replace(run=run)


def _passing_peaks_on(layer: NetworkLayer) -> NetworkLayer:
    own = own_taps(layer.kernel, layer.stride)

    def run(batch: Batch) -> list[TimeStep]:
        peaks = (reduce(torch.maximum, present(taps[own])) for taps in _part(batch, -1))
        return [(*step, peak) for step, peak in zip(layer.run(batch), peaks, strict=True)]

    return layer._replace(run=run)


def _steps(*parts: Tensor | Sequence[Tensor]) -> list[TimeStep]:
    return list(zip(*parts, strict=True))


def _part(batch: Batch, index: int) -> list[Taps]:
    return [[None if step is None else step[index] for step in taps] for taps in batch]


def _middle(batch: Sequence[Taps]) -> list[Tensor]:
    """Each set's own step, which at stride 1 is never padding."""
    return [step for taps in batch if (step := taps[len(taps) // 2]) is not None]
