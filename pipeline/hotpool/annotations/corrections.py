"""Predictions that come back, corrected or not, beside the lab's own files."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest

from hotpool.annotations.fields import JOINER, label_fields, named_by, our_fields, value_of
from hotpool.annotations.filters import passes
from hotpool.annotations.marks import Fields, Mark, Scoring
from hotpool.datasets.catalog import first_few
from hotpool.datasets.lists import ListOptions

# Fields that say what a bout is, unlike the observer or an observation's variables.
OF_BOUTS = ("category", "modifiers", "subject", "tier", "type")


def with_exemptions(scorings: Sequence[Scoring], options: ListOptions) -> Iterator[Scoring]:
    """The scorings, with each predicted mark's `implied` and `exempt` fields filled in.

    If the filters keep a label in the lab's own marks, they judge a prediction with that label only
    by the fields that its corrector filled in.

    A model's label is what `--only` and `--column` made of a mark. The file of predictions has that
    label alone, and not the category, subject or tier that it came from. The lab's own marks show
    which of those a label implies.
    """
    own, named, parts = _own_marks(scorings), named_by(options), label_fields(options)
    kept = {our_fields(f, options)["label"] for f in own if passes(f, options, named)}
    # A behaviour has one category.
    implying = [*parts, "category"] if "label" in parts else parts
    implied = {our_fields(f, options)["label"]: {n: value_of(f, n) for n in implying} for f in own}
    known = {pair for fields in implied.values() for pair in fields.items()}

    def implied_by(label: str) -> Fields:
        """The fields that a label stands for: those of the lab's marks with it, or its parts.

        A corrector may have joined known parts anew, or typed a code that holds a colon.
        """
        pairs = list(zip_longest(parts, label.split(JOINER)))
        is_joined = known.issuperset(pairs) and ("label", label) not in known
        return implied.get(label, dict(pairs) if is_joined else {})

    def exempted(mark: Mark, scoring: Scoring) -> Mark:
        if not scoring.was_predicted:
            return mark
        fields, label = mark.fields, mark.fields["label"]
        mark = replace(mark, implied=implied_by(label))
        # In ELAN, hotpool names a tier after each behaviour. Its text may have been corrected.
        if fields.get("tier") in {label, *implied} and parts != ["tier"]:
            fields = fields | {"tier": "", "type": ""}
        if label not in kept:
            return replace(mark, fields=fields)
        empty = (name for name in OF_BOUTS if not value_of(scoring.fields | fields, name))
        return replace(mark, fields=fields, exempt=frozenset({"label", *empty}))

    for scoring in scorings:
        yield replace(scoring, marks=[exempted(mark, scoring) for mark in scoring.marks])


def stray_labels(
    read: Sequence[Scoring], used: Sequence[Scoring], options: ListOptions
) -> Iterator[str]:
    """Doubts about labels that the options treat in two ways.

    `read` has the scorings before the options were applied, and `used` those left after them.
    """
    left = {(s.was_predicted, mark.fields["label"]) for s in used for mark in s.marks}
    dropped = (f for f in _own_marks(read) if not passes(f, options, ("label", *OF_BOUTS)))
    for label in sorted({our_fields(fields, options)["label"] for fields in dropped}):
        if (True, label) in left and (False, label) not in left:
            yield (
                f"the filters leave {label!r} out of your own marks, but not out of the "
                f"predictions. If it is unwanted, add --ignore {shlex.quote(f'label={label}')}"
            )
    first, *rest = label_fields(options)
    labels = {label for _, label in left}
    for label in sorted(labels) if rest and first not in ("label", "modifiers") else ():
        if (shorter := label.partition(JOINER)[2]) in labels:
            yield (
                f"{shorter!r} and {label!r} are learned as two behaviours. Either the first lacks "
                f"its {first}, or --column has added that to a label which had it"
            )


def _own_marks(scorings: Sequence[Scoring]) -> list[Fields]:
    return [s.fields | mark.fields for s in scorings if not s.was_predicted for mark in s.marks]


def perhaps_unchecked(by_video: Mapping[str, list[Scoring]]) -> Iterator[str]:
    """Doubts about the predictions among the scorings that are used."""
    used = ((video, s) for video in sorted(by_video) for s in by_video[video] if s.marks)
    predicted = [(video, s) for video, s in used if s.was_predicted]
    advice = (
        "Leave out any that you have not checked: a run would learn their mistakes, and its scores "
        "would be too high"
    )
    if unchanged := {video: None for video, s in predicted if s.is_as_predicted}:
        names = ", ".join(unchanged)
        yield f"the bouts of {names} are hotpool's own predictions, unchanged. {advice}"
    if unsure := {video: None for video, s in predicted if s.is_as_predicted is None}:
        yield (
            f"the bouts of {first_few(unsure)} began as a model's, and the file does not show "
            f"which were corrected. {advice}. A video with no bout counts as not scored, unless a "
            "table gives it the label `;`"
        )
