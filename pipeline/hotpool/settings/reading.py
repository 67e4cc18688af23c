"""Settings for how INPUT is read."""

from typing import Literal

from pydantic import Field, field_validator

from hotpool.csv_text import UTF8, known_encoding
from hotpool.settings.section import Section


class ReadingSettings(Section):
    encoding: str = Field(UTF8, coerce_numbers_to_str=True)
    """Encoding of a CSV manifest, such as `cp1252` or `utf-16`. `--encoding` sets it too."""
    sheet: str | None = Field(None, coerce_numbers_to_str=True)
    """The sheet of an `.xlsx` manifest, where several of them list videos."""
    columns: Literal["all", "basic"] = "all"
    """`basic` ignores a manifest's other names, frames and `fps`. A run folder keeps its own."""
    feature_layout: Literal["windows_first", "windows_last", "crops_first"] = "windows_first"
    """Axes of your own features: (windows, [crops,] d), (d, windows) or (crops, windows, d)."""

    _encoding_exists = field_validator("encoding")(known_encoding)
