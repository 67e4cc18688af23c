"""Each time step's score for each behaviour: ridge regression on its context, cross-validated."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from hotpool.learning.timeline import parts, ridge
from hotpool.learning.timeline.context import Context
from hotpool.learning.timeline.recordings import Labelled, blocks

PENALTIES = (0.5, 2.0, 8.0, 32.0, 128.0)


@dataclass
class Scorer:
    """`weights` are (1 + D, behaviours), and learned from every training step.

    `held_out` (training steps, behaviours) has the scores from weights that did not see the step.
    """

    weights: np.ndarray
    held_out: np.ndarray
    uses_second_order: np.ndarray


def fit_scorer(
    recordings: Sequence[Labelled],
    targets: Sequence[np.ndarray],
    context: Context,
    folds: int,
    second_order_weight: float = 1.0,
) -> Scorer:
    """Fit the scores, cross-validated by holding out whole recordings.

    For a behaviour that fails `parts.is_spread`, stretches of each recording are held out instead.
    """
    division = parts.by_recording(recordings, targets, folds)
    is_spread = parts.is_spread(division, targets)
    in_time = parts.by_time(recordings, folds)
    validated = partial(_validated, recordings, targets, context, second_order_weight)
    scorer = validated(division if is_spread.any() else in_time)
    if is_spread.any() and not is_spread.all():
        for name, array in vars(validated(in_time)).items():
            getattr(scorer, name)[..., ~is_spread] = array[..., ~is_spread]
    # A rare behaviour's scores are all small, so each is measured against its highest.
    counts = np.ceil(np.concatenate(targets).sum(0)).astype(int).clip(1)
    ranked = np.sort(scorer.held_out, axis=0).T
    highest = np.array([column[-n:].mean() for column, n in zip(ranked, counts, strict=True)])
    scorer.weights /= highest.clip(1e-3)
    scorer.held_out /= highest.clip(1e-3)
    return scorer


def _validated(
    recordings: Sequence[Labelled],
    targets: Sequence[np.ndarray],
    context: Context,
    second_order_weight: float,
    division: parts.Division,
) -> Scorer:
    def stretches() -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """A part's number, with the rows and targets of some of its steps, in the order of time."""
        for recording, of_steps, numbers in zip(recordings, targets, division, strict=True):
            read = zip(blocks(len(recording)), context.blocks(recording.open()), strict=True)
            for (start, stop), rows in read:
                for number in np.unique(numbers[start:stop]).tolist():
                    is_in = numbers[start:stop] == number
                    yield number, rows[is_in], of_steps[start:stop][is_in]

    moments: dict[int, ridge.Moments] = {}
    for number, rows, of_rows in stretches():
        new = ridge.Moments.of(rows, of_rows)
        moments[number] = moments[number] + new if number in moments else new
    widths = sorted({context.first_order_width, rows.shape[1]})
    factors = np.where(np.arange(widths[-1]) < widths[0], 1, 1 / second_order_weight)
    choices = [ridge.Choice(penalty * factors[:width]) for width in widths for penalty in PENALTIES]
    weights, without, chosen = ridge.cross_validate(moments, choices)
    # With a single bout held out, nothing would be left to learn it from.
    is_spread = parts.is_spread(division, targets)
    held_out = [
        ridge.apply(np.where(is_spread, without[number], weights), rows)
        for number, rows, _ in stretches()
    ]
    is_wider = np.array([choice.width > widths[0] for choice in chosen])
    return Scorer(weights, np.concatenate(held_out), is_wider)
