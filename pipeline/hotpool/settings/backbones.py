"""Settings for the frozen networks."""

from typing import Literal

from hotpool.settings.section import Section


class I3DSettings(Section):
    streams: tuple[Literal["rgb", "flow"], ...] = ("rgb", "flow")
    """Streams to run. `[]` leaves I3D out."""
    mode: Literal["exact", "shared"] = "exact"
    """`exact` equals running each window alone. `shared`, quicker, runs each rate only once."""
    precision: Literal["auto", "float32", "bfloat16", "float16", "int8"] = "auto"
    """`auto` follows the hardware, and is remembered in the run folder. `int8` is for x86 CPUs."""
    time_steps: bool = False
    """Also cache the 1024-d features of each time step (8 frames) of the last block."""
    peaks: bool = False
    """Also cache each channel's largest value in three earlier blocks, which a timeline reads."""
    whole_clip: bool = False
    """Also cache the features of the whole clip resampled to 64 frames."""
