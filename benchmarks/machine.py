"""What the figures were measured on."""

import os
import platform
import re
from pathlib import Path
from typing import Any

import cv2
import numba
import numpy as np
import torch

from benchmarks.row import Bench


def describe_machine(bench: Bench) -> dict[str, Any]:
    # ARM's cpuinfo has no model name.
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "cpu": model[1] if model else platform.machine(),
        "instructions": torch.backends.cpu.get_cpu_capability(),
        "cores": len(os.sched_getaffinity(0)),
        "memory_gb": round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30, 1),
        "gpu": None if bench.device == "cpu" else torch.cuda.get_device_name(bench.device),
        "threads": bench.threads,
        "system": platform.platform(),
        "python": platform.python_version(),
        **{library.__name__: library.__version__ for library in (torch, np, numba, cv2)},
    }
