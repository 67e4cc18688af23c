"""The `i3d` stage for a plug-in's backbone: features of the same windows and views as I3D's."""

from pathlib import Path
from typing import Any

from hotpool.plugins import Plugin
from hotpool.settings import Settings
from hotpool.steps.base import Cost, Inputs, Machine, Step, Workload
from hotpool.steps.feeding import feeding_mb
from hotpool.steps.pieces import ComputePiece
from hotpool.steps.views import view_count, view_identity, windows_of
from hotpool.steps.windowed import WindowStep

# Nothing is known of a plug-in backbone's cost, so it is taken to be about I3D's.
SECONDS_PER_FRAME = {"cpu": 0.02, "cuda": 0.001}
BYTES_PER_WINDOW = 4096


class PluginBackboneStep(WindowStep):
    def __init__(self, settings: Settings, name: str) -> None:
        super().__init__(settings)
        self._plugin = Plugin("backbone", name)
        self.name = f"plugin_{name}"
        self.public = f"{name}.h5"

    def identity(self) -> dict[str, Any]:
        return view_identity(self.settings)

    def plugins(self) -> list[Plugin]:
        return [self._plugin]

    def model_files(self, download: bool) -> list[Path]:
        if (files := getattr(self._plugin.load(), "files", None)) is None:
            return []
        with self._plugin.blamed("to find its files"):
            return [Path(file).absolute() for file in files(download)]

    def memory_mb(self) -> int:
        return 4000 + feeding_mb(self)

    def cost(self, video: Workload, device: str) -> Cost:
        windows = len(windows_of(video.frames_at(self.settings.video.fps), self.settings))
        frames = windows * view_count(self.settings) * self._plugin.load().frames
        pace = SECONDS_PER_FRAME["cpu" if device == "cpu" else "cuda"]
        return Cost(frames * pace, windows * BYTES_PER_WINDOW)

    def load(self, fits: Inputs, machine: Machine) -> ComputePiece:
        from hotpool.backbones.plugin import PluginBackbone

        return self.computing(
            PluginBackbone(self._plugin, machine.device, self.settings.video.crop)
        )


def steps(settings: Settings) -> list[Step]:
    names = settings.plugins.backbones if settings.source == "videos" else ()
    return [PluginBackboneStep(settings, name) for name in names]
