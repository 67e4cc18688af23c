"""Settings for the sub-streams, the descriptor and the classifier."""

from typing import Literal

from hotpool.settings.section import Section


class AdaptSettings(Section):
    finetune: bool = False
    """Also train each sub-stream's last inception block, from a large cache of its input."""


class PoolingSettings(Section):
    order: Literal[2, 3, 4] = 2
    """Order of the tensor."""
    operator: Literal["none", "gamma", "maxexp", "asinhe", "sigme", "hdp", "grassmann"] = "sigme"
    """Function applied to the spectrum."""


class HeadSettings(Section):
    layers: Literal[1, 2] = 2
    """Linear layers, with a ReLU between two."""
