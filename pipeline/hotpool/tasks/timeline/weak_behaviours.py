"""The behaviours whose predicted counts and times a lab should not take on trust.

A good mean score can hide one of them, and a table of totals does not show it either.
"""

from collections.abc import Iterator, Mapping, Sequence

from hotpool.learning.timeline.scores import Scored, score_totals
from hotpool.tasks.base import Scores
from hotpool.tasks.timeline.labels import bout_count

LEAST_FRAME_F1 = 0.5
# A total is far off if the larger of the true and the predicted one exceeds the smaller by this
# factor, and then still by its slack, which keeps 2 bouts against 1 from counting.
FACTOR = 1.5
SLACK_BOUTS, SLACK_SECONDS = 2, 1.0
# All weak behaviours are named, but only this many get their figures.
WITH_FIGURES = 5


def weak_behaviours(
    tests: Mapping[str, Sequence[Scored]], seconds: Mapping[str, float] | None = None
) -> Iterator[str]:
    """Warnings, from the recordings on which each behaviour was tested, and their `seconds`."""
    scores = {name: score_totals(recordings, name) for name, recordings in tests.items()}
    weak = [name for name in scores if _is_weak(scores[name])]
    weak.sort(key=lambda name: scores[name]["frame_f1"])
    if weak:
        described = [f"{name!r} ({_figures(scores[name])})" for name in weak[:WITH_FIGURES]]
        listed = ", ".join([*described, *map(repr, weak[WITH_FIGURES:])])
        yield (
            f"in its test, the model did poorly on {listed}. "
            "Check such bouts before you use their counts or times, and mark more recordings"
        )
    if untested := [name for name in scores if name not in weak and not scores[name]["bouts"]]:
        listed = ", ".join(map(repr, untested))
        yield (
            f"the model was not tested on {listed}, so such counts and times are "
            "unchecked. That takes bouts in both training and test recordings"
        )
    always_on = [
        name
        for name, total in (seconds or {}).items()
        if name not in weak and _misses_its_absence(scores[name], total, len(tests[name]))
    ]
    if always_on:
        listed = ", ".join(map(repr, always_on))
        yield (
            f"in its test, the model did poorly on the time without {listed}, whose scores are "
            "high only because it goes on most of the time. Check where such bouts end, and mark "
            "more recordings"
        )


def _misses_its_absence(scores: Scores, seconds: float, recordings: int) -> bool:
    """A behaviour that fills most of its tests' `seconds` scores well even if it is always on."""
    true, predicted = (seconds - scores[key] for key in ("seconds", "predicted_seconds"))
    if not SLACK_SECONDS * recordings < true < scores["seconds"]:
        return False
    shared = scores["recall"] * scores["seconds"]
    both_without = true - (scores["predicted_seconds"] - shared)
    return bool(2 * both_without < LEAST_FRAME_F1 * (true + predicted))


def _is_weak(scores: Scores) -> bool:
    return (
        _is_far_off(scores["bouts"], scores["predicted_bouts"], SLACK_BOUTS)
        or _is_far_off(scores["seconds"], scores["predicted_seconds"], SLACK_SECONDS)
        or (scores["bouts"] > 0 and scores["frame_f1"] < LEAST_FRAME_F1)
    )


def _is_far_off(true: float, predicted: float, slack: float) -> bool:
    return max(true, predicted) > FACTOR * min(true, predicted) + slack


def _figures(scores: Scores) -> str:
    predicted = _total(scores["predicted_bouts"], scores["predicted_seconds"])
    true = _total(scores["bouts"], scores["seconds"])
    return f"frame F1 {scores['frame_f1']:.1%}; predicted {predicted}; true {true}"


def _total(bouts: int, seconds: float) -> str:
    # Instants take no time.
    return f"{bout_count(bouts)}, {seconds:,.1f} s" if seconds else bout_count(bouts)
