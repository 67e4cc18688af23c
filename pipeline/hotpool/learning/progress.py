"""What a fit keeps between epochs, so that an interrupted one can go on."""

import time
from collections.abc import Callable, Mapping
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

Arrays = Mapping[str, np.ndarray]
Model = TypeVar("Model", bound=nn.Module)

# Saving may take this share of the time.
SAVING_SHARE = 0.1


class Progress:
    """`resumed` is the last state that an earlier attempt gave to `save`, or empty."""

    def __init__(self, resumed: Arrays | None, save: Callable[[Arrays], None]) -> None:
        self.resumed = {name: torch.tensor(array) for name, array in (resumed or {}).items()}
        self._save = save
        self._next_save = 0.0

    def offer(self, state: Mapping[str, Tensor]) -> None:
        """Saves after every epoch, unless epochs are so short that saving would slow the fit."""
        start = time.monotonic()
        if start >= self._next_save:
            self._save(as_arrays(state))
            self._next_save = start + (time.monotonic() - start) / SAVING_SHARE


def as_arrays(tensors: Mapping[str, Tensor]) -> dict[str, np.ndarray]:
    return {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}


def restore(model: Model, arrays: Arrays) -> Model:
    """`model`, frozen, with its weights taken from among `arrays`."""
    model.load_state_dict({name: torch.tensor(arrays[name]) for name in model.state_dict()})
    return model.eval().requires_grad_(False)


def prefixed(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}


def section(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The inverse of `prefixed`."""
    start = f"{prefix}."
    return {name.removeprefix(start): t for name, t in tensors.items() if name.startswith(start)}
