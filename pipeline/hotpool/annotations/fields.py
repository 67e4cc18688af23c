"""The fields of marks, by the names that `--column`, `--only` and `--ignore` give them."""

import re
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase

from hotpool.annotations.marks import Fields
from hotpool.datasets.columns import OBSERVER, observer_rank
from hotpool.datasets.lists import ListOptions

OURS = ("label", "subject", "observer", "group")
JOINER = ": "


def field_name(typed: str) -> str:
    name = " ".join(typed.casefold().split())
    return "label" if re.fullmatch("behaviou?r", name) else name


def own_fields(theirs: Mapping[str, object], taken: Collection[str] = ()) -> Fields:
    """Fields that users name themselves, such as BORIS's independent variables.

    One called `coder` or the like is the observer. One called `group` is most often a treatment,
    which must not become our group unasked, so our own names get `own ` before them. So do those
    that the tool has `taken` for its fields.
    """
    fields: Fields = {}
    for typed, value in sorted(theirs.items(), key=lambda pair: observer_rank(pair[0])):
        name, text = field_name(typed), "" if value is None else str(value).strip()
        if OBSERVER.fullmatch(re.sub(r"[\W_]", "", name)):
            fields["observer"] = fields.get("observer") or text
        if name != "observer":
            fields[f"own {name}" if name in (*OURS, *taken) else name] = text
    return fields


def named_by(options: ListOptions) -> set[str]:
    """The fields that the options speak of."""
    chosen = [part for theirs in options.columns.values() for part in theirs.split("+")]
    return {field_name(name) for name in (*chosen, *options.only, *options.ignore) if name}


def label_fields(options: ListOptions) -> list[str]:
    """The names of the fields that a label is made of."""
    chosen = (theirs for ours, theirs in options.columns.items() if field_name(ours) == "label")
    return [field_name(name) for name in next(chosen, "label").split("+")]


def fits(text: str, pattern: str) -> bool:
    """Whether `text` matches in any letter case. Only `*` is special, and stands for any text."""
    literal = re.sub(r"[\[?]", r"[\g<0>]", pattern.casefold())
    return fnmatchcase(text.casefold(), literal)


def our_fields(fields: Fields, options: ListOptions) -> Fields:
    """The text of each field in `OURS`, once `--column` has been applied."""
    chosen = {ours: fields.get(ours, "") for ours in OURS}
    for ours, theirs in options.columns.items():
        parts = (value_of(fields, name) for name in theirs.split("+"))
        chosen[field_name(ours)] = JOINER.join(filter(None, parts))
    return chosen


def value_of(fields: Fields, typed: str) -> str:
    """The text of the field that an option names: the tool's, or the user's of the same name."""
    name = field_name(typed)
    tools, own = fields.get(name, ""), fields.get(f"own {name}", "")
    if name == "label" or name not in OURS:
        return tools
    # A tool's `group` is only our default, so that name means the user's field.
    return (own or tools) if name == "group" else (tools or own)
