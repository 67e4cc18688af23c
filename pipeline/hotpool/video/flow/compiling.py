"""Compiling TV-L1's two hot steps, once for each kind of machine, into a cache that is kept."""

import os
import platform
import re
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from hotpool.video.flow import tensor_steps

# Pairs, height and width of the batch that is compiled. The kernels take any size, but are tuned
# to the first that they see, so a real video here would give each job different kernels. The
# sizes differ, or the compiler would take them to be always equal.
SAMPLE_SIZE = (12, 130, 270)
OPTIONS: dict[str, Any] = {
    # A pool of compiling processes takes longer to start than these few kernels take to compile.
    "compile_threads": 1,
    # torch keeps these in /tmp, and builds them there again even when every kernel is cached.
    "cpp_cache_precompile_headers": False,
}
CACHE_VARIABLE = "HOTPOOL_KERNELS"
TORCH_CACHE_VARIABLE = "TORCHINDUCTOR_CACHE_DIR"


class Kernels(NamedTuple):
    """The steps of `tensor_steps`. Compiled ones take contiguous batches of two pairs or more."""

    median: Callable[[Tensor], Tensor]
    iterate: Callable[..., tuple[Tensor, Tensor, Tensor, Tensor]]
    compiled: bool


UNCOMPILED = Kernels(tensor_steps.median, tensor_steps.iterate, compiled=False)


def kernels_for(device: str) -> Kernels:
    """Only a GPU is worth compiling for: on a CPU, `tvl1.py` is the faster way."""
    return compile_kernels(device) if torch.device(device).type == "cuda" else UNCOMPILED


@cache
def compile_kernels(device: str) -> Kernels:
    """Compile, or load from the cache. If that fails, warn and give the uncompiled steps."""
    folder = cache_folder(device)
    try:
        with _caching_in(folder), torch.inference_mode(False), torch.no_grad():
            median, iterate = _compiled(tensor_steps.median), _compiled(tensor_steps.iterate)
            kernels = Kernels(median, iterate, compiled=True)
            _try_out(kernels, device)
    except torch.OutOfMemoryError:
        raise
    # What torch raises depends on its version, and on which part of the tool chain is missing.
    except Exception as error:
        cause = " ".join(str(error).strip().partition("\n\n")[0].split())
        warnings.warn(
            f"TV-L1 runs uncompiled, several times slower, because compiling failed ({cause})."
            " It needs a C compiler, Python's headers and a GPU that Triton supports."
            f" If this machine has them, delete {folder}",
            RuntimeWarning,
            stacklevel=2,
        )
        return UNCOMPILED
    return kernels


def _compiled(step: Callable[..., Any]) -> Callable[..., Any]:
    """torch would compile it again, outside our cache, whenever a setting of the process changes.

    The number of threads is one, and it follows how many videos are read together.
    """

    def are_kept(guards: Sequence[Any]) -> list[bool]:
        return [guard.guard_type != "GLOBAL_STATE" for guard in guards]

    return torch.compile(step, fullgraph=True, options=OPTIONS | {"guard_filter_fn": are_kept})


def cache_folder(device: str) -> Path:
    """Machines that share a home folder share kernels only if they can run each other's."""
    user_cache = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    root = os.environ.get(CACHE_VARIABLE) or Path(user_cache, "hotpool", "kernels")
    if torch.device(device).type == "cuda":
        hardware = torch.cuda.get_device_name(device)
    else:
        hardware = torch.backends.cpu.get_cpu_capability()
    software = f"torch {torch.__version__} {sys.implementation.cache_tag}"
    name = f"{software} {platform.machine()} {' '.join(platform.libc_ver())} {hardware}"
    return Path(root).expanduser().absolute() / re.sub(r"[^\w.]+", "-", name)


@contextmanager
def _caching_in(folder: Path) -> Iterator[None]:
    """torch's own cache is in /tmp, which clusters empty after each job.

    It names its files after their contents, and renames or locks them, so jobs can share it.
    """
    before = os.environ.get(TORCH_CACHE_VARIABLE)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        os.environ[TORCH_CACHE_VARIABLE] = str(folder)
    except OSError as error:
        warnings.warn(
            f"TV-L1's compiled kernels cannot be kept in {folder} ({error.strerror}), so each job"
            f" may compile them again. Set {CACHE_VARIABLE} to a folder that you can write to",
            RuntimeWarning,
            stacklevel=2,
        )
    try:
        yield
    finally:
        if before is None:
            os.environ.pop(TORCH_CACHE_VARIABLE, None)
        else:
            os.environ[TORCH_CACHE_VARIABLE] = before


def _try_out(kernels: Kernels, device: str) -> None:
    """The first call is what compiles. A compiler's fault must not pass for flow, so compare."""
    pairs, height, width = SAMPLE_SIZE
    seeded = torch.Generator().manual_seed(0)
    planes = [
        torch.rand(pairs, channels, height, width, generator=seeded).to(device)
        for channels in (2, 2, 2, 3)
    ]
    moving = (torch.arange(pairs) > 0).to(device)
    for plane in planes:
        torch._dynamo.mark_dynamic(plane, [0, 2, 3])
    torch._dynamo.mark_dynamic(moving, 0)
    ours, expected = (
        [steps.median(planes[0]), *steps.iterate(*planes, moving)]
        for steps in (kernels, UNCOMPILED)
    )
    for result, reference in zip(ours, expected, strict=True):
        if not (result.float() - reference.float()).abs().max() < 1e-3:
            raise ArithmeticError("the compiled kernels gave wrong values")
