"""The head on made-up features, with a time step every quarter of a second."""

import tracemalloc

import numpy as np
import pytest

from hotpool.datasets.bouts import Bout
from hotpool.errors import InputError
from hotpool.learning.timeline import parts, recordings, temporal
from hotpool.learning.timeline.context import FADING, Context
from hotpool.learning.timeline.fitting import fit_baseline, fit_head
from hotpool.learning.timeline.head import Head
from hotpool.learning.timeline.recordings import Labelled
from hotpool.learning.timeline.scores import Scored, score_bouts
from hotpool.learning.timeline.scoring import fit_scorer
from hotpool.settings import Settings
from hotpool.settings.timeline import TimelineSettings
from hotpool.steps.base import Example, Machine, Training
from hotpool.steps.timeline import FitTimeline
from hotpool.store.result import Result
from hotpool.tasks.timeline import label_of

STEP, WIDTH = 0.25, 6
PRESET = {
    "second_order_weight": 0.3,
    "likeness": True,
    "borrow": True,
    "hysteresis": 0.4,
    "edge_share": 0.4,
}
QUICK = {"smoothing": [0, 0.4], "thresholds": [0.2, 0.35, 0.5], "shortest": [0, 0.5, 1]}


class Steps:
    def __init__(self, features, start=0):
        self.features, self.widths = features, [features.shape[1]]
        self.edges = start + STEP * np.arange(len(features) + 1)

    def __len__(self):
        return len(self.features)

    def rows(self, start=0, stop=None):
        return self.features[start:stop]


def labelled(features, bouts, start=0, group=None):
    steps = Steps(features, start)
    return Labelled(lambda: steps, bouts, group)


def made(seed, names="ab", count=400, strength=1.5, start=0):
    """`a` and `b` each shift a feature. In `c` two features move together, with no shift."""
    random = np.random.default_rng(seed)
    features, bouts = random.normal(size=(count, WIDTH)), []
    for name in names:
        for first in np.arange(5, count - 40, 50) + random.integers(0, 20):
            stop = first + random.integers(10, 20)
            bouts.append(Bout(name, start + first * STEP, start + stop * STEP))
            if name == "c":
                features[first:stop, 2] = features[first:stop, 3]
            else:
                features[first:stop, "ab".index(name)] += strength
    return labelled(features, bouts, start)


def fit(training, **settings):
    return fit_head(training, TimelineSettings(**PRESET | QUICK | settings), seed=0)


def found(arrays, recording):
    head, steps = Head(arrays), recording.open()
    return head.bouts(steps.edges, head.probabilities(steps))


def scores(arrays, tests):
    return score_bouts([Scored(test.bouts, found(arrays, test)) for test in tests])


def test_context_halves_the_baselines_errors_on_noisy_features():
    training, tests = [made(n) for n in range(4)], [made(10), made(11, start=100)]
    own, baseline = scores(fit(training), tests), scores(fit_baseline(training, 10), tests)
    assert baseline["frame_f1"] > 0.4
    for name in ("frame_f1", "f1_at_50"):
        assert 1 - own[name] < (1 - baseline[name]) / 2


def test_second_order_pooling_finds_what_no_mean_shows():
    training, tests = [made(n, "c") for n in range(4)], [made(10, "c"), made(11, "c")]
    second = fit(training)
    assert second["uses_second_order"].all() and scores(second, tests)["frame_f1"] > 0.7
    assert scores(fit(training, pooling="mean"), tests)["frame_f1"] < 0.55


@pytest.mark.parametrize("fitting", [fit, lambda training: fit_baseline(training, 10)])
def test_a_part_of_the_features_that_varies_little_is_not_drowned(fitting):
    def beside_noise(seed):
        recording = made(seed, strength=3)
        noise = np.random.default_rng(-seed % 99).normal(size=(400, 40))
        steps = Steps(np.hstack([noise, 1000 + recording.open().features]))
        steps.widths = [40, WIDTH]
        return Labelled(lambda: steps, recording.bouts)

    arrays = fitting([beside_noise(seed) for seed in (1, 2, 3)])
    assert scores(arrays, [beside_noise(10)])["frame_f1"] > 0.7


def test_a_head_that_was_stored_without_likeness_or_a_rule_for_edges_predicts_as_it_did():
    arrays, recording = fit([made(0), made(1)], likeness=False, edge_share=0, hysteresis=1), made(2)
    assert "likeness_scale" not in arrays
    stored = {name: arrays[name] for name in arrays.keys() - {"edge_share", "hysteresis"}}
    assert found(stored, recording) == found(arrays, recording) != ()
    assert found(stored | {"hysteresis": np.array(0.4)}, recording) != found(stored, recording)


def test_a_lower_weight_shrinks_the_second_order():
    training = [made(n, "c") for n in range(2)]
    light, full = (fit(training, second_order_weight=w)["weights"][-21:] for w in (0.01, 1))
    assert 0 < np.linalg.norm(light) < np.linalg.norm(full)


def test_borrowing_brings_the_behaviours_weights_together():
    training = [made(0), made(1)]
    borrowed, own = (fit(training, borrow=b)["temporal"][:, 1:] for b in (True, False))
    assert np.linalg.norm(borrowed[0] - borrowed[1]) < np.linalg.norm(own[0] - own[1]) / 2


def test_a_fit_near_zero_is_plain_logistic_regression_and_many_steps_outweigh_the_usual():
    random = np.random.default_rng(0)
    rows = random.normal(size=(20_000, 2))
    shares = 1 / (1 + np.exp(1 - 2 * rows[:, 0]))
    few = rows[:50], shares[:50]
    plain = temporal.fit_logistic(*few, temporal.STRAYING_C)
    assert temporal.fit_near(*few, np.zeros(3)) == pytest.approx(plain, abs=0.01)
    assert temporal.fit_near(*few, np.array([5.0, 2, 0])) == pytest.approx([-1, 2, 0], abs=0.01)
    assert temporal.fit_near(rows, shares, np.ones(3)) == pytest.approx([-1, 2, 0], abs=0.02)


def test_second_order_pooling_is_the_root_of_the_neighbours_moment():
    recording = made(0, count=50)
    context = Context.fit([recording], [1.0, 3.0], second_order=True, seed=0)
    [rows] = context.blocks(recording.open())
    # At the second step, the longer span has lost five of its thirteen steps.
    near = rows[:8, :WIDTH] / np.linalg.norm(rows[:8, :WIDTH], axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(near.T @ near / 8)
    root = (vectors * values**0.5) @ vectors.T * (np.eye(WIDTH) + 2**0.5 * (1 - np.eye(WIDTH)))
    assert rows[1, -21:] == pytest.approx(FADING * root[np.triu_indices(WIDTH)], abs=1e-3)


def test_blocks_change_no_probability(monkeypatch):
    head, steps = Head(fit([made(0), made(1)])), made(2).open()
    whole = head.probabilities(steps)
    monkeypatch.setattr(recordings, "BLOCK_STEPS", 37)
    assert head.probabilities(steps) == pytest.approx(whole, abs=1e-4)


def test_a_long_recordings_features_are_never_all_in_memory():
    wide = [labelled(np.tile(r.open().features, 50), r.bouts) for r in (made(0), made(1))]
    head = Head(fit(wide, pooling="mean", spans=[1]))
    features = np.broadcast_to(np.float32(1), (40_000, 50 * WIDTH))
    tracemalloc.start()
    head.probabilities(Steps(features))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < features.nbytes / 3


def test_held_out_scores_know_nothing_of_their_own_group():
    """A twin in another part would give the labels of pure noise away."""
    random = np.random.default_rng(0)
    noise = [(random.normal(size=(60, 100)), [Bout("a", 3 * n, 3 * n + 5)]) for n in range(3)]

    def agreement(groups):
        training = [labelled(*noise[n // 2], group=group) for n, group in enumerate(groups)]
        targets = [recording.targets(["a"]) for recording in training]
        context = Context.fit(training, [], second_order=False, seed=0)
        held_out = fit_scorer(training, targets, context, 6).held_out
        return np.corrcoef(held_out[:, 0], np.concatenate(targets)[:, 0])[0, 1]

    assert agreement("xxyyzz") < 0.25 < 0.5 < agreement([None] * 6)


def test_a_rare_behaviour_is_dealt_to_different_parts():
    training = [made(n, "ab" if n in (0, 2) else "a") for n in range(6)]
    targets = [recording.targets("ab") for recording in training]
    assert parts.is_spread(parts.by_recording(training, targets, 2), targets).all()


def test_a_stray_step_in_another_recording_does_not_make_a_behaviour_spread():
    division = [np.zeros(100, int), np.ones(20, int)]
    targets = [np.ones((100, 3)) * [1, 1, 0], np.zeros((20, 3))]
    targets[1][:1, 0] = targets[1][:, 1] = 1
    assert parts.is_spread(division, targets).tolist() == [False, True, False]
    assert parts.is_spread([*division, np.full(20, 2)], [*targets, targets[1]])[0]


@pytest.mark.parametrize("others", [[], ["a"], ["a", ""]])
def test_a_behaviour_that_one_recording_alone_has_is_learned(others):
    training = [made(n, names, strength=3) for n, names in enumerate(["ab", *others])]
    assert scores(fit(training), [made(10, strength=3)])["classes"]["b"]["f1_at_50"] > 0.8


@pytest.mark.parametrize("fitting", [fit, lambda training: fit_baseline(training, 10)])
def test_what_always_goes_on_is_one_bout_even_in_a_single_step(fitting):
    training = [labelled(np.ones((count, WIDTH)), [Bout("a", 0, 100)]) for count in (1, 30)]
    [bout] = found(fitting(training), training[0])
    assert (bout.start_seconds, bout.end_seconds) == (0, STEP) and bout.probability > 0.9


def test_recordings_without_a_bout_teach_nothing():
    with pytest.raises(InputError, match="no readable training recording has a bout"):
        fit([made(0, "")])


def test_a_behaviour_that_is_only_ever_marked_as_an_instant_is_predicted_as_one():
    def marked(recording):
        def as_marked(bout):
            middle = (bout.start_seconds + bout.end_seconds) / 2
            return Bout("a", middle, middle) if bout.label == "a" else bout

        return Labelled(recording.open, list(map(as_marked, recording.bouts)))

    arrays = fit([marked(made(seed, strength=4)) for seed in range(3)])
    bouts = found(arrays, made(9, strength=4))
    assert {(bout.label, bout.seconds > 0) for bout in bouts} == {("a", False), ("b", True)}


def test_the_last_digits_of_a_steps_length_do_not_change_its_context():
    features = np.random.default_rng(0).normal(size=(60, WIDTH))
    context = Context.fit([labelled(features, [])], [1.0], False, 0)
    shorter, longer = Steps(features), Steps(features)
    shorter.edges, longer.edges = shorter.edges * (1 - 1e-12), longer.edges * (1 + 1e-12)
    np.testing.assert_array_equal(*(next(context.blocks(own)) for own in (shorter, longer)))


def test_what_is_marked_long_after_the_last_step_is_not_learned():
    starts, features = STEP * np.arange(80), np.random.default_rng(0).normal(size=(80, WIDTH))
    windows = np.c_[np.arange(80), np.ones((80, 2), int)]
    stored = {"pooled": features, "windows": windows, "seconds": np.c_[starts, starts + STEP]}
    step = FitTimeline(Settings(source="videos", i3d={"streams": ["rgb"]}, timeline=QUICK))

    def fit(*unseen):
        label = label_of([Bout("a", 2, 5), Bout("a", 12, 14), Bout("b", 8, 8), *unseen])
        examples = [Example(label, None, {"i3d_rgb": Result(stored)})] * 2
        return step.fit(Training(examples, [], {}, None), Machine())

    np.testing.assert_equal(fit(Bout("a", 25, 30), Bout("b", 31, 33)), fit())
