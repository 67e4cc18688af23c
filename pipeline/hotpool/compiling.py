"""Compiling Triton's kernels, once for each kind of machine, into a cache that is kept."""

import os
import platform
import re
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from io import StringIO
from pathlib import Path
from threading import Lock
from typing import TypeVar

import torch
from torch import Tensor

from hotpool import disk

CACHE_VARIABLE = "HOTPOOL_KERNELS"
TRITON_CACHE_VARIABLE = "TRITON_CACHE_DIR"
# torch's own switch for running without compiled kernels.
OFF_VARIABLE = "TORCH_COMPILE_DISABLE"
TOLERANCE = 1e-3

Form = TypeVar("Form")

# Triton's cache is named in the environment, which threads share.
_one_at_a_time = Lock()


def compiled_or_plain(
    name: str,
    device: str,
    load: Callable[[], Form],
    plain: Form,
    trial: Callable[[Form], list[Tensor]],
) -> Form:
    """The kernels that `load` gives, or with a warning the `plain` form of the same functions.

    `load` imports Triton, which only torch's builds for GPUs on Linux come with. `trial` calls
    every kernel, which compiles it. A compiler's fault must not pass for a result, so both forms
    have to agree on it.
    """
    if os.environ.get(OFF_VARIABLE) == "1":
        return plain
    folder = cache_folder(device)
    try:
        # Triton prints the whole of a kernel that it fails to build, and scripts read our output.
        with _one_at_a_time, _caching_in(folder), redirect_stdout(StringIO()):
            found = trial(compiled := load())
        for result, expected in zip(found, trial(plain), strict=True):
            if not (result - expected).abs().max() < TOLERANCE:
                raise ArithmeticError("the compiled kernels gave wrong values")
    except torch.OutOfMemoryError:
        raise
    # What Triton raises depends on its version, and on which part of the tool chain is missing.
    except Exception as error:
        cause = " ".join(str(error).strip().partition("\n\n")[0].split())
        warnings.warn(
            f"{name} runs uncompiled, and more slowly, because compiling failed ({cause})."
            " It needs a C compiler, Python's headers and a GPU that Triton supports."
            f" If this machine has them, delete {folder}",
            RuntimeWarning,
            stacklevel=2,
        )
        return plain
    return compiled


def cache_folder(device: str) -> Path:
    """The folder of compiled kernels for this kind of machine.

    Machines that share a home folder share kernels only if they can run each other's.
    """
    user_cache = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    root = os.environ.get(CACHE_VARIABLE) or Path(user_cache, "hotpool", "kernels")
    if torch.device(device).type == "cuda":
        hardware = torch.cuda.get_device_name(device)
    else:
        hardware = torch.backends.cpu.get_cpu_capability()
    software = f"torch {torch.__version__} {sys.implementation.cache_tag}"
    name = f"{software} {platform.machine()} {' '.join(platform.libc_ver())} {hardware}"
    return disk.expanded(root).absolute() / re.sub(r"[^\w.]+", "-", name)


@contextmanager
def _caching_in(folder: Path) -> Iterator[None]:
    """Have Triton cache in `folder`.

    Triton names its files after their contents and renames them, so jobs can share them.
    """
    before = os.environ.get(TRITON_CACHE_VARIABLE)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        os.environ[TRITON_CACHE_VARIABLE] = str(folder)
    except OSError as error:
        warnings.warn(
            f"Compiled kernels cannot be kept in {folder} ({error.strerror}), so each job"
            f" may compile them again. Set {CACHE_VARIABLE} to a folder that you can write to",
            RuntimeWarning,
            stacklevel=2,
        )
    try:
        yield
    finally:
        if before is None:
            os.environ.pop(TRITON_CACHE_VARIABLE, None)
        else:
            os.environ[TRITON_CACHE_VARIABLE] = before
