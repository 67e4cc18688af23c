"""Backbones, poolings, heads and steps by name: our own, and those of installed packages."""

import errno
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

from hotpool import disk
from hotpool.errors import DamagedFile, InputError, VideoError
from hotpool.plugin_state import own_random_numbers, settings_kept

Kind = Literal["backbone", "pooling", "head", "steps"]

GROUPS: dict[Kind, str] = {
    "backbone": "hotpool.backbones",
    "pooling": "hotpool.poolings",
    "head": "hotpool.heads",
    "steps": "hotpool.steps",
}
SETTINGS: dict[Kind, str] = {
    "backbone": "plugins.backbones",
    "pooling": "pooling.method",
    "head": "head.solver",
    "steps": "plugins.steps",
}
# Our own entries, written as entry points are. They are listed here so that a checkout works
# without installing.
OWN: dict[Kind, dict[str, str]] = {
    "backbone": {"i3d": "hotpool.backbones.classes:I3D"},
    "pooling": {
        "tensor": "hotpool.learning.poolings:tensor",
        "mean": "hotpool.learning.poolings:mean",
        "max": "hotpool.learning.poolings:maximum",
    },
    "head": {"logistic": "hotpool.learning.logistic:logistic"},
    "steps": {},
}
# These train in epochs and resume, which a scikit-learn classifier cannot.
EPOCH_SOLVERS = ("adam", "ridge")
# This solver pools the features itself, where every other head is given one vector.
PARTS_SOLVER = "parts"


class PluginError(InputError):
    """No retry would mend a plug-in, so its faults stop a run as bad input does."""


@dataclass(frozen=True)
class Plugin:
    """An entry, by name. Nothing is looked up or imported until it is needed."""

    kind: Kind
    name: str
    # `module:attribute`, for one of ours that no setting names. The stages' are such.
    target: str | None = None

    @property
    def is_own(self) -> bool:
        return self.target is not None or self.name in _own_names(self.kind)

    @property
    def id(self) -> str:
        """What `run.json` and a model file call it."""
        return f"{GROUPS[self.kind]}:{self.name}"

    @property
    def title(self) -> str:
        return f"the {self.kind} plug-in {self.name} ({self.package()})"

    def package(self) -> str:
        """The name and version of the installed package that has it."""
        return _package_of(self._entry())

    def stamp(self) -> str:
        """What a key holds of the plug-in. It is imported, so a broken one stops a run early."""
        loaded = self.load()
        # The mark of its source files is cached now, while they are still as they were imported.
        self.code()
        if not callable(loaded):
            raise self.fault(f"must be a class or function, and is {type(loaded).__name__}")
        version, frames = (getattr(loaded, name, None) for name in ("version", "frames"))
        if self.kind != "backbone":
            return self.package() + f", version {version}" * isinstance(version, int | float | str)
        if not (type(version) in (int, str) and type(frames) is int and frames > 0):
            raise self.fault(
                "must be a class with `version` (a whole number or text) and `frames` (a whole"
                f" number above 0), and has {version!r} and {frames!r}"
            )
        return f"{self.package()}, version {version}, {frames} frames"

    def code(self) -> str:
        """A mark of the plug-in's source files, which keeps edited code from resuming earlier work.

        No key holds the mark.
        """
        self.load()
        return _source_mark(sys.modules[self._top_module()])

    def load(self) -> Any:
        entry = self._entry()
        is_new = not (self.is_own or entry.module in sys.modules)
        starting = self.starting(is_importing=True) if is_new else nullcontext()
        with starting, self.blamed("when it was imported"):
            return entry.load()

    @contextmanager
    def starting(self, is_importing: bool = False) -> Iterator[None]:
        """Wrap code that sets the plug-in up, and restore the process's settings after it.

        A backbone or pooling is also seeded. A head or a step is not, since what it draws in a fit
        is stored.
        """
        package = self._top_module()
        is_seeded = self.kind in ("backbone", "pooling")
        numbers = own_random_numbers(package, is_importing) if is_seeded else nullcontext()
        with numbers, settings_kept(self.fault):
            yield

    def is_beside(self, other: "Plugin") -> bool:
        """Whether it is installed, in the same Python package as the other."""
        return self.name in names(self.kind) and self._top_module() == other._top_module()

    def fault(self, what: str) -> PluginError:
        return PluginError(f"{self.title} {what}")

    @contextmanager
    def blamed(self, when: str, *unless: type[Exception]) -> Iterator[None]:
        """Names the plug-in in what the block raises. A step may refuse a video, as ours do."""
        passed: tuple[type[Exception], ...] = (PluginError, DamagedFile, *unless)
        try:
            yield
        except passed:
            raise
        except (Exception, SystemExit) as error:
            refuses_video = self.kind == "steps" and isinstance(error, VideoError)
            is_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
            if self.is_own or refuses_video or is_full:
                raise
            cause = f"{type(error).__name__}: {error}{self._place_of(error)}"
            raise self.fault(f"failed {when}: {cause}") from error

    def _place_of(self, error: BaseException) -> str:
        """The last line of the plug-in's own code that ran, in place of a traceback."""
        top = self._top_module()
        places = [
            f" ({frame.f_code.co_filename}, line {line})"
            for frame, line in traceback.walk_tb(error.__traceback__)
            if frame.f_globals.get("__name__", "").partition(".")[0] == top
        ]
        return places[-1] if places else ""

    def _top_module(self) -> str:
        return self._entry().module.partition(".")[0]

    def _entry(self) -> EntryPoint:
        if target := self.target or OWN[self.kind].get(self.name):
            return EntryPoint(self.name, target, GROUPS[self.kind])
        found = [entry for entry in installed(self.kind) if entry.name.lower() == self.name]
        if not found:
            known = ", ".join(names(self.kind)) or "none"
            raise InputError(
                f"{SETTINGS[self.kind]}: no {self.kind} plug-in {self.name!r} (known: {known})."
                " Correct the name, or install the package that has it"
            )
        if len(found) > 1:
            raise InputError(
                f"{SETTINGS[self.kind]}: {' and '.join(sorted(map(_package_of, found)))} both have"
                f" a {self.kind} plug-in {self.name!r}. Uninstall one"
            )
        return found[0]


def names(kind: Kind) -> list[str]:
    """Every name that the kind's setting takes here."""
    theirs = sorted(entry.name.lower() for entry in installed(kind))
    return list(dict.fromkeys([*_own_names(kind), *theirs]))


@cache
def installed(kind: Kind) -> tuple[EntryPoint, ...]:
    return tuple(entry_points(group=GROUPS[kind]))


def external(kind: Kind, name: str) -> list[Plugin]:
    """The plug-in of that name, unless it is one of ours."""
    return [] if Plugin(kind, name).is_own else [Plugin(kind, name)]


def check_packages(plugins: Iterable[Plugin], used: Mapping[str, str], owner: object) -> None:
    """Raise `InputError` if a plug-in is missing, or is not the version that `owner` used.

    `used` has the stamps, by id. Another version's results would pass for those of the one used.
    """
    for plugin in plugins:
        if plugin.id in used and plugin.name not in names(plugin.kind):
            found = "it is not installed"
        elif used.get(plugin.id) not in (None, plugin.stamp()):
            found = f"this is {plugin.stamp()}"
        else:
            continue
        raise InputError(
            f"{owner}: made with the {plugin.kind} plug-in {plugin.name} of {used[plugin.id]}, and"
            f" {found}. Install that version, or repeat `hotpool run`"
        )


def _own_names(kind: Kind) -> list[str]:
    return [*((*EPOCH_SOLVERS, PARTS_SOLVER) if kind == "head" else ()), *OWN[kind]]


def _package_of(entry: EntryPoint) -> str:
    return f"{entry.dist.name} {entry.dist.version}" if entry.dist else "hotpool"


@cache
def _source_mark(top: ModuleType) -> str:
    """A mark of a package's modules, or of a single module and those beside it.

    A single module may import its neighbours. The mark is taken once, since a later edit does not
    change the code that this process runs.
    """
    import psutil

    files = [file for at in getattr(top, "__path__", ()) for file in Path(at).rglob("*.py")]
    if not files and (module := getattr(top, "__file__", None)):
        files = disk.matching(Path(module).parent, "*.py")
    found = ((file.name, file.stat()) for file in sorted(files) if disk.is_file(file))
    marks = [(name, status.st_size, status.st_mtime_ns) for name, status in found]
    # A notebook may have imported it before an edit, so then no other process gets this mark.
    began = psutil.Process().create_time()
    is_doubtful = any(written > began * 1e9 for *_, written in marks)
    return ascii([marks, began * is_doubtful])
