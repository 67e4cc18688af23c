import importlib
import sys
from itertools import count
from types import ModuleType

import numpy as np
import pytest

from hotpool import plugin_state, plugins
from hotpool.demo.clips import write_clips


@pytest.fixture
def install(tmp_path, monkeypatch):
    """`install(head={"name": function})` makes a package `lab` that has those entries.

    An entry that is text is the source of a module, which defines `entry`.
    """
    site, numbers = tmp_path / "site", count()
    site.mkdir()
    monkeypatch.syspath_prepend(site)
    monkeypatch.setattr(plugin_state, "_as_imported", {})

    def install(package="lab", version="1.0", **by_kind):
        lines = []
        for kind, entries in by_kind.items():
            lines.append(f"[{plugins.GROUPS[kind]}]")
            for name, entry in entries.items():
                module = ModuleType(f"lab_module_{next(numbers)}")
                module.entry = entry
                # Either way, the module is forgotten when the test ends.
                monkeypatch.setitem(sys.modules, module.__name__, module)
                if isinstance(entry, str):
                    del sys.modules[module.__name__]
                    (site / f"{module.__name__}.py").write_text(entry)
                lines.append(f"{name} = {module.__name__}:entry")
        info = site / f"{package}.dist-info"
        info.mkdir(exist_ok=True)
        (info / "METADATA").write_text(f"Name: {package}\nVersion: {version}\n")
        (info / "entry_points.txt").write_text("\n".join(lines))
        importlib.invalidate_caches()
        plugins.installed.cache_clear()

    yield install
    plugins.installed.cache_clear()


@pytest.fixture(scope="session")
def features(built_once):
    """Three classes of five sequences, of differing lengths."""

    def fill(folder):
        random = np.random.default_rng(0)
        for axis, label in enumerate("abc"):
            (folder / label).mkdir()
            for number in range(5):
                sequence = random.normal(size=(1 + number, 12))
                sequence[:, axis] += 8
                np.save(folder / label / f"{number}.npy", sequence)

    return built_once("plugin-features", fill)


@pytest.fixture(scope="session")
def clips(built_once):
    return built_once("plugin-clips", lambda folder: write_clips(folder, per_class=4, frames=28))
