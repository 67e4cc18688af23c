"""The one validated configuration. `settings.loading` builds it from presets, files and flags."""

from typing import Literal, Self

from pydantic import NonNegativeInt, model_validator

from hotpool.plugins import PARTS_SOLVER
from hotpool.settings.backbones import I3DSettings
from hotpool.settings.flow import FlowSettings
from hotpool.settings.hub import HubSettings
from hotpool.settings.learning import AdaptSettings, HeadSettings, PoolingSettings
from hotpool.settings.plugins import PluginSettings
from hotpool.settings.reading import ReadingSettings
from hotpool.settings.run import ClusterSettings, FailureSettings, JobSettings, SplitSettings
from hotpool.settings.section import Section
from hotpool.settings.timeline import TimelineSettings
from hotpool.settings.trajectories import DictionarySettings, EncodeSettings, IdtSettings
from hotpool.settings.video import BoxSettings, VideoSettings, WindowSettings


class Settings(Section):
    seed: NonNegativeInt = 0
    """Seed of the made split, the sketches and everything that is fitted."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` takes CUDA where this machine has it, or on a cluster with a `gpu_partition`."""
    source: Literal["auto", "videos", "features"] = "auto"
    """Whether INPUT holds videos or your own features. `auto` looks at the file extensions."""
    task: Literal["classify", "multilabel", "regress", "timeline"] = "classify"
    """What a `label` holds: one class, several split by `;`, a number, or a bout's behaviour."""
    classify: bool = True
    """Train and score a classifier when there are labels. If not, stop after the features."""
    reading: ReadingSettings = ReadingSettings()
    video: VideoSettings = VideoSettings()
    windows: WindowSettings = WindowSettings()
    boxes: BoxSettings = BoxSettings()
    flow: FlowSettings = FlowSettings()
    i3d: I3DSettings = I3DSettings()
    hub: HubSettings = HubSettings()
    idt: IdtSettings = IdtSettings()
    dictionary: DictionarySettings = DictionarySettings()
    encode: EncodeSettings = EncodeSettings()
    adapt: AdaptSettings = AdaptSettings()
    pooling: PoolingSettings = PoolingSettings()
    head: HeadSettings = HeadSettings()
    timeline: TimelineSettings = TimelineSettings()
    plugins: PluginSettings = PluginSettings()
    split: SplitSettings = SplitSettings()
    failures: FailureSettings = FailureSettings()
    jobs: JobSettings = JobSettings()
    cluster: ClusterSettings = ClusterSettings()

    @model_validator(mode="after")
    def _check_parts(self) -> Self:
        """The solver `parts` uses the operator for `order2`, whatever `pooling.method` is."""
        if self.head.solver == PARTS_SOLVER and "order2" in self.head.poolings:
            self.pooling.check_strength()
        return self
