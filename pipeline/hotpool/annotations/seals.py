"""Predictions are corrected in place, so a file is replaced only while it is as it was written.

Each such file holds a checksum of itself, which any change breaks.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from hotpool import disk
from hotpool.datasets.bouts import Bout
from hotpool.errors import InputError
from hotpool.store.hashing import digest, text_digest

# Each seal begins with these words, which stay in a file when it is corrected.
MODEL_LABELLED = "Model-labelled by hotpool"
# A writer puts this somewhere in its text.
UNSEALED = f"{MODEL_LABELLED} (checksum none)"
_SEAL = re.compile(rf"{MODEL_LABELLED} \(checksum \w+\)")
# What `bout_comment` writes.
_COMMENT = re.compile(r"probability \d\.\d{3}")


def bout_comment(bout: Bout) -> str:
    """The comment that a predicted bout gets in BORIS."""
    return f"probability {bout.probability:.3f}"


def began_as_predictions(description: object, comments: Iterable[object]) -> bool:
    """Whether an observation in BORIS began as hotpool's predictions.

    Its corrector may have typed over its description, so the events' comments count too.
    """
    return MODEL_LABELLED in str(description) or any(map(_COMMENT.fullmatch, map(str, comments)))


def sealed(text: str) -> str:
    return text.replace(UNSEALED, UNSEALED.replace("none", text_digest(text)[:16]), 1)


def events_seal(events: Iterable[Sequence[Any]]) -> str:
    """A seal for one observation's events in BORIS. It survives a save that changes no event."""
    listed = sorted((f"{time:.3f}", *names) for time, *names in (event[:4] for event in events))
    return f"{MODEL_LABELLED} (events {digest(listed)[:8]})"


def is_as_written(path: Path) -> bool:
    text = path.read_bytes().decode(errors="replace") if disk.is_file(path) else ""
    return bool(_SEAL.search(text)) and text == sealed(_SEAL.sub(UNSEALED, text, 1))


def is_replaceable(path: Path) -> bool:
    return not (disk.exists(path) and path.stat().st_size) or is_as_written(path)


def check_replaceable(path: Path) -> None:
    if not is_replaceable(path):
        raise InputError(
            f"{path}: exists, and may hold somebody's own scoring or corrections. Give --out "
            "another name, or delete it"
        )
