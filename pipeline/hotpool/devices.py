"""Whether this machine has a GPU that the installed torch can compute on.

torch counts a card without running anything on it, so a card that is counted may be unusable.
"""

import logging
import os
import shutil
import subprocess
import sys
import warnings
from functools import cache
from pathlib import Path

from hotpool.errors import InputError, first_line

# How the cause begins when there is no card to try.
NO_GPU = "torch finds no GPU"
# Without this variable, torch 2.14 compiles some products on a GPU as it goes, and raises where
# there is no C compiler. It is read when torch is imported.
TORCH_JIT_OFF = "TORCH_DISABLE_NATIVE_JIT"
# The advice for an out-of-memory error that smaller batches did not mend.
FULL_CARD = (
    "The GPU's memory is full. Wait for the programs that nvidia-smi lists, or set "
    "CUDA_VISIBLE_DEVICES to another card, or to -1 for the CPU."
)
_WHERE = "pytorch.org/get-started/locally gives the command"
# The last CUDA release with kernels for Maxwell, Pascal and Volta, that torch is built for.
_OLDER_BUILD = f"install torch's CUDA 12.6 build (cu126; {_WHERE})"
_OLDEST_DRIVERS = {"12": 525, "13": 580}
_TRIAL_SECONDS = 300


def has_driver() -> bool:
    """Whether NVIDIA's driver is installed. Without it, the slow import of torch finds no GPU."""
    return bool(shutil.which("nvidia-smi")) or Path("/dev/nvidiactl").exists()


def gpu_count() -> int:
    if not has_driver():
        return 0
    import torch

    # If torch warns of the driver here, `why_unusable` says the same with a remedy.
    with warnings.catch_warnings(action="ignore"):
        return torch.cuda.device_count()


def with_number(device: str) -> str:
    """Turn `cuda` into `cuda:N`, the card that this thread has chosen.

    In any other thread, plain `cuda` would mean the first card.
    """
    if device != "cuda":
        return device
    import torch

    return f"cuda:{torch.cuda.current_device()}"


def free_bytes(device: str) -> int:
    """The card's free memory, with what torch has kept for reuse but the driver counts as used."""
    import torch

    free, _ = torch.cuda.mem_get_info(device)
    return free + torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)


def choose_device(wanted: str) -> str:
    """Settle `auto`, `cpu` or `cuda` as `cpu` or `cuda`, without starting CUDA in this process."""
    if wanted == "cpu":
        return "cpu"
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if wanted == "auto" and (hidden or not has_driver()):
        return "cpu"
    cause = why_any_unusable()
    if cause is None:
        return "cuda"
    if wanted != "auto":
        raise InputError(f"device is {wanted}, but {cause}")
    _warn_once(f"Warning: computing on the CPU, because {cause}")
    return "cpu"


def why_unusable(number: int = 0) -> str | None:
    """The cause and its remedy, or None if kernels run on this card.

    This starts CUDA in the calling process, so it is for one that goes on to use the card.
    """
    if not has_driver():
        return f"{NO_GPU} on this machine: NVIDIA's driver is not installed"
    import torch

    if not (torch.version.cuda or torch.version.hip):
        return f"torch {torch.__version__} is built for CPUs: install a CUDA build ({_WHERE})"
    with warnings.catch_warnings(action="ignore"):
        try:
            torch.cuda.init()
        except RuntimeError as error:
            return _explain_start(first_line(error))
        if number >= torch.cuda.device_count():
            return f"{NO_GPU} {number} on this machine{_visible()}"
        try:
            _try_kernels(f"cuda:{number}")
        except RuntimeError as error:
            return _explain_kernels(number, first_line(error))
    return None


def why_any_unusable() -> str | None:
    """`why_unusable` for every card, asked of another process unless CUDA has started in this one.

    A process that has started CUDA holds some of the card's memory until it ends, locks a card
    in exclusive mode, and cannot fork children that use CUDA.
    """
    torch = sys.modules.get("torch")
    if not has_driver() or (torch and torch.cuda.is_initialized()):
        return _first_cause()
    # The child must find this copy of the package, even if it is not installed.
    code = (
        "import sys; sys.path[:] = sys.argv[1:]; from hotpool.devices import _first_cause; "
        "print('\\nCause:', _first_cause() or '')"
    )
    try:
        trial = subprocess.run(
            [sys.executable, "-c", code, *sys.path],
            capture_output=True,
            text=True,
            timeout=_TRIAL_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return f"a trial of the GPU did not end in {_TRIAL_SECONDS} s: see what nvidia-smi says"
    if trial.returncode:
        last_words = trial.stderr.strip().rpartition("\n")[2] or f"status {trial.returncode}"
        return f"a trial of the GPU crashed ({last_words}): install torch afresh ({_WHERE})"
    return trial.stdout.rpartition("\nCause:")[2].strip() or None


def _first_cause() -> str | None:
    causes = [why_unusable(number) for number in range(max(gpu_count(), 1))]
    cause = next(filter(None, causes), None)
    if cause and None in causes:
        return f"{cause}. Or name only the other cards in CUDA_VISIBLE_DEVICES"
    return cause


def _try_kernels(device: str) -> None:
    """Run a little of torch's own kernels, cuBLAS and cuDNN, and raise if any of them fails.

    The three are built separately, and each drops old cards at its own time.
    """
    import torch

    for dtype in (torch.float32, torch.float16):
        ones = torch.ones(8, 8, 8, 8, device=device, dtype=dtype)
        product = ones[0, 0] @ ones[0, 0]
        convolved = torch.nn.functional.conv2d(ones, ones[..., :3, :3].contiguous())
        if not ((product == 8).all() and (convolved == 72).all()):
            raise RuntimeError("it gave a wrong sum")


def _explain_start(error: str) -> str:
    import torch

    if "too old" in error or "insufficient" in error:
        major = str(torch.version.cuda).partition(".")[0]
        needed = f"driver {_OLDEST_DRIVERS[major]}" if major in _OLDEST_DRIVERS else "a newer one"
        other = "" if major == "12" else f", or {_OLDER_BUILD}, which needs {_OLDEST_DRIVERS['12']}"
        return (
            f"NVIDIA's driver is too old for torch {torch.__version__}, whose CUDA "
            f"{torch.version.cuda} needs {needed}: update the driver{other}"
        )
    if "No CUDA GPUs" in error or "no NVIDIA driver" in error:
        return f"{NO_GPU} on this machine{_visible()}"
    return f"CUDA does not start ({error}): see what nvidia-smi says"


def _explain_kernels(number: int, error: str) -> str:
    import torch

    card = f"GPU {number} ({torch.cuda.get_device_name(number)})"
    if any(sign in error for sign in ("busy or unavailable", "out of memory", "ALLOC_FAILED")):
        return (
            f"{card} is busy or full ({error}): wait for the programs that nvidia-smi lists, "
            "or choose another card with CUDA_VISIBLE_DEVICES"
        )
    major, minor = torch.cuda.get_device_capability(number)
    if (major, minor) < (7, 5) and not str(torch.version.cuda).startswith("12.6"):
        remedy = f"{_OLDER_BUILD}, which still has the V100 and P100"
    elif "no kernel image" in error:
        remedy = f"install a build of torch that lists this card ({_WHERE})"
    else:
        remedy = (
            "take other copies of CUDA and cuDNN out of LD_LIBRARY_PATH, "
            f"or install torch afresh ({_WHERE})"
        )
    return (
        f"torch {torch.__version__} cannot compute on {card}, of compute capability "
        f"{major}.{minor} ({error}): {remedy}"
    )


def _visible() -> str:
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return "" if visible is None else f" (CUDA_VISIBLE_DEVICES is {visible!r})"


@cache
def _warn_once(message: str) -> None:
    logging.getLogger(__name__).warning(message)
