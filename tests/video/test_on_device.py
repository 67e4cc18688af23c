import cv2
import numpy as np
import pytest
import torch

from hotpool.video import on_device
from hotpool.video.on_device import DeviceViews, grey, resized
from hotpool.video.views import Rectangle, Views, fixed_crops


def noise(width, height, count=3):
    return np.random.default_rng(width).integers(0, 256, (count, height, width, 3), np.uint8)


@pytest.mark.parametrize("seed", range(30))
def test_resizing_gives_the_bytes_of_opencv(seed):
    own, size = (tuple(p) for p in np.random.default_rng(seed).integers(1, 400, (2, 2)).tolist())
    frames = noise(*own, count=1)
    found = resized(torch.from_numpy(frames), size).numpy()
    np.testing.assert_array_equal(found[0], cv2.resize(frames[0], size), strict=True)


def test_grey_gives_the_bytes_of_opencv():
    [frame] = noise(300, 200, count=1)
    expected = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
    np.testing.assert_array_equal(grey(torch.from_numpy(frame)).numpy(), expected, strict=True)


@pytest.mark.parametrize("own", [(40, 30), (53, 40), (71, 53)])
@pytest.mark.parametrize(
    "views",
    [
        Views(fixed_crops((53, 40), 32, 1), 32),
        Views(fixed_crops((53, 40), 32, 5), 32, flip=True),
        Views([Rectangle(0, 0, 53, 40)], 24),
        Views([Rectangle(30, 7, 12, 33)], 16, flip=True),
    ],
    ids=["centre", "corners", "whole", "region"],
)
def test_a_card_cuts_the_views_that_a_decoder_does(own, views, pretend_cuda, monkeypatch):
    monkeypatch.setattr(on_device, "_BATCH_PIXELS", 2 * 32 * 32)
    frames, finish = noise(*own), DeviceViews(own, (53, 40), views)
    sources = torch.from_numpy(np.stack([finish.source.part_of(frame) for frame in frames]))
    found = finish(sources.to("cuda")).cpu().numpy()
    expected = np.stack([views(cv2.resize(frame, (53, 40))) for frame in frames])
    np.testing.assert_array_equal(found, expected, strict=True)
    assert finish.shape == expected.shape[1:]


def test_only_what_a_crop_needs_is_sent():
    finish = DeviceViews((320, 240), (341, 256), Views(fixed_crops((341, 256), 224, 1), 224))
    assert max(finish.source.width, finish.source.height) < 224
