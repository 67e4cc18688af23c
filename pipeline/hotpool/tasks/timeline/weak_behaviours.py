"""The behaviours whose predicted counts and times a lab should not take on trust.

A good mean score can hide one of them, and a table of totals does not show it either.
"""

from collections.abc import Iterable, Sequence

from hotpool.datasets.catalog import first_few
from hotpool.learning.timeline.scores import Scored, score_behaviour
from hotpool.tasks.base import Scores

LEAST_FRAME_F1 = 0.5
# A total is far off if the larger of the true and the predicted one exceeds the smaller by this
# factor, and then still by its slack, which keeps 2 bouts against 1 from counting.
FACTOR = 1.5
SLACK = {"bouts": 2, "seconds": 1.0}


def weak_behaviours(recordings: Sequence[Scored], behaviours: Iterable[str]) -> list[str]:
    """One warning that names them, the worst first, or none."""
    scores = {name: score_behaviour(recordings, name) for name in behaviours}
    weak = sorted((own["frame_f1"], name) for name, own in scores.items() if _is_weak(own))
    if not weak:
        return []
    listed = first_few(f"{name!r} ({_figures(scores[name])})" for _, name in weak)
    return [
        f"the model did poorly on {listed} in the test recordings. Check such bouts before you "
        "use their counts or times, and mark more recordings"
    ]


def _is_weak(scores: Scores) -> bool:
    if scores["frame_f1"] is None:
        return False
    totals = ((sorted((scores[key], scores[f"predicted_{key}"])), s) for key, s in SLACK.items())
    is_far_off = any(more > FACTOR * less + slack for (less, more), slack in totals)
    return is_far_off or scores["frame_f1"] < LEAST_FRAME_F1


def _figures(scores: Scores) -> str:
    text = f"frame F1 {scores['frame_f1']:.0%}; "
    text += f"{scores['predicted_bouts']:,} bouts predicted for {scores['bouts']:,} true"
    # Instants take no time.
    if scores["seconds"] or scores["predicted_seconds"]:
        text += f"; {scores['predicted_seconds']:,.1f} s for {scores['seconds']:,.1f} s"
    return text
