import pytest

VIDEO = '<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/My%20Lab/day%201.mp4" MIME_TYPE="video/mp4"/>'


def eaf(lab, slots, *tiers, media=VIDEO):
    times = "".join(
        f'<TIME_SLOT TIME_SLOT_ID="ts{n}" ' + ("/>" if time is None else f'TIME_VALUE="{time}"/>')
        for n, time in enumerate(slots)
    )
    return lab.file(
        "a.eaf",
        f"""<ANNOTATION_DOCUMENT VERSION="3.0"><HEADER TIME_UNITS="milliseconds">{media}</HEADER>
        <TIME_ORDER>{times}</TIME_ORDER>{"".join(tiers)}</ANNOTATION_DOCUMENT>""",
    )


def tier(name, *annotations, about=""):
    inside = "".join(f"<ANNOTATION>{annotation}</ANNOTATION>" for annotation in annotations)
    return f'<TIER TIER_ID="{name}" LINGUISTIC_TYPE_REF="t" {about}>{inside}</TIER>'


def aligned(number, first, last, text=""):
    return f"""<ALIGNABLE_ANNOTATION ANNOTATION_ID="a{number}" TIME_SLOT_REF1="ts{first}"
        TIME_SLOT_REF2="ts{last}"><ANNOTATION_VALUE>{text}</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION>"""


def referring(number, parent, text, about=""):
    return f"""<REF_ANNOTATION ANNOTATION_ID="a{number}" ANNOTATION_REF="a{parent}" {about}>
        <ANNOTATION_VALUE>{text}</ANNOTATION_VALUE></REF_ANNOTATION>"""


def test_the_label_is_the_text_or_else_the_tier(lab):
    lab.video("day 1.mp4")
    hands = tier("hands", aligned(1, 0, 1, "wave &amp; point"), about='PARTICIPANT="child"')
    path = eaf(lab, [1000, 2500, 2000, 4000], hands, tier("smile", aligned(2, 2, 3)))
    assert lab.read("elan", path, columns=("video", "label", "start", "end", "subject")) == [
        ("day 1.mp4", "wave & point", 1, 2.5, "child"),
        ("day 1.mp4", "smile", 2, 4, None),
    ]
    by_tier = lab.read("elan", path, "--column", "label=tier", "--ignore", "tier=smile")
    assert by_tier == [("day 1.mp4", "hands", 1, 2.5)]


def test_a_filter_leaves_each_observers_scoring_their_own(lab):
    lab.video("day 1.mp4")
    tiers = [
        tier("1", aligned(1, 0, 1, "sniff"), about='ANNOTATOR="Ann"'),
        tier("2", aligned(2, 0, 1, "groom"), about='ANNOTATOR="Bo"'),
        tier("3", aligned(3, 0, 1, "rear")),
    ]
    path = eaf(lab, [0, 1000], *tiers)

    def labels(*flags):
        return [label for (label,) in lab.read("elan", path, *flags, columns=["label"])]

    assert labels("--observer=Ann", "--ignore=label=sniff") == ["rear"]
    assert labels("--only=observer=Ann") == labels("--observer=Ann") == ["sniff", "rear"]


def test_times_count_from_the_videos_origin_and_not_the_sounds(lab):
    lab.video("day 1.mp4")
    sound = '<MEDIA_DESCRIPTOR MEDIA_URL="file:///x.wav" MIME_TYPE="audio/x-wav" TIME_ORIGIN="9"/>'
    media = sound + VIDEO.replace("/>", ' TIME_ORIGIN="1500"/>')
    path = eaf(lab, [0, 1000], tier("nod", aligned(1, 0, 1)), media=media)
    watched, bout = lab.read("elan", path)
    assert (watched, bout) == (("day 1.mp4", None, 1.5, None), ("day 1.mp4", "nod", 1.5, 2.5))


def test_dependent_tiers_share_their_parents_time(lab):
    lab.video("day 1.mp4")
    child = 'PARENT_REF="turn"'
    phases = aligned(2, 0, 2, "p"), aligned(3, 2, 3, "q"), aligned(4, 3, 1, "r")
    words = referring(6, 1, "y", 'PREVIOUS_ANNOTATION="a5"'), referring(5, 1, "x")
    tiers = [tier("note", referring(7, 3, "n"), about='PARENT_REF="phase"')]
    tiers += [tier("phase", *phases, about=child), tier("word", *words, about=child)]
    path = eaf(lab, [0, 6000, None, None], *tiers, tier("turn", aligned(1, 0, 1)))
    spans = {label: (start, end) for _, label, start, end in lab.read("elan", path)}
    assert spans == {"p": (0, 2), "q": (2, 4), "r": (4, 6), "n": (2, 4), "x": (0, 3), "y": (3, 6)}


def test_each_annotators_tiers_are_one_scoring(lab):
    lab.video("day 1.mp4")
    tiers = [tier(w, aligned(n, n, 2, "nod"), about=f'ANNOTATOR="{w}"') for n, w in enumerate("AB")]
    path = eaf(lab, [0, 1000, 2000], *tiers)
    assert "'A' (1 marked), 'B' (1 marked)" in lab.refusal("elan", path)
    assert lab.read("elan", path, "--observer", "B") == [("day 1.mp4", "nod", 1, 2)]
    unnamed = eaf(lab, [0, 1000, 2000], *(text.replace("ANNOTATOR", "NOTE") for text in tiers))
    assert "--column observer=FIELD" in lab.command("elan", unnamed)
    assert "several observers" in lab.refusal("elan", unnamed, "--column", "observer=tier")


def test_an_annotation_with_no_end_is_named(lab):
    lab.video("a.mp4")
    path = eaf(lab, [1000, None], tier("nod", aligned(1, 0, 1)), media="")
    assert "a.eaf: 'nod' at 1 s in a.mp4 never ends" in lab.refusal("elan", path)


def test_a_subdivision_takes_its_parents_start_and_participant(lab):
    lab.video("day 1.mp4")
    turn = tier("turn", aligned(1, 0, 1, "t"), about='PARTICIPANT="child"')
    phases = tier("phase", aligned(2, 0, 2, "p"), aligned(3, 2, 1, "q"), about='PARENT_REF="turn"')
    path = eaf(lab, [2000, 5000, None], turn, phases)
    rows = lab.read("elan", path, "--only=tier=phase", columns=("start", "end", "subject"))
    assert rows == [(2, 3.5, "child"), (3.5, 5, "child")]


def test_an_empty_annotation_on_another_adds_no_bout_and_takes_none_away(lab):
    lab.video("day 1.mp4")
    note = tier("note", referring(2, 1, ""), about='PARENT_REF="nod"')
    path = eaf(lab, [1000, 2000], tier("nod", aligned(1, 0, 1)), note)
    assert lab.read("elan", path) == [("day 1.mp4", "nod", 1, 2)]


def test_the_offset_of_a_sound_that_is_linked_alone_is_named(lab):
    lab.video("a.mp4")
    sound = '<MEDIA_DESCRIPTOR MEDIA_URL="file:///a.wav" MIME_TYPE="audio/x-wav" TIME_ORIGIN="9"/>'
    lab.read("elan", eaf(lab, [0, 1000], tier("nod", aligned(1, 0, 1)), media=sound))
    assert "the offset of its sound is not applied" in lab.said


@pytest.mark.parametrize("flag", ["--ignore=tier=notes", "--only=tier=groom"])
def test_an_empty_annotation_is_still_a_bout_when_its_note_is_left_out(lab, flag):
    lab.video("day 1.mp4")
    notes = tier("notes", referring(3, 2, "partly hidden"), about='PARENT_REF="groom"')
    path = eaf(lab, [0, 1000, 2000, 3000], tier("groom", aligned(1, 0, 1), aligned(2, 2, 3)), notes)
    assert [row[1:] for row in lab.read("elan", path, flag)] == [("groom", 0, 1), ("groom", 2, 3)]
