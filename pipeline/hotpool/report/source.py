"""What the report reads. `runs.run.Run` is one, and lies above this package."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

from hotpool.datasets.catalog import Folds, Video
from hotpool.settings import Settings
from hotpool.steps.base import Keys, Step
from hotpool.store.result import Result


class ReportedRun(Keys, Protocol):
    folder: Path
    settings: Settings
    videos: list[Video]
    untrained_folds: Folds
    generations: dict[str, int]

    @property
    def splits(self) -> Folds: ...

    @property
    def steps(self) -> Mapping[str, Step]: ...

    @property
    def lineage(self) -> Mapping[str, Any]: ...

    def members(self, fold: str | None) -> list[Video]: ...

    def fingerprint(self) -> str: ...

    def failure(self, video: Video, name: str, fold: str | None = None) -> Any: ...

    def failures(self) -> Mapping[str, Any]: ...

    def warnings(self) -> list[str]: ...

    def locate(
        self, name: str, video: Video, fold: str | None = None
    ) -> tuple[Path, str] | None: ...

    def result(self, name: str, video: Video, fold: str | None = None) -> Result: ...

    def fit(self, name: str, fold: str | None) -> Result: ...
