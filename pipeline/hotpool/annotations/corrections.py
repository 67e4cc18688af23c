"""Predictions that come back corrected, and must pass the options that the lab's own files do.

A model's label is what `--only` and `--column` made of a mark. The file of predictions has that
label alone, and not the category, subject or tier that it came from.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from hotpool.annotations.fields import field_name, our_fields
from hotpool.annotations.filters import passes
from hotpool.annotations.marks import Fields, Mark, Scoring
from hotpool.datasets.lists import ListOptions

# Those that a prediction has, with values that say nothing of the lab's own.
MADE_UP = {"label", "tier", "type"}
# Those that say what a bout is, unlike the observer or an observation's variables.
OF_BOUTS = {*MADE_UP, "category", "modifiers", "subject"}


def with_lost_fields(scorings: Sequence[Scoring], options: ListOptions) -> Iterator[Scoring]:
    """A predicted mark takes those that the options ask for from a lab's mark of the same label."""
    labels = (theirs for ours, theirs in options.columns.items() if field_name(ours) == "label")
    typed = [*next(labels, "").split("+"), *options.only, *options.ignore]
    asked = OF_BOUTS & set(map(field_name, typed))
    own = [mark.fields for s in scorings if not s.was_predicted for mark in s.marks]
    # The last of a label counts, and that is one that the filters keep if any is.
    own.sort(key=lambda fields: passes(fields, options, asked))
    sources = {our_fields(fields, options)["label"]: fields for fields in own}

    def restored(mark: Mark) -> Mark:
        source: Fields = sources.get(mark.fields["label"], {})
        lost = (name for name in asked if name in MADE_UP or not mark.fields.get(name))
        return replace(mark, fields=mark.fields | {n: source[n] for n in lost if n in source})

    for scoring in scorings:
        marks = list(map(restored, scoring.marks)) if scoring.was_predicted else scoring.marks
        yield replace(scoring, marks=marks)
