import torch

from hotpool.backbones.i3d.network import NetworkLayer
from hotpool.backbones.i3d.passes import Pass, PassRunner


class Sums:
    """A layer that adds its taps."""

    def __init__(self):
        self.sizes = []

    def __call__(self, batch):
        self.sizes.append(len(batch))
        return [(sum(step[0] for step in taps if step is not None),) for taps in batch]


def run(engine, *windows):
    results = engine.advance([(Pass(engine.layers, len(frames)), frames) for frames in windows])
    return [[int(value) for (value,) in steps] for steps in results]


FRAMES = [(number,) for number in torch.arange(1, 21)]


def test_only_steps_that_a_windows_own_padding_reaches_are_computed_again():
    first, second = Sums(), Sums()
    run(
        PassRunner([NetworkLayer(3, 1, first), NetworkLayer(3, 1, second)], 100),
        FRAMES[:12],
        FRAMES[6:],
        FRAMES[6:],
    )
    # Two edges lie inside the clip. Each reaches one step of the first layer, two of the second.
    assert (first.sizes, second.sizes) == ([20 + 2], [20 + 4])


def test_an_odd_extra_of_padding_goes_at_the_end():
    assert run(PassRunner([NetworkLayer(3, 2, Sums())], 100), FRAMES[:4], FRAMES[:5]) == [
        [6, 7],
        [3, 9, 9],
    ]


def test_a_layer_gets_no_more_than_a_batch_at_once():
    layer = Sums()
    found = run(PassRunner([NetworkLayer(3, 1, layer)], 6), FRAMES)
    assert found == run(PassRunner([NetworkLayer(3, 1, Sums())], 100), FRAMES)
    assert layer.sizes == [6, 6, 6, 2]
