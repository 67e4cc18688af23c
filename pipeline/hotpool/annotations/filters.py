"""`--only` and `--ignore`: which marks count, and what becomes of a video that has none left."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from hotpool.annotations.fields import (
    OURS,
    field_name,
    fits,
    named_by,
    our_fields,
    value_of,
)
from hotpool.annotations.marks import Fields, Mark, Scoring
from hotpool.datasets.catalog import first_few
from hotpool.datasets.lists import ListOptions
from hotpool.errors import InputError


class _Kinds(NamedTuple):
    """Fields, by what it means if a filter on them leaves no mark in a video."""

    # Such as the observer: the scoring is not wanted.
    of_scorings: set[str]
    # A subject or a tier: nobody may have watched that one, so the video is not scored yet.
    of_subjects: set[str]
    # Such as the label or a category: the video is scored, and nothing happens in it.
    of_bouts: set[str]


def apply_options(scorings: Sequence[Scoring], options: ListOptions) -> Iterator[Scoring]:
    """What the filters leave, for each observer. Marks and scorings then have the fields `OURS`."""
    _check_options(scorings, options)
    kinds = _kinds(scorings, options)

    def passing(marks: Iterable[Mark], names: set[str]) -> list[Mark]:
        return [
            m for m in marks if passes(_judged(m), options, names - m.exempt, m.fields.get("label"))
        ]

    for observer, scoring in (own for whole in scorings for own in _by_observer(whole, options)):
        marks, wanted = scoring.marks, passing(scoring.marks, kinds.of_scorings)
        if not wanted and (marks or not passes(scoring.fields, options, kinds.of_scorings)):
            continue
        kept = passing(wanted, kinds.of_subjects | kinds.of_bouts)
        signs = [mark for mark in (*wanted, *scoring.watched, *scoring.signs) if mark.fields]
        stretches = (m for m in scoring.watched if not m.fields or passing([m], kinds.of_subjects))
        fields = our_fields((kept or wanted)[0].fields if marks else scoring.fields, options)
        yield replace(
            scoring,
            marks=[_with_our_fields(mark, options) for mark in kept],
            fields=fields | {"observer": observer or fields["observer"]},
            watched=[replace(stretch, fields={}) for stretch in stretches],
            is_finished=bool(passing(signs, kinds.of_subjects)) if signs else scoring.is_finished,
        )


def _judged(mark: Mark) -> Fields:
    """The fields by which the filters judge a mark.

    A model's label is taken apart again, and a field that a corrector filled in replaces its part.
    """
    return mark.fields | {
        name: part
        for name, part in mark.implied.items()
        if part and (name == "label" or not value_of(mark.fields, name))
    }


def _with_our_fields(mark: Mark, options: ListOptions) -> Mark:
    label = our_fields(_judged(mark), options)["label"]
    return replace(mark, fields=our_fields(mark.fields, options) | {"label": label})


def _kinds(scorings: Sequence[Scoring], options: ListOptions) -> _Kinds:
    named = named_by(options)
    of_marks = _names_in(mark.fields for scoring in scorings for mark in scoring.marks)
    of_scorings = (named - of_marks) | {"observer"}
    stand_ins = (theirs for ours, theirs in options.columns.items() if field_name(ours) != "label")
    of_subjects = {"subject", "tier", *(field_name(n) for s in stand_ins for n in s.split("+"))}
    return _Kinds(of_scorings, of_subjects - of_scorings, named - of_scorings - of_subjects)


def _by_observer(scoring: Scoring, options: ListOptions) -> Iterator[tuple[str, Scoring]]:
    """A scoring for each observer of its marks. Each also gets the marks that are nobody's.

    The marks then have the scoring's fields too.
    """
    marks = [replace(mark, fields=scoring.fields | mark.fields) for mark in scoring.marks]
    names = [our_fields(mark.fields, options)["observer"] for mark in marks]
    for observer in sorted(set(names) - {""}) or [""]:
        own = [
            mark if name else replace(mark, fields=mark.fields | {"observer": observer})
            for mark, name in zip(marks, names, strict=True)
            if name in (observer, "")
        ]
        yield observer, replace(scoring, marks=own)


def two_meanings(scorings: Sequence[Scoring], options: ListOptions) -> Iterator[str]:
    """A doubt for each name in the options that both the tool and the user have given a field."""
    filled = {name for fields in _every(scorings) for name, text in fields.items() if text}
    for name in sorted(named_by(options) - {"group", "observer"}):
        if {name, f"own {name}"} <= filled:
            yield (
                f"two fields are called {name}, and the options take the tool's. "
                f"For the other, write 'own {name}'"
            )


def unfilled_fields(scorings: Sequence[Scoring], options: ListOptions) -> Iterator[str]:
    """Whole sentences about the bouts that `--only` drops because nobody filled in its field.

    A mark may well lack a modifier, so a field of marks counts only if a whole file lacks it,
    or a behaviour that was added to predictions, or if it is the subject in a row of a table.
    """
    of_scorings = _kinds(scorings, options).of_scorings
    for name, patterns in options.only.items():
        if any(fits("", pattern) for pattern in patterns):
            continue
        filled: dict[str, bool] = {}
        for scoring, mark in ((s, mark) for s in scorings for mark in s.marks):
            place = str(scoring.origin)
            if field_name(name) in of_scorings:
                place = scoring.place
            elif field_name(name) == "subject" and mark.line and not scoring.was_predicted:
                # In a table, people often type a name only once.
                place += f", line {mark.line}"
            elif scoring.was_predicted:
                place += f", {mark.fields['label']!r}"
            has_value = bool(value_of(scoring.fields | _judged(mark), name))
            filled[place] = filled.get(place) or has_value or field_name(name) in mark.exempt
        if lacking := [place for place in filled if not filled[place]]:
            yield (
                f"{first_few(lacking, '; ', shown=3)}: has no {name}, so --only leaves out all its "
                "bouts. If they are wanted, fill that in."
            )


def passes(
    fields: Fields, options: ListOptions, names: Collection[str], whole_label: str | None = None
) -> bool:
    """Whether `fields` pass those `--only` and `--ignore` filters that are on one of `names`.

    A filter on the label may match a model's `whole_label` in place of the part in `fields`.
    """
    readings = [fields]
    if whole_label and whole_label != fields["label"]:
        readings.append(fields | {"label": whole_label})

    def outcomes(filters: Mapping[str, Sequence[str]]) -> Iterator[bool]:
        for name, patterns in filters.items():
            if field_name(name) in names:
                yield any(
                    fits(value_of(f, name), pattern) for f in readings for pattern in patterns
                )

    return all(outcomes(options.only)) and not any(outcomes(options.ignore))


def _every(scorings: Sequence[Scoring]) -> list[Fields]:
    return [fields for s in scorings for fields in (s.fields, *(m.fields for m in s.marks))]


def _names_in(every: Iterable[Fields]) -> set[str]:
    """The names of all these fields, with and without `own `, since options may use either."""
    names = {name for fields in every for name in fields}
    return names | {name.removeprefix("own ") for name in names}


def _check_options(scorings: Sequence[Scoring], options: ListOptions) -> None:
    """Refuse a misspelt field or value, which would otherwise change nothing, or leave no mark."""
    for ours in options.columns:
        if field_name(ours) not in OURS:
            raise InputError(f"--column {ours}: is not one of {', '.join(OURS)}")
    every = _every(scorings)
    known = _names_in(every)
    for name in sorted(named_by(options) - known):
        raise InputError(f"the files have no field {name!r}. They have {_listed(known)}")
    for flag, filters in (("--only", options.only), ("--ignore", options.ignore)):
        for name, patterns in filters.items():
            values = {value_of(fields, name) for fields in every}
            for pattern in patterns:
                if not any(fits(value, pattern) for value in values):
                    cause = f"matches nothing. There are {_listed(values - {''})}"
                    if (own := f"own {field_name(name)}") in known:
                        cause += f". For your own field of that name, write {own!r}"
                    raise InputError(f"{flag} {name}={pattern}: {cause}")


def _listed(names: Iterable[str]) -> str:
    return first_few(map(repr, sorted(names)), shown=30)
