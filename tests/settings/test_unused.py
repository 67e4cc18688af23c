from pathlib import Path

import pytest

from hotpool.demo.running import SETTINGS as DEMO
from hotpool.settings import loading, unused
from hotpool.settings.unused import Circumstances, unused_settings


def warnings(typed, source="videos", path="m.csv", **circumstances):
    typed = loading.from_flags(typed.split()) if isinstance(typed, str) else typed
    settings = loading.validate(loading.from_preset("laptop") | typed)
    settings = loading.changed(settings, {"source": source, "i3d.precision": "float32"}, "test")
    return unused_settings(typed, settings, "laptop", Circumstances(Path(path), **circumstances))


@pytest.mark.parametrize(
    ("flag", "idle", "working"),
    [
        ("adapt.finetune=true", "i3d.streams=[]", ""),
        ("adapt.epochs=2", "adapt.enabled=false", ""),
        ("flow.method=tvl1", "", "i3d.streams=[flow]"),
        ("hub.frame_step=2", "", "hub.models=[a/b]"),
        ("hub.light_side=96", "hub.models=[a/b]", "hub.models=[a/b] hub.light=[a/b]"),
        ("boxes.threshold=0.2", "", "boxes.enabled=true"),
        ("boxes.enabled=true", "task=timeline", "task=timeline video.region=person"),
        ("boxes.enabled=true", "idt.enabled=false", "idt.enabled=false plugins.steps=[mine]"),
        ("head.fisher_weight=0", "head.solver=parts", "idt.enabled=false"),
        ("head.descriptor_weight=0", "head.solver=parts", "task=timeline"),
        ("head.batch_size=8", "head.solver=parts", "head.solver=logistic"),
        ("pooling.center=true", "head.solver=parts head.poolings=max", "head.solver=parts"),
        ("timeline.second_order_weight=2", "task=timeline timeline.pooling=mean", "task=timeline"),
        ("head.sample=99", "", "head.solver=parts"),
        ("head.balanced=true", "task=regress", ""),
        ("head.batch_size=8", "head.solver=logistic adapt.enabled=false", ""),
        ("pooling.strength=2", "pooling.operator=none", ""),
        ("pooling.order=3", "pooling.method=mean pooling.size=8", "pooling.method=mean"),
        ("video.short_side=300", "i3d.streams=[]", "i3d.streams=[] plugins.steps=[mine]"),
        ("hub.light=[c/d]", "hub.models=[a/b]", "hub.models=[a/b,c/d]"),
        ("dictionary.words=9", "idt.enabled=false", ""),
        ("encode.size=64", "head.fisher_weight=0 head.words_weight=1", ""),
        ("idt.flow=farneback", "head.fisher_weight=0", "head.fisher_weight=0 head.words_weight=1"),
        ("pooling.normalize=sum", "pooling.operator=gamma", "pooling.operator=maxexp"),
        ("adapt.epochs=2", "head.descriptor_weight=0", ""),
        ("i3d.mode=exact", "adapt.enabled=false", "adapt.enabled=false head.mean_weight=1"),
        ("timeline.pooling=mean", "task=timeline timeline.spans=[]", "task=timeline"),
        ("pooling.order=3", "head.descriptor_weight=0", ""),
        ("head.layers=2", "head.solver=parts", ""),
        ("windows.stride=4", "i3d.streams=[]", "i3d.streams=[] hub.models=[a/b]"),
        ("head.whole_clip_weight=2", "", "i3d.whole_clip=true"),
        ("head.learning_rate=0.1", "", "head.solver=adam"),
        ("head.layers=2", "adapt.enabled=false", ""),
        ("head.c=3", "head.solver=adam", ""),
        ("head.hidden=3", "", "head.layers=2"),
        ("pooling.operator=gamma", "pooling.method=mean", ""),
        ("pooling.order=3", "classify=false", ""),
        ("split.test_fraction=0.5", "split.folds=3", ""),
        ("timeline.folds=3", "", "task=timeline"),
        ("timeline.folds=3", "task=timeline timeline.head=logistic", "task=timeline"),
        ("pooling.order=3", "task=timeline", ""),
        ("head.c=3", "task=timeline", "task=timeline timeline.head=logistic"),
    ],
)
def test_a_setting_is_named_only_when_others_leave_it_nothing_to_do(flag, idle, working):
    [warning] = warnings(f"{flag} {idle}")
    assert warning.startswith(f"{flag.partition('=')[0]} (--set {flag}) has no effect: ")
    assert warnings(f"{flag} {working}") == []


@pytest.mark.parametrize(
    ("flag", "idle", "working"),
    [
        ("video.fps=10", {"source": "features"}, {}),
        ("pooling.features=logits", {"source": "features"}, {}),
        ("reading.feature_layout=windows_last", {}, {"source": "features"}),
        ("reading.encoding=cp1252", {"path": "m.xlsx"}, {}),
        ("reading.encoding=cp1252", {"path": "m.h5"}, {}),
        ("reading.columns=basic", {"path": "."}, {"path": "m.xlsx"}),
        ("reading.columns=basic", {"path": "m.h5"}, {}),
        ("reading.sheet=two", {}, {"path": "m.xlsx"}),
        ("split.folds=5", {"own_folds": True}, {}),
        ("head.epochs=3", {"labelled": False}, {}),
        ("cluster.partition=gpu", {}, {"on_cluster": True}),
        ("flow.method=tvl1", {}, {"until": ["flow"]}),
    ],
)
def test_a_setting_is_named_only_when_the_run_leaves_it_nothing_to_do(flag, idle, working):
    [warning] = warnings(flag, **idle)
    assert flag in warning
    assert warnings(flag, **working) == []


def test_parts_follow_the_operator_whatever_the_pooling_method():
    [warning] = warnings("head.solver=parts pooling.method=mean pooling.operator=gamma")
    assert warning.startswith("pooling.method (--set pooling.method=mean) has no effect")


def test_steps_cannot_be_pooled_without_time_steps():
    typed = loading.from_flags(["pooling.features=steps"])
    settings = loading.validate(loading.from_preset("hmdb51") | typed)
    [warning] = unused_settings(typed, settings, "hmdb51", Circumstances(Path("m.csv")))
    assert "i3d.time_steps=true" in warning


def test_what_the_user_did_not_choose_or_only_turned_off_is_passed_over():
    assert warnings("video.crop=160 i3d.precision=auto idt.enabled=false", "features") == []
    assert (
        warnings(loading.from_mapping({**DEMO, "i3d.streams": ["rgb"]}, "the demo"), "features")
        == []
    )


def test_a_runs_own_config_is_quiet_until_it_is_edited(tmp_path):
    earlier = loading.validate(loading.from_flags(["hub.frame_step=2"]))
    for step, count in ((2, 0), (3, 1)):
        (tmp_path / "config.yaml").write_text(f"hub.frame_step: {step}\n")
        assert len(warnings(loading.from_file(tmp_path / "config.yaml"), earlier=earlier)) == count
    assert len(warnings("hub.frame_step=2", earlier=earlier)) == 1


def test_every_rule_names_settings_that_exist():
    known = {name for key in loading.fields() for name in (key, key.partition(".")[0])}
    flags = ["adapt.enabled=false", "pooling.size=8"]
    rules = unused._rules(loading.validate(loading.from_flags(flags)), Circumstances(Path("m")))
    assert {name for _, names, _ in rules for name in names.split()} <= known


def test_a_region_does_not_confine_the_trajectories():
    [warning] = warnings("video.region=0,0,0.5,1")
    assert "no effect on the trajectories" in warning
    assert warnings("video.region=0,0,0.5,1 idt.enabled=false") == []
    assert warnings("video.region=0,0,0.5,1 task=timeline") == []


@pytest.mark.parametrize("idle", ["task=timeline", "adapt.enabled=false", "classify=false"])
def test_idle_fine_tuning_is_said_to_cost_space(idle):
    assert "still stores large maps" in warnings(f"adapt.finetune=true {idle}")[0]


def test_a_switch_in_place_of_a_number_is_warned_of():
    [warning] = warnings("video.fps=on")
    assert warning.startswith("video.fps (--set") and warning.endswith("is read as 1.")
    assert not warnings("video.fps=1 video.flip=on adapt.weight=off")


def test_a_timeline_says_that_it_reads_one_kind_of_window():
    [warning] = warnings("task=timeline windows.lengths=[8,32]")
    assert warning.startswith("windows.lengths (--set") and "reads only the lowest" in warning
    assert warnings("task=timeline windows.lengths=[8]") == warnings("windows.lengths=[8,32]") == []


@pytest.mark.parametrize(
    ("flag", "models"),
    [("head.words_weight=0", 1), ("head.words_weight=1", 2), ("head.solver=parts", 2)],
)
def test_words_make_another_model_only_if_the_head_reads_them(flag, models):
    typed = (loading.from_flags([flag, f"dictionary.words={count}"]) for count in (8, 9))
    settings = (loading.validate(loading.from_preset("laptop") | own) for own in typed)
    assert len({repr(unused.effective_values(own)) for own in settings}) == models
