"""Which settings enter a result's key. One does unless it is declared here."""

from typing import Any

from hotpool.settings import Settings, loading

# The settings that change no stored result, each with the reason.
HARMLESS = {
    "device": "devices differ by rounding alone",
    "classify": "it only says where a run stops",
    "video.decoder": "decoders differ by rounding alone",
    "video.timeout_seconds": "a video that timed out is tried again",
    "flow.keep": "the flow is the same whether or not it is stored",
    "head.memory_mb": "it only says what is read twice",
    "reading.encoding": "it only says how the list of videos is read",
    "reading.columns": "it only says how the list of videos is read",
    "reading.sheet": "it only says how the list of videos is read",
    "split": "it decides the folds, whose videos are in each fit's key",
    "failures": "it only says when a run stops",
    "jobs": "a job is a batch of results, and no part of any",
    "cluster": "it only says where jobs run",
}
# These say which steps there are, or name files whose bytes are in the key instead.
CHOOSE_STEPS = {
    "source",
    "boxes.enabled",
    "boxes.detector",
    "i3d.streams",
    "hub.models",
    "idt.enabled",
    "adapt.enabled",
    "plugins.backbones",
    "plugins.steps",
}
# These came after results had been stored. At its default, each gives those results and their key.
ADDED_LATER = {
    "i3d.peaks",
    "encode.mirror",
    "timeline.second_order_weight",
    "timeline.likeness",
    "timeline.borrow",
    "timeline.hysteresis",
    "timeline.edge_share",
}


def section_identity(settings: Settings, section: str) -> dict[str, Any]:
    """The settings of one section that are part of a key, as JSON."""
    values = getattr(settings, section).model_dump(mode="json")
    changed = getattr(settings, section).model_dump(exclude_defaults=True)
    left_out = HARMLESS.keys() | CHOOSE_STEPS | (ADDED_LATER - {f"{section}.{n}" for n in changed})
    return {name: value for name, value in values.items() if f"{section}.{name}" not in left_out}


def chosen_values(settings: Settings) -> dict[str, Any]:
    """By dotted key, the settings that may change a result and are not at their default.

    They count whether or not this run uses them.
    """
    # The two `hub` settings are left out too: a run settles their `auto` itself, so they may differ
    # from the default although nobody chose them.
    left_out = {*HARMLESS, "hub.precision", "hub.resample"}
    chosen = loading.from_mapping(settings.model_dump(mode="json", exclude_defaults=True), "")
    return {
        key: typed.value
        for key, typed in chosen.items()
        if left_out.isdisjoint((key, key.partition(".")[0]))
    }
