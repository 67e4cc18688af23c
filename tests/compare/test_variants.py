"""The runs that a grid's rows stand for, and the notes on them. Nothing is fitted."""

from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest

from hotpool.compare import notes, running
from hotpool.compare.grids import Row, read_grid, varied_rows
from hotpool.compare.variants import _refuse_namesakes, _validation_folds, variants_of
from hotpool.datasets.bouts import Bout
from hotpool.datasets.catalog import Video
from hotpool.errors import InputError
from hotpool.runs.run import Run
from hotpool.settings import Settings
from hotpool.tasks.timeline.labels import label_of


def variants(rows, roles=("train",) * 20, seeds=1, source="features"):
    """Of a run in which video n has `roles[n]`, and the two after those are tested."""
    folds = {"split": {str(n): role for n, role in enumerate([*roles, "test", "test"])}}
    videos = [Video(name, f"/{name}.npy", "ab"[int(name) % 2]) for name in folds["split"]]
    checksums = {video.path: video.id for video in videos}
    settings = Settings(source=source, i3d={"precision": "bfloat16"})
    run = Run(Path("run"), "m.csv", "laptop", settings, videos, folds, checksums)
    run.models = {name: [] for name in run.steps}
    return variants_of(run, rows, seeds, "cpu")


def validated(run):
    return {n for n, role in run.folds["split" + running.VALIDATION].items() if role == "test"}


def test_rows_share_validation_videos_that_are_drawn_anew_for_each_seed():
    [first], [second] = variants(varied_rows(["pooling.order=2,3"]), seeds=2)
    assert list(map(validated, first)) == list(map(validated, second))
    assert validated(first[0]) != validated(first[1])


def test_a_fold_with_val_rows_validates_on_those_alone():
    [[seeds]] = variants([Row(name="x")], ["val", "val", *["train"] * 20], seeds=2)
    assert list(map(validated, seeds)) == [{"0", "1"}] * 2


def test_a_fold_that_can_spare_no_video_is_refused():
    with pytest.raises(InputError, match="too few training videos to validate on"):
        variants([Row(name="x")], ["train", "train"])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"seed": 7}, "seed must be the same"),
        ({"split.validation_fraction": 0.5}, "split must be the same"),
        ({"timeline": {"head": "logistic"}}, "timeline.head has no effect"),
        ({"pooling.order": 3, "pooling.operator": "grassmann"}, "row 'x': .*needs order 2"),
        (
            {"head.solver": "parts", "pooling": {"method": "mean", "strength": 0.5}},
            "row 'x': .*strength of sigme",
        ),
    ],
)
def test_a_row_that_would_not_be_scored_as_it_is_written_is_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        variants([Row(name="x", settings=settings)])


def test_only_rows_that_are_one_model_get_a_note_and_it_names_the_idle_setting():
    rows = varied_rows(["head.solver=parts,ridge", "head.c=1,10"])
    [note] = notes.notes_on(rows, variants(rows))
    assert "since head.c has no effect" in note and "ridge" not in note


def test_only_a_row_that_lacks_a_video_which_another_has_gets_a_note():
    rows = varied_rows(["pooling.order=2,3"])
    [[first]], [[second]] = runs = variants(rows)
    first.unopened, second.unopened = {"3": "broken"}, {"3": "broken", "5": "gone"}
    [note] = notes.uneven_failures(rows, runs)
    assert "'pooling.order=3'" in note and "lacks 5 (gone)" in note


@pytest.mark.parametrize(("key", "value"), [("Preset", "accurate"), ("device", "cpu")])
def test_a_key_that_never_reaches_a_rows_jobs_is_said_to_be_ignored(key, value):
    rows = [Row(name="a"), Row(name="b", settings={key: value})]
    [note] = notes.notes_on(rows, variants(rows))
    assert note == f"A row cannot set {key.lower()}, so it is ignored in 'b'."


def test_a_behaviour_that_only_validation_recordings_have_is_named():
    cast = {"a": ("run", "train"), "b": ("jump", "val"), "c": ("jump", "test")}
    videos = [Video(n, f"/{n}.mp4", label_of([Bout(name, 1, 2)])) for n, (name, _) in cast.items()]
    folds = {"split": {n: role for n, (_, role) in cast.items()}}
    settings = Settings(task="timeline", source="videos")
    run = Run(Path("run"), "m.csv", "timeline", settings, videos, folds, {})
    validating = run.variant(run.settings, folds | _validation_folds(run, 0)[0])
    [note] = notes.notes_on([Row(name="x")], [[[validating]]])
    assert "split (validation) has no training bout of 'jump'" in note


@pytest.mark.parametrize(
    ("flags", "idle"),
    [
        (["pooling.features=logits,pooled,steps"], "pooling.features"),
        (["pooling.operator=none", "pooling.strength=2,50"], "pooling.strength"),
        (["pooling.strength=2,50"], None),
    ],
)
def test_a_setting_that_is_in_a_key_but_does_nothing_is_named_too(flags, idle):
    rows = varied_rows(flags)
    said = notes.notes_on(rows, variants(rows))
    assert [f"since {idle} has no effect" in note for note in said] == [True] * bool(idle)


def test_a_row_that_crops_to_people_without_boxes_is_named():
    rows = varied_rows(["video.region=center,person"])
    [note] = notes.notes_on(rows, variants(rows, source="videos"))
    assert note.startswith("In 'video.region=person', video.region is person, but 0, 1")


def test_auto_in_a_row_is_what_the_run_took():
    [[[run]]] = variants(varied_rows(["i3d.precision=auto"]), source="videos")
    assert run.settings.i3d.precision == "bfloat16"


def test_a_row_whose_head_hardly_learned_is_named(monkeypatch):
    rows = varied_rows(["head.epochs=2,9"])
    monkeypatch.setattr(Run, "fit", lambda run, *_: {"loss": [1, 2 / run.settings.head.epochs]})
    [note] = notes.doubted_fits(rows, variants(rows))
    assert note.startswith("In 'head.epochs=2', the head's training loss fell by less than")


def test_a_key_that_a_grid_repeats_is_named_unless_it_overrides_a_merged_one(tmp_path):
    lines = ["- name: a", "  settings: &a", "    pooling: {order: 3}", "    pooling: {size: 9}"]
    lines += ["- name: b", "  settings: {<<: *a, pooling: {order: 2}}"]
    (path := tmp_path / "g.yaml").write_text("\n".join(lines))
    read_grid(str(path), (said := []).append)
    assert said == [f"{path}, line 4: pooling replaces all of that in line 3."]


def test_a_grid_may_be_json_that_is_indented_with_tabs(tmp_path):
    (path := tmp_path / "g.json").write_text('[\n\t{"name": "a"}\n]')
    assert read_grid(str(path))[1] == [Row(name="a")]


@pytest.mark.parametrize(
    ("ran", "named", "is_refused"),
    [
        ("a/final", "b/final", True),
        ("one/model", "other/model", True),
        ("a/final", "./a/final", False),
        ("a/final", "maker/final", False),
    ],
)
def test_another_model_with_the_same_last_name_is_refused(
    tmp_path, monkeypatch, ran, named, is_refused
):
    monkeypatch.chdir(tmp_path)
    for folder in ("a/final", "b/final"):
        Path(folder).mkdir(parents=True)
    run = SimpleNamespace(folder="run", settings=Settings(hub={"models": [ran]}))
    with pytest.raises(InputError, match=f"run ran .*{ran}") if is_refused else nullcontext():
        _refuse_namesakes(Row(name="x"), Settings(hub={"models": [named]}), run)
