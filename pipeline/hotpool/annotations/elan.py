"""ELAN's `.eaf` files, through pympi. A file holds the tiers of one recording."""

import math
import mimetypes
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

from pympi import Elan

from hotpool import disk
from hotpool.annotations.filters import passes
from hotpool.annotations.marks import Mark, Reading, Scoring
from hotpool.annotations.predicted import Predicted
from hotpool.annotations.seals import MODEL_LABELLED, UNSEALED, is_as_written
from hotpool.datasets.lists import ListOptions
from hotpool.errors import InputError

# ELAN has no instants, so its shortest annotation stands for one.
INSTANT_MILLISECONDS = 1
_SOUNDS = (".wav", ".mp3", ".m4a", ".aac", ".flac", ".aif", ".aiff", ".wma")
# A property of the header, which ELAN keeps: the first and last second that were predicted.
_STRETCH = "hotpool stretch"
_SCHEMA = "{http://www.w3.org/2001/XMLSchema-instance}noNamespaceSchemaLocation"

# An annotation's start and end in milliseconds. None is a time that the file does not give.
Span = tuple[float | None, float | None]


def read_elan(reading: Reading) -> list[Scoring]:
    """An annotation's label is its text, or its tier's name if it has none."""
    path = reading.path
    eaf = Elan.Eaf()
    eaf.remove_tier("default")
    # pympi expects this attribute, which ELAN does not need.
    eaf.adocument[_SCHEMA] = ""
    try:
        Elan.parse_eaf(path.absolute(), eaf, suppress_version_warning=True)
        media, origin = _media(eaf, reading)
        marks = list(_marks(eaf, origin, reading.options))
        start, end = map(float, dict(eaf.properties).get(_STRETCH, "0 inf").split())
    except Exception as error:  # pympi raises a plain Exception for XML that is not well formed.
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error.__context__ or error
        raise InputError(f"{path}: is not an ELAN file ({cause})") from error
    if not eaf.header and not eaf.tiers:
        raise InputError(f"{path}: is not an ELAN file (it has no header and no tier)")
    if (units := eaf.header.get("TIME_UNITS", "milliseconds")) != "milliseconds":
        raise InputError(f"{path}: its times are {units}. Save it from ELAN, in milliseconds")
    scoring = Scoring(path, "", "", media, marks)
    # ELAN never shows what comes before the offset, so nobody has scored that.
    if (start := max(start, origin / 1000)) > 0 or end < math.inf:
        reading.keep_within(scoring, start, end, f"the predicted {start:g} to {end:g} s")
    scoring.was_predicted = MODEL_LABELLED in str(eaf.properties)
    scoring.is_as_predicted = is_as_written(path)
    return [scoring]


def links_another_video(path: Path, video: str) -> bool:
    """Whether this file, which `elan_text` wrote, holds the bouts of a video other than `video`."""
    linked = ElementTree.parse(path).iterfind("HEADER/MEDIA_DESCRIPTOR")
    # Both links are tried, since the file and its video may have moved together, or each alone.
    urls = (url for one in linked for url in map(one.get, ("RELATIVE_MEDIA_URL", "MEDIA_URL")))
    places = (path.parent / url.removeprefix("file://") for url in urls if url)
    has_another = False
    for place in places:
        # A link that leads nowhere is most likely to this video, before it was moved.
        try:
            is_there = disk.exists(place)
        except PermissionError:
            # A link into a folder that we may not read is taken to be to somebody else's video.
            has_another = True
            continue
        if is_there and place.samefile(video):
            return False
        has_another |= is_there
    return has_another


def _media(eaf: Elan.Eaf, reading: Reading) -> tuple[list[str], int]:
    """The names of the first linked video, and its millisecond at which the tiers begin."""
    videos = [
        linked
        for linked in eaf.media_descriptors
        if not linked.get("MIME_TYPE", "").startswith("audio")
        and not linked.get("MEDIA_URL", "").lower().endswith(_SOUNDS)
    ]
    if not videos:
        reading.warn("links no video, so one is looked for under the file's own name")
        if any(int(linked.get("TIME_ORIGIN", 0)) for linked in eaf.media_descriptors):
            reading.warn("the offset of its sound is not applied. Link the video, with its offset")
        return [reading.path.stem], 0
    urls = filter(None, map(videos[0].get, ("RELATIVE_MEDIA_URL", "MEDIA_URL")))
    paths = [re.sub(r"^file:(//)?", "", url) for url in urls] or [reading.path.stem]
    if len(videos) > 1:
        reading.warn(f"links {len(videos)} videos, and only the first is used: {paths[0]}")
    # The longer path tells more videos apart, unless the relative one still leads to a file.
    if not disk.is_in_reach(reading.path.parent / paths[0]):
        paths.reverse()
    # ELAN writes a space as it is, and other tools as %20.
    names = [name for path in paths for name in (path, unquote(path))]
    return names, int(videos[0].get("TIME_ORIGIN", 0))


def _marks(eaf: Elan.Eaf, origin: int, options: ListOptions) -> Iterator[Mark]:
    spans = _spans(eaf)
    described = set()
    for tier, (_, referring, about, _) in eaf.tiers.items():
        # A tier that the options leave out, such as one of notes, gives no annotation its text.
        kind = {"tier": tier, "type": about.get("LINGUISTIC_TYPE_REF", "")}
        if passes(kind, options, kind):
            described |= {parent for parent, text, *_ in referring.values() if text}
    for tier, (aligned, referring, about, _) in eaf.tiers.items():
        parent = eaf.tiers[about["PARENT_REF"]][2] if about.get("PARENT_REF") else {}
        texts = {id_: annotation[2] for id_, annotation in aligned.items()}
        texts |= {id_: annotation[1] for id_, annotation in referring.items()}
        for id_, text in texts.items():
            # An empty annotation is no bout where it hangs on another, or another gives its text.
            if not text.strip() and (id_ in referring or id_ in described):
                continue
            fields = {
                "label": text.strip() or tier,
                "tier": tier,
                "type": about.get("LINGUISTIC_TYPE_REF", ""),
                "subject": about.get("PARTICIPANT") or parent.get("PARTICIPANT", ""),
                "observer": about.get("ANNOTATOR") or parent.get("ANNOTATOR", ""),
            }
            start, end = spans[id_]
            if start is None or end is None:
                time = ((start or end or 0) + origin) / 1000
                fault = "never ends" if start is not None else "has no start"
                yield Mark(time, time, fields, fault=f"{fault}. Align it in the tier {tier!r}")
            else:
                end = start if 0 < end - start <= INSTANT_MILLISECONDS else end
                yield Mark((start + origin) / 1000, (end + origin) / 1000, fields)


def _spans(eaf: Elan.Eaf) -> dict[str, Span]:
    """Each annotation's span. As in ELAN, untimed subdivisions share their parent's evenly."""

    def depth(tier: str) -> int:
        parent = eaf.tiers[tier][2].get("PARENT_REF")
        return 1 + depth(parent) if parent else 0

    times, spans = dict(eaf.timeslots), dict[str, Span]()
    for tier in sorted(eaf.tiers, key=depth):
        aligned, referring, *_ = eaf.tiers[tier]
        _align({first: last for first, last, *_ in aligned.values()}, times)
        spans |= {id_: (times[first], times[last]) for id_, (first, last, *_) in aligned.items()}
        # For each parent, the child that follows each of its children. The first follows None.
        following: dict[str, dict[str | None, str]] = defaultdict(dict)
        for id_, (parent, _, previous, _) in referring.items():
            following[parent][previous] = id_
            spans[id_] = spans[parent]
        for parent, after in following.items():
            (start, end), child = spans[parent], None
            for number in range(len(after)) if start is not None and end is not None else ():
                assert start is not None and end is not None
                child, share = after[child], (end - start) / len(after)
                spans[child] = start + number * share, start + (number + 1) * share
    return spans


def _align(following: dict[str, str], times: dict[str, float | None]) -> None:
    """Give evenly spaced `times` to the untimed slots that lie between two timed ones.

    `following` maps the slot at which each annotation starts to the slot at which it ends.
    """
    for first, slot in following.items():
        between: list[str] = []
        while times[slot] is None and slot in following and slot not in between:
            between.append(slot)
            slot = following[slot]
        if (start := times[first]) is not None and (end := times[slot]) is not None:
            for number, unaligned in enumerate(between, 1):
                times[unaligned] = start + (end - start) * number / (len(between) + 1)


def elan_text(recording: Predicted, folder: Path) -> str:
    """An ELAN file to be saved in `folder`.

    Bouts in one tier cannot overlap, so each behaviour has a tier of its own.
    """
    eaf = Elan.Eaf(author="hotpool")
    eaf.remove_tier("default")
    eaf.adocument["DATE"] = datetime.now().astimezone().isoformat(timespec="seconds")
    eaf.header.update(MEDIA_FILE="", TIME_UNITS="milliseconds")
    relative = os.path.relpath(recording.path, folder)
    eaf.add_linked_file(
        f"file://{recording.path}",
        relative if relative.startswith("../") else f"./{relative}",
        mimetypes.guess_type(recording.path)[0] or "video/*",
    )
    for behaviour in recording.behaviours:
        eaf.add_tier(behaviour)
    for bout in recording.bouts:
        start, end = round(bout.start_seconds * 1000), round(bout.end_seconds * 1000)
        eaf.add_annotation(bout.label, start, max(end, start + INSTANT_MILLISECONDS), bout.label)
    eaf.properties = [("lastUsedAnnotationId", eaf.maxaid), ("hotpool", UNSEALED)]
    if recording.stretch:
        eaf.add_property(_STRETCH, " ".join(map(str, recording.stretch)))
    document = ElementTree.tostring(Elan.to_adocument(eaf), encoding="unicode")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{document}'
