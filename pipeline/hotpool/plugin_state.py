"""What a plug-in shares with the rest of its process: random numbers, and a few settings."""

import os
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path


@contextmanager
def seeded(seed: int = 0) -> Iterator[None]:
    """So that every job, and `predict`, draws the same layer. The generators are then put back."""
    import numpy as np

    with ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())
        random.seed(seed)
        np.random.seed(seed % 2**32)
        if torch := sys.modules.get("torch"):
            # Only the CPU's. A card draws other numbers anyway, and asking it would start CUDA.
            undo.callback(torch.set_rng_state, torch.get_rng_state())
            torch.default_generator.manual_seed(seed)
        yield


@contextmanager
def settings_kept(fault: Callable[[str], Exception]) -> Iterator[None]:
    """Puts them back. Where the plug-in may count on its change, that raises its `fault`."""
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
