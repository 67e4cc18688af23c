"""Keeping the settings of a caller's program and those of `hotpool.extract` apart."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from hotpool.process_wide import ProcessWide
from hotpool.settings import Settings
from hotpool.threads import limits_kept


@contextmanager
def apart_from_host(settings: Settings) -> Iterator[None]:
    """Arithmetic is as in a run's job, and what the steps set for themselves is put back."""
    with ExitStack() as stack:
        stack.enter_context(limits_kept())
        stack.enter_context(np.errstate(all="warn", under="ignore"))
        if settings.hub.models or settings.boxes.enabled:
            stack.enter_context(_transformers_logging_kept())
        # A caller who has not imported torch has set nothing in it.
        if torch := sys.modules.get("torch"):
            # float64 does not disturb our own networks, and the caller's threads may count on it.
            if settings.plugins.backbones or torch.get_default_dtype() != torch.float64:
                stack.enter_context(_float32_by_default())
            for kind in filter(torch.is_autocast_enabled, ("cpu", "cuda")):
                stack.enter_context(torch.autocast(kind, enabled=False))
            if torch.get_default_device().type != "cpu":
                stack.enter_context(torch.device("cpu"))
        yield


@ProcessWide
def _float32_by_default(undo: ExitStack) -> None:
    import torch

    if (theirs := torch.get_default_dtype()) != torch.float32:
        torch.set_default_dtype(torch.float32)
        undo.callback(torch.set_default_dtype, theirs)


@ProcessWide
def _transformers_logging_kept(undo: ExitStack) -> None:
    """Restore the logging of transformers afterwards, since loading our models silences it.

    Left silent, it would hide that one of the caller's own models lacks weights.
    """
    from transformers.utils import logging

    undo.callback(logging.set_verbosity, logging.get_verbosity())
    if logging.is_progress_bar_enabled():
        undo.callback(logging.enable_progress_bar)
