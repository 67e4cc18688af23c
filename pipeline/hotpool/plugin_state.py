"""What a plug-in shares with the rest of its process: random numbers, and a few settings."""

import copy
import os
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

Part = TypeVar("Part")

# By top-level module, the state in which its imports left the global generators.
_as_imported: dict[str, tuple[Any, Any, Any]] = {}


@contextmanager
def own_random_numbers(package: str, is_importing: bool = False) -> Iterator[None]:
    """Give a plug-in's package its own random numbers within the block.

    An untrained layer is then the same in every process. The package's import begins at seed 0, and
    a seed that the package sets itself holds. Later draws go on from where the import left off. A
    package that the caller has imported draws from the caller's generators.
    """
    if not (is_importing or package in _as_imported):
        yield
        return
    import numpy as np
    import torch

    # Of torch's generators only the CPU's is kept. A card draws other numbers anyway, and asking it
    # would start CUDA.
    def states() -> tuple[Any, Any, Any]:
        return random.getstate(), np.random.get_state(), torch.get_rng_state()

    def set_states(pythons: Any, numpys: Any, torchs: Any) -> None:
        random.setstate(pythons)
        np.random.set_state(numpys)
        torch.set_rng_state(torchs)

    callers = states()
    try:
        if package in _as_imported:
            set_states(*_as_imported[package])
        else:
            for seed in random.seed, np.random.seed, torch.default_generator.manual_seed:
                seed(0)
        yield
        if is_importing:
            _as_imported[package] = states()
    finally:
        set_states(*callers)


def for_one_fit(part: Part) -> Part:
    """A copy of a plug-in's object, where one can be made.

    An object that has fitted another fold may remember this fold's test videos.
    """
    try:
        return copy.deepcopy(part)
    except (TypeError, RuntimeError):
        # It holds a module, a lock, a computed tensor or the like.
        return part


@contextmanager
def settings_kept(fault: Callable[[str], Exception]) -> Iterator[None]:
    """Restore the working folder, and torch's gradient mode and default type, after the block.

    A change of folder or type also raises `fault`, since the plug-in may count on that change.
    """
    folder, torch = Path.cwd(), sys.modules.get("torch")
    had_gradients = torch.is_grad_enabled() if torch else True
    dtype = torch.get_default_dtype() if torch else None
    change = None
    try:
        yield
    finally:
        if (moved_to := Path.cwd()) != folder:
            os.chdir(folder)
            change = f"the working folder to {moved_to}. Give its files absolute paths instead"
        if torch := sys.modules.get("torch"):
            torch.set_grad_enabled(had_gradients)
            if (theirs := torch.get_default_dtype()) != (dtype or torch.float32):
                torch.set_default_dtype(dtype or torch.float32)
                change = f"torch's default type to {theirs}. Convert its own tensors instead"
    if change:
        raise fault(f"shares its process with other steps, and changed {change}")
