"""The steps of `plugins.steps`, each made to name its plug-in when it goes wrong."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from hotpool.datasets.catalog import Video
from hotpool.plugin_state import for_one_fit
from hotpool.plugins import Plugin, external
from hotpool.settings import Settings
from hotpool.steps.base import Compute, FitStep, Step, VideoStep
from hotpool.store.result import Arrays, Output, Result

# Numbers that are read at a time, since a result may not fit in memory.
BLOCK_SIZE = 1 << 22
# The methods that a plug-in's step may override, whose errors are made to name the plug-in.
METHODS = (
    "inputs derives_from identity model_files uses_gpu memory_mb cost fixed_seconds warnings"
    " videos_at_once load fit"
)


def plugin_steps(plugin: Plugin, settings: Settings) -> list[Step]:
    # Only backbones and poolings are seeded when they are imported. Those in the steps' package are
    # loaded first, since importing the steps could import them unseeded.
    backbones = (one for name in settings.plugins.backbones for one in external("backbone", name))
    for other in (*backbones, *external("pooling", settings.pooling.method)):
        if other.is_beside(plugin):
            other.load()
    make = plugin.load()
    with plugin.starting(), plugin.blamed("to make its steps"):
        steps = make(settings)
    if not isinstance(steps, list | tuple) or not all(
        isinstance(step, VideoStep | FitStep) for step in steps
    ):
        raise plugin.fault(f"must give a list of VideoStep or FitStep objects, and gave {steps!r}")
    for step in steps:
        if isinstance(step, FitStep):
            vars(step)["fit"] = _fitting_copies(step)
        _watch(step, plugin)
    return list(steps)


def _fitting_copies(step: FitStep) -> Callable[..., Output]:
    return lambda training, machine: type(step).fit(for_one_fit(step), training, machine)


def _watch(step: Any, plugin: Plugin) -> None:
    """Make a step's errors name its plug-in, and check what the step gives.

    The methods are replaced on the object, so that it stays of its own class.
    """
    title = type(step).__name__
    for name in filter(lambda name: hasattr(step, name), METHODS.split()):
        setattr(step, name, plugin.blamed(f"in {title}.{name}")(getattr(step, name)))
    step.plugins = lambda: [plugin]
    with plugin.blamed(f"to give {title}.identity as JSON"):
        json.dumps(step.identity())

    def checked(work: Callable[..., Output]) -> Compute:
        return lambda *arguments: _checked_pieces(lambda: work(*arguments), plugin, title)

    def warnings(video: Video, result: Result) -> list[str]:
        """The step's own warnings, and one for NaN or infinity.

        NaN is no fault, since it is how a measurement says that it has no value.
        """
        unfinite = [repr(name) for name in result if not _is_finite(result, name)]
        cause = f"{plugin.title} gave NaN or infinity from {title}, in {', '.join(unfinite)}"
        return [*own_warnings(video, result), *([cause] if unfinite else [])]

    if isinstance(step, VideoStep):
        load, own_warnings = step.load, step.warnings
        vars(step)["load"] = lambda fits, machine: checked(load(fits, machine))
        vars(step)["warnings"], step.warns = warnings, True
    else:
        step.fit = checked(step.fit)


def _checked_pieces(work: Callable[[], Output], plugin: Plugin, title: str) -> Iterator[Arrays]:
    forms: dict[str, str] = {}
    with plugin.blamed(f"in {title}"):
        output = work()
        for piece in output if isinstance(output, Iterator | list | tuple) else [output]:
            if not isinstance(piece, Mapping):
                raise plugin.fault(
                    f"must give arrays by name from {title}, and gave {type(piece).__name__}"
                )
            # Copies, since a step may write every piece into one buffer.
            arrays = {name: np.asarray(array).copy() for name, array in piece.items()}
            for name, array in arrays.items():
                if not isinstance(name, str) or name in ("", ".") or "/" in name:
                    raise plugin.fault(f"gave {name!r} from {title}, which cannot name an array")
                if array.dtype.kind not in "biufcU":
                    raise plugin.fault(f"gave {name!r} from {title}, which is not numbers or text")
                if np.ma.is_masked(piece[name]):
                    raise plugin.fault(f"gave {name!r} from {title} with masked values: use NaN")
                # The type counts, since later rows would be stored in that of the first.
                kind = "text" if array.dtype.kind == "U" else array.dtype.name
                form = f"{kind} rows of {array.shape[1:]}" if array.ndim else f"a single {kind}"
                if name in forms and not (array.ndim and forms[name] == form):
                    raise plugin.fault(
                        f"gave pieces of {name!r} from {title} that do not join:"
                        f" {forms[name]} and {form}"
                    )
                forms[name] = form
            yield arrays


def _is_finite(result: Result, name: str) -> bool:
    shape = result.shape(name)
    if not shape:
        blocks = iter([result[name]])
    else:
        rows = max(1, BLOCK_SIZE // max(math.prod(shape[1:]), 1))
        blocks = (result.rows(name, start, start + rows) for start in range(0, shape[0], rows))
    return all(block.dtype.kind not in "fc" or np.isfinite(block).all() for block in blocks)
