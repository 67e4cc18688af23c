"""Settings for the optical flow that the flow stream sees."""

from typing import Literal

from hotpool.settings.section import Section


class FlowSettings(Section):
    method: Literal["tvl1", "dis"] = "tvl1"
    """I3D was trained on TV-L1. DIS is much cheaper on a CPU."""
    keep: bool = True
    """Cache the flow. If not, the `i3d` stage computes it as it goes and stores none."""
