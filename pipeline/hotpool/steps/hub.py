"""The `i3d` stage for a Hugging Face model: features of the same windows and views as I3D's."""

from functools import cached_property
from pathlib import Path
from typing import Any

from hotpool.backbones import hub_families, hub_files, hub_weights
from hotpool.backbones.hub_size import VIT_BASE, ModelSize
from hotpool.datasets.catalog import Video
from hotpool.errors import InputError
from hotpool.settings import Settings
from hotpool.settings.hub import short_name
from hotpool.steps.base import Correction, Cost, Inputs, Machine, Step, Workload
from hotpool.steps.feeding import feeding_mb
from hotpool.steps.pieces import ComputePiece
from hotpool.steps.views import view_count, view_identity, windows_of
from hotpool.steps.windowed import FELL_BACK, WindowStep
from hotpool.store.result import Result

# Operations a second on one core, measured with SigLIP 2 and X-CLIP.
CPU_SPEEDS = {"float32": 8e10, "float16": 8e10, "bfloat16": 1.9e11, "int8": 2.4e11}
# An assumption, not a measurement: how much quicker a card is than one core in float32.
CUDA_SPEEDUP = 100

MISREAD = Correction("its authors' features", needs_new_fits=True)
EARLY_FRAME = Correction("no frame from before a window", needs_new_fits=False)


class Hub(WindowStep):
    def __init__(self, settings: Settings, model: str) -> None:
        super().__init__(settings)
        self.model = model
        self.name = f"hub_{short_name(model)}"
        self.public = f"{short_name(model)}.h5"
        # `auto` is still there only in settings that were saved before there was a choice.
        self._precision = settings.hub.precision.replace("auto", "float32")
        self._light = settings.hub.light_input(model)
        self.warns = self._precision in ("bfloat16", "int8")

    def identity(self) -> dict[str, Any]:
        hub = self.settings.hub
        identity = {**view_identity(self.settings), "frame_step": hub.frame_step}
        if hub.resample == "model":
            identity["resample"] = "model"
        if self._light:
            identity["light"] = self._light._asdict()
        return identity | ({} if self._precision == "float32" else {"precision": self._precision})

    def model_files(self, download: bool) -> list[Path]:
        folder = hub_files.locate(self.model, download)
        if self._light and not hub_families.takes_any_size(folder):
            raise InputError(
                f"hub.light lists {self.model}, but only a V-JEPA 2 model can take fewer frames"
                " and pixels. Remove it from that list"
            )
        # A file that is cut off is refused here, before any work.
        hub_weights.shapes(folder)
        return hub_files.model_files(folder)

    def corrections(self) -> list[Correction]:
        folder = hub_files.locate(self.model, download=False)
        windows, step = self.settings.windows, self.settings.hub.frame_step
        strides = [windows.stride_of(length) for length in windows.lengths]
        between = any(stride * rate % step for stride in strides for rate in windows.rates)
        found = [MISREAD] if hub_families.was_misread(folder) else []
        return found + ([EARLY_FRAME] if between and not hub_files.frames_per_input(folder) else [])

    def model_warnings(self) -> list[str]:
        folder = hub_files.locate(self.model, download=False)
        doubts = hub_families.doubts(folder)
        if (
            self.settings.device == "cpu"
            and hub_families.takes_any_size(folder)
            and not self._light
        ):
            doubts.append(
                "runs at its full size, which is too slow on a CPU for more than a few clips."
                " List it in hub.light too, or use a GPU"
            )
        return [f"the model {self.model} {doubt}" for doubt in doubts] + super().model_warnings()

    def warnings(self, video: Video, result: Result) -> list[str]:
        cause = (
            f"{self.model} was too coarse in {self._precision} for this video or one before it, "
            "and went on in a finer precision. Features and scores then depend on the order of the "
            "videos, and `predict` may differ from the run. To avoid that, train with "
            "hub.precision=float32"
        )
        return [cause] * (FELL_BACK in result)

    def memory_mb(self) -> int:
        # The float32 weights are held beside a rounded copy, and the file is mapped while loading.
        return 2000 + round(12 * self._size.weights / 1e6) + feeding_mb(self)

    def cost(self, video: Workload, device: str) -> Cost:
        settings, size = self.settings, self._size
        frames = video.frames_at(settings.video.fps)
        windows = passes = len(planned := windows_of(frames, settings))
        if self._light:
            # A light model runs only on the shortest windows at the lowest rate, which come first.
            passes = int((planned[:, 1:] == planned[0, 1:]).all(1).sum())
        images = passes * size.frames if size.frames else frames / settings.hub.frame_step
        speed = CPU_SPEEDS[self._precision]
        if device != "cpu":
            speed = CUDA_SPEEDUP * CPU_SPEEDS["float32"]
        seconds = images * view_count(settings) * size.operations_per_frame / speed
        return Cost(seconds, windows * size.bytes_per_window)

    def load(self, fits: Inputs, machine: Machine) -> ComputePiece:
        from hotpool.backbones.hub import HubBackbone
        from hotpool.backbones.hub_light import LightBackbone

        folder = hub_files.locate(self.model, download=False)
        if self._light:
            windows = self.settings.windows
            return self.computing(
                LightBackbone(folder, machine.device, self._precision, self._light, windows)
            )
        hub = self.settings.hub
        # Bilinear is there to match the first release's results, and a misread model has none left.
        bilinear = hub.resample != "model" and not hub_families.was_misread(folder)
        return self.computing(HubBackbone(folder, machine.device, self._precision, bilinear))

    @cached_property
    def _size(self) -> ModelSize:
        try:
            return ModelSize.of(hub_files.locate(self.model, download=False), self._light)
        except InputError:
            # A dry run estimates before anything is downloaded.
            return VIT_BASE


def steps(settings: Settings) -> list[Step]:
    return [Hub(settings, model) for model in settings.hub.models if settings.source == "videos"]
