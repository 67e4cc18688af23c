"""Every setting is in a key, or declared not to be. So none can change a result unnoticed."""

from pathlib import Path
from typing import Literal, get_args, get_origin

import pytest

from hotpool.errors import InputError
from hotpool.runs.run import Run
from hotpool.settings import loading
from hotpool.settings.in_keys import ADDED_LATER, CHOOSE_STEPS, HARMLESS

# Between them, these let every setting matter.
BASES = [
    {"boxes.enabled": True, "hub.models": ["lab/model"], "i3d.whole_clip": True},
    {"hub.models": ["lab/model"], "hub.light": ["lab/model"]},
    {"head.solver": "ridge"},
    {"head.solver": "parts"},
    {"source": "features"},
    {"task": "timeline"},
]
# For settings whose type does not say what else they could be.
OTHER_VALUES = {
    "video.region": ["full"],
    "pooling.method": ["mean"],
    "head.solver": ["logistic"],
    "head.poolings": [["max"]],
    "hub.light": [["lab/model"]],
    "hub.light_frames": [4],
    "hub.light_side": [32],
    "reading.encoding": ["latin-1"],
    "i3d.streams": [["rgb"]],
    "timeline.thresholds": [[0.5]],
}


def hashes(values):
    """The settings hash of each step, or None if the settings are refused."""
    try:
        typed = loading.from_mapping({"source": "videos"} | values, "test")
        run = Run(Path("/run"), "", "", loading.validate(typed), [], {"split": {}}, {})
        return {name: run.lineage[name].settings_hash for name in run.steps if name != "report"}
    except InputError:
        return None


def choices(annotation):
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for part in get_args(annotation) for choice in choices(part)]


def other_values(key, field):
    default = field.default
    if isinstance(default, bool):
        return [not default]
    guesses = [8, "other", [16], ["other"]]
    if isinstance(default, int | float):
        guesses = [default + 1, default - 1, default / 2, 0.5]
    return [v for v in OTHER_VALUES.get(key, choices(field.annotation) + guesses) if v != default]


def is_declared(key, declared):
    return key in declared or key.partition(".")[0] in declared


@pytest.mark.parametrize("key", [k for k in loading.fields() if not is_declared(k, CHOOSE_STEPS)])
def test_a_setting_changes_a_key_unless_it_is_declared_harmless(key):
    changes = []
    for base in BASES:
        before = hashes(base)
        for value in other_values(key, loading.fields()[key]):
            if (after := hashes(base | {key: value})) is not None:
                changes.append(any(after[name] != before[name] for name in after.keys() & before))
    assert changes, f"add another valid value of {key} to OTHER_VALUES"
    assert any(changes) != is_declared(key, HARMLESS)


def test_only_real_settings_are_declared():
    known = {name for key in loading.fields() for name in (key, key.partition(".")[0])}
    assert HARMLESS.keys() | CHOOSE_STEPS | ADDED_LATER <= known
