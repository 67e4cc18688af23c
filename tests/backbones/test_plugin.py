import pytest

from hotpool.backbones.plugin import PluginBackbone
from hotpool.plugins import Plugin, PluginError


class Forwards:
    """As a recurrent layer without `batch_first`, which runs along the batch."""

    version, frames = 1, 2

    def __init__(self, device):
        pass

    def __call__(self, windows):
        return windows.float().mean((1, 2, 3)).cumsum(0)


class Backwards(Forwards):
    def __call__(self, windows):
        return super().__call__(windows.flip(0)).flip(0)


@pytest.mark.parametrize("name", ["Forwards", "Backwards"])
def test_features_that_depend_on_earlier_or_on_later_windows_of_a_batch_are_refused(name):
    with pytest.raises(PluginError, match="other features for the same window"):
        PluginBackbone(Plugin("backbone", "ours", f"{__name__}:{name}"), "cpu", 8)
