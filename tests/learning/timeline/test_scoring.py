"""The scores of the time steps, against scikit-learn's ridge regression on all of them at once."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from hotpool.learning.timeline import parts, recordings, scoring
from hotpool.learning.timeline.context import Context
from tests.learning.timeline.test_head import made

PENALTY, FOLDS = 2.0, 2


def test_every_step_is_learned_from_and_scored_by_a_fit_that_did_not_see_it(monkeypatch):
    """`a` is in every recording, so whole ones are held out. `b` is in one, so stretches are."""
    monkeypatch.setattr(recordings, "BLOCK_STEPS", 64)
    monkeypatch.setattr(scoring, "PENALTIES", (PENALTY,))
    training = [made(seed, "a" if seed else "ab", count=200) for seed in range(5)]
    targets = [recording.targets("ab") for recording in training]
    context = Context.fit(training, [2], second_order=False, seed=0)
    scorer = scoring.fit_scorer(training, targets, context, FOLDS)

    rows = np.concatenate([block for r in training for block in context.blocks(r.open())])
    by_recording = np.concatenate(parts.by_recording(training, targets, FOLDS))
    by_halves = np.tile(np.repeat([0, 1], 100), len(training))
    for n, division in enumerate([by_recording, by_halves]):
        shares, held_out = np.concatenate(targets)[:, n], np.zeros(len(rows))
        for is_out in (division == 0, division == 1):
            fit = Ridge(PENALTY).fit(rows[~is_out], shares[~is_out])
            held_out[is_out] = fit.predict(rows[is_out])
        # As many of the highest scores as the behaviour has steps have a mean of 1.
        unit = np.sort(held_out)[-round(shares.sum()) :].mean()
        whole = Ridge(PENALTY).fit(rows, shares)
        expected = np.append(whole.intercept_, whole.coef_)
        assert unit * scorer.held_out[:, n] == pytest.approx(held_out, abs=1e-4)
        assert unit * scorer.weights[:, n] == pytest.approx(expected, abs=1e-4)


def test_second_order_columns_come_last_and_a_step_has_a_length_of_about_one():
    training, steps = [made(0)], made(1).open()
    first, both = (Context.fit(training, [1, 4], second, seed=0) for second in (False, True))
    np.testing.assert_array_equal(
        next(both.blocks(steps))[:, : both.first_order_width], next(first.blocks(steps))
    )
    # However little the features vary.
    training[0].open().features += 20
    rows = Context.fit(training, [], False, seed=0).shortened(training[0].open(), 0, 400)
    assert np.square(rows).sum(1).mean() == pytest.approx(1, rel=1e-3)
