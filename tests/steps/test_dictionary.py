import numpy as np
import pytest

from hotpool.settings import Settings
from hotpool.steps.base import Example, Machine, Training
from hotpool.steps.dictionary import FitDictionary, draw_sample
from hotpool.store.result import Result
from tests.trajectories.scenes import descriptors


def example(rows):
    return Example("run", None, {"idt": Result({"descriptors": rows})})


def fit(train, validation=(), seed=0):
    settings = Settings(seed=seed, dictionary={"words": 8, "components": 4, "sample": 150})
    return FitDictionary(settings).fit(Training(train, validation, {}, None), Machine())


def test_the_sample_is_even_between_videos_and_spread_over_each():
    videos = [np.zeros((count, 426), np.float16) for count in (2000, 0, 20, 300)]
    for number, rows in enumerate(videos):
        rows[:, 0], rows[:, 1] = number, np.arange(len(rows))

    sample = draw_sample([example(rows) for rows in videos], 220, np.random.default_rng(0))

    assert np.bincount(sample[:, 0].astype(int)).tolist() == [100, 0, 20, 100]
    assert len(np.unique(sample[:, :2], axis=0)) == 220
    assert np.histogram(sample[sample[:, 0] == 0, 1], 4, (0, 2000))[0].min() > 10


def test_the_fit_depends_on_the_seed_and_not_on_validation_videos():
    train = [example(descriptors(100, seed)) for seed in range(3)]

    fitted, again = fit(train), fit(train, validation=[example(descriptors(100, 9))])

    assert fitted["means"].shape == (4, 213)
    assert all(np.allclose(fitted[name], again[name], atol=1e-6) for name in fitted)
    assert not np.allclose(fitted["means"], fit(train, seed=1)["means"], atol=1e-3)


def test_training_videos_without_trajectories_give_an_empty_dictionary():
    assert fit([example(descriptors(0))] * 3)["centres"].shape == (0, 213)


@pytest.mark.parametrize(("count", "weight", "warns"), [(100, 1, 1), (120, 1, 0), (100, 0, 0)])
def test_too_few_trajectories_for_the_gaussians_warn_if_the_head_reads_them(count, weight, warns):
    step = FitDictionary(Settings(head={"fisher_weight": weight}))
    said = step.fit_warnings(Result(fit([example(descriptors(count))])))
    assert ["Lower dictionary.components to 3" in warning for warning in said] == [True] * warns
