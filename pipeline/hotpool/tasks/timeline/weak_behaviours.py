"""The behaviours whose predicted counts and times a lab should not take on trust.

A good mean score can hide one of them, and a table of totals does not show it either.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from hotpool.learning.timeline.scores import Scored, score_totals
from hotpool.tasks.base import Scores
from hotpool.tasks.timeline.labels import bout_count

LEAST_FRAME_F1 = 0.5
# A total is far off if the larger of the true and the predicted one exceeds the smaller by this
# factor, and then still by its slack, which keeps 2 bouts against 1 from counting.
FACTOR = 1.5
SLACK = {"bouts": 2, "seconds": 1.0}
# All weak behaviours are named, but only this many get their figures.
WITH_FIGURES = 5


def weak_behaviours(tests: Mapping[str, Sequence[Scored]]) -> Iterator[str]:
    """Warnings, from the recordings on which each behaviour was tested."""
    scores = {name: score_totals(recordings, name) for name, recordings in tests.items()}
    weak = [name for name in scores if _is_weak(scores[name])]
    weak.sort(key=lambda name: scores[name]["frame_f1"])
    if weak:
        described = [f"{name!r} ({_figures(scores[name])})" for name in weak[:WITH_FIGURES]]
        yield (
            f"in its test, the model did poorly on {_listed(described, weak[WITH_FIGURES:])}. "
            "Check such bouts before you use their counts or times, and mark more recordings"
        )
    if untested := [name for name in scores if name not in weak and not scores[name]["bouts"]]:
        yield (
            f"the model was not tested on {_listed([], untested)}, so such counts and times are "
            "unchecked. That takes bouts in both training and test recordings"
        )


def _is_weak(scores: Scores) -> bool:
    totals = ((sorted((scores[key], scores[f"predicted_{key}"])), s) for key, s in SLACK.items())
    is_far_off = any(more > FACTOR * less + slack for (less, more), slack in totals)
    return is_far_off or (scores["bouts"] > 0 and scores["frame_f1"] < LEAST_FRAME_F1)


def _figures(scores: Scores) -> str:
    def total(side: str) -> str:
        bouts, seconds = scores[f"{side}bouts"], scores[f"{side}seconds"]
        # Instants take no time.
        return bout_count(bouts) + f", {seconds:,.1f} s" * (seconds > 0)

    return f"frame F1 {scores['frame_f1']:.1%}; predicted {total('predicted_')}; true {total('')}"


def _listed(described: Iterable[str], names: Iterable[str]) -> str:
    return ", ".join([*described, *map(repr, names)])
