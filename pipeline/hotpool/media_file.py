"""Open a file for reading with any version of PyAV. `video.containers` adds the checks."""

from pathlib import Path
from typing import Any, BinaryIO

import av
from av.container import InputContainer

# PyAV 18 must be told to accept a tag that is not UTF-8. Later ones do, and refuse the argument.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__[:3] == "18." else {}


def open_container(
    source: str | Path | BinaryIO,
    format_name: str | None = None,
    options: dict[str, str] | None = None,
) -> InputContainer:
    file = f"file:{source}" if isinstance(source, str | Path) else source
    return av.open(file, "r", format=format_name, options=options, **_ANY_TAGS)
