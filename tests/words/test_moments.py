"""Which windows a search lists, from made-up scores."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from hotpool.datasets.catalog import Video
from hotpool.words import search


def listed(count, seconds, *scores):
    """The start and score of each moment of one video. `scores` has a list for each model."""
    found = search.Search.__new__(search.Search)
    tower = SimpleNamespace(adapts=False, embed=lambda words: torch.ones(1, 1))
    found._towers, found._unrelated = dict.fromkeys(range(len(scores)), tower), {}
    found._run = SimpleNamespace(replaced=lambda _: [])
    found._index = SimpleNamespace(
        videos=[Video("a", "/a")],
        video=np.zeros(len(seconds), int),
        seconds=np.array(seconds),
        products=lambda model, _: np.array(scores[model]),
    )
    return [(moment.start, pytest.approx(moment.score)) for moment in found.best("dig", count)]


def test_short_moments_are_a_second_apart_and_need_be_no_further():
    seconds = [(start, start + 0.25) for start in (0, 0.75, 1, 1.25)]
    assert listed(4, seconds, [0.4, 0.3, 0.2, 0.1]) == [(0, 0.4), (1, 0.2)]


def test_moments_may_touch_and_are_ranked_by_the_mean_of_the_models():
    seconds = [(0, 2), (1, 3), (2, 4), (4, 6)]
    found = listed(2, seconds, [0.9, 0.5, 0.4, 0.7], [0.1, 0.6, 0.8, 0.1])
    assert found == [(2, 0.6), (0, 0.5)]
