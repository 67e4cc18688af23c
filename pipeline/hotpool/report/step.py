"""The `report` stage. Its results are files in the run folder, and not in the cache."""

from collections.abc import Sequence
from typing import Any, cast

from hotpool.datasets.catalog import Video
from hotpool.report import outputs
from hotpool.report.source import ReportedRun
from hotpool.settings import Settings
from hotpool.steps.base import Actions, Cost, Keys, Step, Workload
from hotpool.steps.decode import Decode
from hotpool.steps.stages import REPORT

REVIEW_SECONDS = 20
REVIEW_BYTES, REVIEW_BYTES_EACH = 1_000_000, 5000


class Report(Step):
    name = stage = REPORT

    def identity(self) -> dict[str, Any]:
        return {}

    def memory_mb(self) -> int:
        return 4000

    def cost(self, video: Workload, device: str) -> Cost:
        cost = Cost(seconds=1e-3, bytes=400 + 150_000 / video.videos)
        if self.settings.source != "videos":
            return cost
        # The review decodes some videos: to compare their frames, and for its moving pictures.
        decoding = Decode(self.settings).cost(video, device).seconds
        seconds = min(decoding, REVIEW_SECONDS / video.videos)
        pictures = min(REVIEW_BYTES_EACH, REVIEW_BYTES / video.videos)
        return Cost(cost.seconds + seconds, cost.bytes + pictures)

    def fixed_seconds(self) -> float:
        return 1.0

    def keys(self, run: Keys, fold: str | None, videos: Sequence[Video]) -> list[str]:
        return []

    def missing(self, run: Keys, fold: str | None, videos: list[Video]) -> list[Video] | None:
        reported = cast(ReportedRun, run)
        return None if outputs.are_current(reported) and outputs.finds_videos(reported) else videos

    def run(self, executor: Actions, videos: Sequence[Video]) -> None:
        executor.summarize(outputs.write)


def steps(settings: Settings) -> list[Step]:
    return [Report(settings)]
