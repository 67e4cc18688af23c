"""Running a network in bfloat16 or int8, for as long as it agrees with float32."""

import copy
import sys
from typing import NamedTuple

import torch
from torch import Tensor, nn

from hotpool.backbones.hub_layers import Int8Linear, replace_linears
from hotpool.backbones.precision import auto_precision, has_int8

# Features should keep a cosine of 0.99 with those in float32. Only a sample is checked, so the
# sample has to do better.
LEAST_COSINE = 0.993
# The first batch is checked, and then one in this many.
CHECK_EVERY = 64
# How many images of a batch are checked. For a video model, one window is.
CHECKED_IMAGES = 4


class Stem(NamedTuple):
    """By name: a network's first modules, which must not be rounded, and the one after them."""

    modules: list[str]
    following: str


class Rounded:
    """Calls a rounded copy of `exact`. When the two disagree, it takes the next finer precision."""

    def __init__(
        self, exact: nn.Module, precision: str, name: str, stem: Stem | None = None
    ) -> None:
        self._exact, self._name, self._stem = exact, name, stem
        # Whether a check has failed, which makes later outputs depend on the inputs before them.
        self.has_fallen_back = False
        if precision == "int8" and not has_int8():
            self._step_up(precision, "would be slow in int8 on this CPU")
        else:
            self._take(precision)

    def __call__(self, pixels: Tensor) -> dict[str, Tensor]:
        outputs = self._network(pixels if self._stem else pixels.to(self._dtype))
        if self.precision != "float32" and self._batches % CHECK_EVERY == 0:
            count = CHECKED_IMAGES if pixels.ndim == 4 else 1
            found, wanted = outputs["pooled"][:count].float(), self._exact(pixels[:count])["pooled"]
            cosine = float(torch.cosine_similarity(found, wanted, eps=1e-20).min())
            if not cosine >= LEAST_COSINE:
                cause = f"keeps a cosine of only {cosine:.4f} in {self.precision}"
                self._step_up(self.precision, cause)
                self.has_fallen_back = True
                return self(pixels)
        self._batches += 1
        return outputs

    def _step_up(self, precision: str, cause: str) -> None:
        finer = auto_precision("cpu") if precision == "int8" else "float32"
        print(f"Warning: {self._name} {cause}, so it runs in {finer}", file=sys.stderr)
        self._take(finer)

    def _take(self, precision: str) -> None:
        self.precision, self._batches = precision, 0
        # With int8, the other layers take the CPU's quickest floats.
        self._dtype = getattr(torch, auto_precision("cpu") if precision == "int8" else precision)
        self._network = self._exact if precision == "float32" else copy.deepcopy(self._exact)
        if precision == "int8":
            replace_linears(self._network, Int8Linear)
        self._network.to(self._dtype)
        if self._stem and precision != "float32":
            for name in self._stem.modules:
                self._network.set_submodule(name, self._exact.get_submodule(name))
            self._network.get_submodule(self._stem.following).register_forward_pre_hook(
                lambda _, given: (given[0].to(self._dtype), *given[1:])
            )
