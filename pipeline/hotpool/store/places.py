"""Where predictions are saved: under the name that was asked for, unless that loses something."""

from dataclasses import dataclass, field
from pathlib import Path

from hotpool.store.edits import free_name


@dataclass
class Places:
    """Names the output files. Ask it just before saving, since predicting may take hours."""

    # What stopped the prediction before its last video, if anything did.
    stopped_by: BaseException | None = None
    # For each name that was asked for, the one that was taken.
    taken: dict[Path, Path] = field(default_factory=dict)
    edited: list[Path] = field(default_factory=list)

    def choose(self, path: Path, is_edited: bool, holds_one_video: bool = False) -> Path:
        """The name to save under: `path`, or a new one if videos are missing or it was edited.

        After a stop, a file of several videos lacks some, so it must neither replace a whole one
        nor pass for one.
        """
        if self.stopped_by and not holds_one_video:
            self.taken[path] = free_name(path, "{stem}.partial{number}{suffix}")
        elif is_edited:
            self.taken[path] = free_name(path, "{stem}.new{number}{suffix}")
            self.edited.append(path)
        else:
            self.taken[path] = path
        return self.taken[path]
