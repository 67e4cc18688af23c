"""What each part adds, for a head that chose its parts by cross-validation."""

from typing import NamedTuple

from hotpool.report.source import ReportedRun
from hotpool.steps.graph import HEAD
from hotpool.store.result import Result


class PartRow(NamedTuple):
    """`alone` is the part's own figure, and `adds` what the whole would lose without it.

    `adds` is None for an only part, since nothing is left without it.
    """

    name: str
    pooling: str
    weight: float
    alone: float
    adds: float | None


class Combination(NamedTuple):
    """`figure` is "accuracy" where the task has one, or else "loss", of which less is better."""

    figure: str
    together: float
    videos: int
    rows: list[PartRow]


def combinations(run: ReportedRun) -> dict[str, Combination]:
    """What each part adds, by fold. Empty unless the head chose its parts by cross-validation."""
    fits = {fold: run.fit(HEAD, fold) for fold in run.folds if HEAD in run.steps}
    return {fold: _combination(fit) for fold, fit in fits.items() if "together" in fit}


def _combination(fit: Result) -> Combination:
    figure, together = str(fit["figures"][-1]), float(fit["together"][-1])
    sign, is_chosen = -1 if figure == "loss" else 1, fit["weights"] > 0
    gains = sign * (together - fit["without"][:, -1])
    # A part that was left out could replace a chosen one, so a chosen part adds at most what the
    # whole has over that spare part alone.
    for of_spare in fit["alone"][~is_chosen, -1]:
        gains[is_chosen] = gains[is_chosen].clip(max=sign * (together - of_spare))
    # Adding zero turns a negative zero into one that prints without its sign.
    columns = (fit["parts"], fit["poolings"], fit["weights"], fit["alone"][:, -1], gains + 0.0)
    rows = [PartRow(*row) for row in zip(*(column.tolist() for column in columns), strict=True)]
    rows.sort(key=lambda row: -row.weight)
    if len(rows) == 1:
        rows = [rows[0]._replace(adds=None)]
    return Combination(figure, together, len(fit["held_out_videos"]), rows)
