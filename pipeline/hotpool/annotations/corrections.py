"""Predictions that come back, corrected or not, beside the lab's own files."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from hotpool.annotations.fields import label_fields, named_by, our_fields, value_of
from hotpool.annotations.filters import passes
from hotpool.annotations.marks import Mark, Scoring
from hotpool.datasets.catalog import first_few
from hotpool.datasets.lists import ListOptions

# Fields that say what a bout is, unlike the observer or an observation's variables.
OF_BOUTS = ("category", "modifiers", "subject", "tier", "type")


def with_exemptions(scorings: Sequence[Scoring], options: ListOptions) -> Iterator[Scoring]:
    """A prediction whose label the options keep is judged only by what its corrector filled in.

    A model's label is what `--only` and `--column` made of a mark. The file of predictions has that
    label alone, and not the category, subject or tier that it came from.
    """
    own = (s.fields | mark.fields for s in scorings if not s.was_predicted for mark in s.marks)
    named = named_by(options)
    kept = {our_fields(f, options)["label"] for f in own if passes(f, options, named)}

    def exempted(mark: Mark, scoring: Scoring) -> Mark:
        if not scoring.was_predicted:
            return mark
        fields = mark.fields
        # In ELAN, hotpool names a tier after each behaviour. Its text may have been corrected.
        if fields.get("tier") in {fields["label"], *kept} and label_fields(options) != ["tier"]:
            fields = fields | {"tier": "", "type": ""}
        if fields["label"] not in kept:
            return replace(mark, fields=fields)
        empty = (name for name in OF_BOUTS if not value_of(scoring.fields | fields, name))
        return replace(mark, fields=fields, exempt=frozenset({"label", *empty}))

    for scoring in scorings:
        yield replace(scoring, marks=[exempted(mark, scoring) for mark in scoring.marks])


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
