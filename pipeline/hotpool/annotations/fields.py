"""`--column`, `--only` and `--ignore`: which fields of the marks count, and which marks."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from hotpool.annotations.marks import Fields, Mark, Scoring
from hotpool.datasets.catalog import first_few
from hotpool.datasets.columns import OBSERVER
from hotpool.datasets.lists import ListOptions
from hotpool.errors import InputError

OURS = ("label", "subject", "observer", "group")
JOINER = ": "


def field_name(typed: str) -> str:
    name = " ".join(typed.casefold().split())
    return "label" if re.fullmatch("behaviou?r", name) else name


def own_fields(theirs: Mapping[str, object]) -> Fields:
    """Fields that users name themselves, such as BORIS's independent variables.

    One called `coder` or the like is the observer. One called `group` is most often a treatment,
    which must not become our group unasked, so our own names get `own ` before them.
    """
    fields: Fields = {}
    for typed, value in theirs.items():
        name, text = field_name(typed), "" if value is None else str(value).strip()
        if OBSERVER.fullmatch(re.sub(r"[\W_]", "", name)):
            fields["observer"] = fields.get("observer") or text
        if name != "observer":
            fields[f"own {name}" if name in OURS else name] = text
    return fields


def named_by(options: ListOptions) -> set[str]:
    """The fields that the options speak of."""
    chosen = [part for theirs in options.columns.values() for part in theirs.split("+")]
    return {field_name(name) for name in (*chosen, *options.only, *options.ignore) if name}


def fits(text: str, pattern: str) -> bool:
    """In any letter case. `*` stands for any text, and no other sign is special."""
    literal = re.sub(r"[\[?]", r"[\g<0>]", pattern.casefold())
    return fnmatchcase(text.casefold(), literal)


def apply_options(scorings: Sequence[Scoring], options: ListOptions) -> Iterator[Scoring]:
    """What the filters leave, for each observer. Marks and scorings then have the fields `OURS`.

    Where the filters leave no mark in a video, what that means depends on the field:
    - one of the whole scoring, such as its observer: the scoring is not wanted;
    - a subject or a tier: nobody may have watched that one, so the video is not scored yet;
    - any other, such as a label or a category: the video is scored, and nothing happens in it.
    """
    _check_options(scorings, options)
    named = named_by(options)
    of_marks = _names_in(mark.fields for scoring in scorings for mark in scoring.marks)
    of_scorings = (named - of_marks) | {"observer"}
    stand_ins = (theirs for ours, theirs in options.columns.items() if field_name(ours) != "label")
    of_subjects = {"subject", "tier", *(field_name(n) for s in stand_ins for n in s.split("+"))}

    def passing(marks: Iterable[Mark], names: Collection[str]) -> list[Mark]:
        return [mark for mark in marks if _passes(mark.fields, options, names)]

    for observer, scoring in (own for whole in scorings for own in _by_observer(whole, options)):
        marks, wanted = scoring.marks, passing(scoring.marks, of_scorings)
        if not wanted and (marks or not _passes(scoring.fields, options, of_scorings)):
            continue
        kept = passing(wanted, named)
        # Whatever names a subject shows that somebody watched it.
        signs = [*wanted, *(mark for mark in (*scoring.watched, *scoring.idle) if mark.fields)]
        stretches = (m for m in scoring.watched if not m.fields or passing([m], {"subject"}))
        fields = _chosen((kept or wanted)[0].fields if marks else scoring.fields, options)
        yield replace(
            scoring,
            marks=[_with_columns(mark, options) for mark in kept],
            fields=fields | {"observer": observer or fields["observer"]},
            watched=[replace(stretch, fields={}) for stretch in stretches],
            is_finished=bool(passing(signs, of_subjects)) if signs else scoring.is_finished,
        )


def _by_observer(scoring: Scoring, options: ListOptions) -> Iterator[tuple[str, Scoring]]:
    """A scoring for each observer of its marks. Each also gets the marks that are nobody's.

    The marks then have the scoring's fields too.
    """
    marks = [replace(mark, fields=scoring.fields | mark.fields) for mark in scoring.marks]
    names = [_chosen(mark.fields, options)["observer"] for mark in marks]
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
    for name in sorted(named_by(options) & {"label", "subject"}):
        if {name, f"own {name}"} <= filled:
            yield (
                f"two fields are called {name}, and the options take the tool's. "
                f"For the other, write 'own {name}'"
            )


def _with_columns(mark: Mark, options: ListOptions) -> Mark:
    return replace(mark, fields=_chosen(mark.fields, options))


def _chosen(fields: Fields, options: ListOptions) -> Fields:
    chosen = {ours: fields.get(ours, "") for ours in OURS}
    for ours, theirs in options.columns.items():
        parts = (_value(fields, name) for name in theirs.split("+"))
        chosen[field_name(ours)] = JOINER.join(filter(None, parts))
    return chosen


def _value(fields: Fields, typed: str) -> str:
    name = field_name(typed)
    tools, own = fields.get(name, ""), fields.get(f"own {name}", "")
    # A tool's `group` is only a default, and is not shown to its users under that name.
    return {"label": tools, "subject": tools or own}.get(name, own or tools)


def _passes(fields: Fields, options: ListOptions, names: Collection[str]) -> bool:
    """By the filters on these fields."""

    def outcomes(filters: Mapping[str, Sequence[str]]) -> Iterator[bool]:
        for name, patterns in filters.items():
            if field_name(name) in names:
                yield any(fits(_value(fields, name), pattern) for pattern in patterns)

    return all(outcomes(options.only)) and not any(outcomes(options.ignore))


def _every(scorings: Sequence[Scoring]) -> list[Fields]:
    return [fields for s in scorings for fields in (s.fields, *(m.fields for m in s.marks))]


def _names_in(every: Iterable[Fields]) -> set[str]:
    """As the options may spell them."""
    names = {name for fields in every for name in fields}
    return names | {name.removeprefix("own ") for name in names}


def _check_options(scorings: Sequence[Scoring], options: ListOptions) -> None:
    """A misspelt field or value would otherwise change nothing, or leave nothing."""
    for ours in options.columns:
        if field_name(ours) not in OURS:
            raise InputError(f"--column {ours}: is not one of {', '.join(OURS)}")
    every = _every(scorings)
    known = _names_in(every)
    for name in sorted(named_by(options) - known):
        raise InputError(f"the files have no field {name!r}. They have {_listed(known)}")
    for flag, filters in (("--only", options.only), ("--ignore", options.ignore)):
        for name, patterns in filters.items():
            values = {_value(fields, name) for fields in every}
            for pattern in patterns:
                if not any(fits(value, pattern) for value in values):
                    cause = f"matches nothing. There are {_listed(values - {''})}"
                    raise InputError(f"{flag} {name}={pattern}: {cause}")


def _listed(names: Iterable[str]) -> str:
    return first_few(map(repr, sorted(names)), shown=30)
