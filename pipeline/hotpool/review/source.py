"""What a review reads. `runs.run.Run` is one, and lies above this package."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

from hotpool.datasets.catalog import Folds, Video
from hotpool.settings import Settings
from hotpool.steps.base import Step
from hotpool.store.result import Result


class ReviewedRun(Protocol):
    settings: Settings
    videos: list[Video]
    folds: Folds

    @property
    def splits(self) -> Folds: ...

    @property
    def steps(self) -> Mapping[str, Step]: ...

    def failures(self) -> Mapping[str, Any]: ...

    def locate(
        self, name: str, video: Video, fold: str | None = None
    ) -> tuple[Path, str] | None: ...

    def result(self, name: str, video: Video, fold: str | None = None) -> Result: ...
