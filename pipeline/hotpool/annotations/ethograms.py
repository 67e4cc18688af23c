"""Annotation files that do not agree on their behaviours, as when one was renamed in one file."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from hotpool.annotations.fields import JOINER, label_fields
from hotpool.annotations.marks import Scoring
from hotpool.datasets.catalog import first_few
from hotpool.datasets.lists import ListOptions


def disagreements(scorings: Iterable[Scoring], options: ListOptions) -> Iterator[str]:
    """Warn of behaviours that an ethogram lacks, or that are instants in only some files.

    The scorings' labels are those that the options have made. Each warning is in whole sentences.
    """
    are_behaviours = "label" in label_fields(options)
    ethograms: dict[Path, Collection[str]] = {}
    # By label and file, whether any of its marks lasts.
    lasts: dict[str, dict[Path, bool]] = defaultdict(dict)
    for scoring in scorings:
        if are_behaviours and scoring.ethogram and (scoring.marks or scoring.is_finished):
            ethograms[scoring.origin] = scoring.ethogram
        for mark in scoring.marks:
            files = lasts[mark.fields["label"]]
            files[scoring.origin] = files.get(scoring.origin, False) or mark.end > mark.start
    for path, ethogram in ethograms.items():
        own = {label for label, files in lasts.items() if path in files}
        if unknown := [label for label in sorted(lasts) if not _could_mark(label, ethogram, own)]:
            yield (
                f"{path}: its ethogram lacks {first_few(map(repr, unknown))}, so its recordings "
                "teach that this never happens. Give each behaviour one name in all projects."
            )
    for label, files in sorted(lasts.items()):
        points, states = ([path for path in files if files[path] == kind] for kind in (False, True))
        if points and states:
            yield (
                f"{points[0]}: {label!r} is an instant here, and lasts in {states[0]}. It is "
                "learned as lasting, which moves the starts of its bouts. Mark it in one way."
            )


def _could_mark(label: str, ethogram: Collection[str], own: set[str]) -> bool:
    """Whether a file with this ethogram, and with `own` labels in use, could have this label.

    Where its labels join fields, as `male: rear` does, any part may be the ethogram's code.
    """
    are_joined = not own or any(name not in ethogram for name in own)
    names = {label, *(label.split(JOINER) if are_joined else ())}
    return label in own or not names.isdisjoint(ethogram)
