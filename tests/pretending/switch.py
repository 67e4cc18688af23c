"""Switching the pretence on, in this thread and in those that start later."""

import sys
import threading
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import torch

from hotpool import compiling
from tests.pretending.tensors import Requests, Rules

_for_good = ExitStack()


@contextmanager
def pretend(card):
    start_thread = threading.Thread._bootstrap_inner

    def start_pretending(thread):
        with _modes(card):
            start_thread(thread)

    def run_backward(*args, run=torch.autograd._engine_run_backward, **kwargs):
        # A mode is off inside the calls that it handles, and `backward` is one.
        with Requests():
            return run(*args, **kwargs)

    with (
        _apart_from_a_real_card(),
        patch.multiple(torch.cuda, **_stand_ins(card)),
        # Optimisers ask this for the stream.
        patch.object(torch.accelerator, "current_accelerator", lambda check_available=False: None),
        patch.object(torch.autograd, "_engine_run_backward", run_backward),
        patch.object(compiling, "compiled_or_plain", _as_if_compiled),
        patch.object(threading.Thread, "_bootstrap_inner", start_pretending),
        _modes(card),
    ):
        yield card


def pretend_for_good(card):
    _for_good.enter_context(pretend(card))


@contextmanager
def _apart_from_a_real_card():
    """hotpool keeps some tables for each device, and both cards are called cuda:0."""

    def forget():
        modules = [m for name, m in list(sys.modules.items()) if name.startswith("hotpool.")]
        for value in (value for module in modules for value in vars(module).values()):
            if hasattr(value, "cache_clear"):
                value.cache_clear()

    with ExitStack() as stack:
        if Path("/dev/nvidiactl").exists():
            forget()
            stack.callback(forget)
        yield


@contextmanager
def _modes(card):
    """torch keeps modes for each thread. `with mode` would also set flags that threads share."""
    torch._C._push_on_torch_function_stack(Requests())
    torch._C._push_on_torch_dispatch_stack(Rules(card))
    try:
        yield
    finally:
        torch._C._pop_torch_dispatch_stack(None)
        torch._C._pop_torch_function_stack()


def _as_if_compiled(name, device, load, plain, trial):
    """Triton's kernels cannot run on this card. tests/gpu/test_kernels.py checks them."""
    return plain._replace(compiled=True)


def _stand_ins(card):
    """For the parts of torch.cuda that would call the driver."""
    current = threading.local()

    def ignore(*args, **kwargs):
        pass

    class Queue(nullcontext):
        """A stream or an event. Work is done at once, but for copies to the host."""

        __init__ = record = wait = wait_event = wait_stream = ignore
        enter_result = None

        def synchronize(self):
            card.synchronize()

        def query(self):
            card.synchronize()
            return True

        def record_event(self, event=None):
            return event or Queue()

    def current_device():
        return getattr(current, "number", 0)

    def set_device(device):
        number = device if isinstance(device, int) else torch.device(device).index
        current.number = current_device() if number is None else number

    @contextmanager
    def device(chosen):
        before = current_device()
        set_device(chosen)
        try:
            yield
        finally:
            set_device(before)

    def properties(device=None):
        major, minor = card.capability
        return SimpleNamespace(name=card.name, major=major, minor=minor, total_memory=card.memory)

    return {
        "init": ignore,
        "is_available": lambda: card.count > 0,
        "is_initialized": lambda: bool(card.operations),
        "device_count": lambda: card.count,
        "current_device": current_device,
        "set_device": set_device,
        "device": device,
        "get_device_properties": properties,
        "get_device_name": lambda device=None: card.name,
        "get_device_capability": lambda device=None: tuple(card.capability),
        "is_bf16_supported": lambda including_emulation=True: card.capability[0] >= 8,
        "mem_get_info": lambda device=None: (card.memory - card.allocated, card.memory),
        "memory_allocated": lambda device=None: card.allocated,
        "memory_reserved": lambda device=None: card.allocated,
        "max_memory_allocated": lambda device=None: card.peak,
        "manual_seed_all": card.seed,
        "get_rng_state": lambda device=None: card.generator.get_state(),
        "set_rng_state": lambda state, device=None: card.generator.set_state(state),
        "empty_cache": ignore,
        "synchronize": card.synchronize,
        "is_current_stream_capturing": lambda: False,
        "Stream": Queue,
        "Event": Queue,
        "stream": Queue,
        "current_stream": Queue,
        "default_stream": Queue,
    }
