"""Each change makes exactly what depends on it stale."""

import shutil

import pytest
import torch

from hotpool.errors import InputError
from hotpool.runs.request import prepare
from hotpool.runs.run import Run
from hotpool.scheduling.planning import plan_run
from hotpool.steps.idt import Idt
from hotpool.steps.train import FitHead
from tests.running import hotpool
from tests.runs.planned import missing, request, write_manifest

VIDEO_STEPS = {"decode", "boxes", "i3d_rgb", "idt"}
LEARNED = {"adapter", "adapt", "describe", "head", "classify"}
ENCODED = {"dictionary", "encode"}


def with_role(run, role):
    return next(video for video in run.videos if run.folds["split"][video.id] == role)


def test_a_copied_dataset_and_run_folder_lack_nothing(run_copy):
    assert missing(run_copy) == {}


@pytest.mark.parametrize(
    ("flag", "stale"),
    [
        ("pooling.order=3", LEARNED),
        ("dictionary.components=3", ENCODED | LEARNED),
        ("idt.max_trajectories=100", {"idt"} | ENCODED | LEARNED),
        ("i3d.mode=exact", {"i3d_rgb"} | LEARNED),
        ("i3d.streams=[rgb,flow]", {"flow", "i3d_flow"} | LEARNED),
        ("video.timeout_seconds=5", set()),
        ("jobs.minutes=1", set()),
    ],
)
def test_a_setting_redoes_what_depends_on_it(run_copy, flag, stale):
    assert set(missing(run_copy, flag)) == stale


def test_keeping_the_flow_or_not_gives_the_same_features(finished_run):
    run = Run.load(finished_run)
    i3d = run.settings.i3d.model_copy(update={"streams": ("flow",)})
    keys = set()
    for keep in (True, False):
        flow = run.settings.flow.model_copy(update={"keep": keep})
        varied = run.variant(run.settings.model_copy(update={"i3d": i3d, "flow": flow}), {})
        keys.add(varied.key("i3d_flow", run.videos[0]))
    assert len(keys) == 1


@pytest.mark.parametrize(
    ("step", "stale"), [(Idt, {"idt"} | ENCODED | LEARNED), (FitHead, {"head", "classify"})]
)
def test_a_raised_version_redoes_the_step_and_what_follows(run_copy, monkeypatch, step, stale):
    monkeypatch.setattr(step, "version", step.version + 1)
    assert set(missing(run_copy)) == stale


def test_forcing_a_stage_redoes_it_and_what_follows(run_copy):
    assert set(missing(run_copy, force=["encode"])) == {"encode"} | LEARNED


def test_other_weights_redo_the_network(run_copy, seeded, tmp_path, monkeypatch):
    other = shutil.copytree(seeded, tmp_path / "weights")
    monkeypatch.setenv("HOTPOOL_WEIGHTS", str(other))
    assert missing(run_copy) == {}
    state = torch.load(other / "rgb_imagenet.pt")
    state["logits.conv3d.bias"] += 1
    torch.save(state, other / "rgb_imagenet.pt")
    assert set(missing(run_copy)) == {"i3d_rgb"} | LEARNED


def test_a_changed_test_video_is_redone_alone_and_nothing_is_fitted(run_copy):
    with (run_copy.parent / "clips" / with_role(Run.load(run_copy), "test").id).open("ab") as file:
        file.write(b"\0")
    assert missing(run_copy) == dict.fromkeys(
        VIDEO_STEPS | {"encode", "adapt", "describe", "classify"}, 1
    )


def test_a_changed_training_video_is_extracted_alone_and_the_fold_is_refitted(run_copy):
    with (run_copy.parent / "clips" / with_role(Run.load(run_copy), "train").id).open("ab") as file:
        file.write(b"\0")
    found = missing(run_copy)
    assert set(found) == VIDEO_STEPS | ENCODED | LEARNED
    assert {found[step] for step in VIDEO_STEPS} == {1}


@pytest.mark.parametrize(("role", "stale"), [("train", LEARNED), ("test", set())])
def test_only_a_training_label_redoes_anything(run_copy, role, stale):
    run = Run.load(run_copy)
    video = with_role(run, role)
    manifest = write_manifest(
        run,
        run_copy.parent / "videos.csv",
        lambda row: (row[0], "sway", role) if row[0].endswith(video.id) else row,
    )
    assert video.label != "sway"
    assert set(missing(run_copy, source=manifest)) == stale


def test_a_saved_split_survives_another_seed(run_copy):
    assert prepare(request(run_copy, "seed=5"))[0].folds == Run.load(run_copy).folds


def test_forcing_again_resumes_until_the_forced_run_has_finished(run_copy):
    def generation():
        plan_run(request(run_copy, force=["train"]))
        return Run.load(run_copy).generations["train"]

    config = run_copy.parent / "tiny.yaml"
    command = "run", run_copy.parent / "clips", "--out", run_copy, "--config", config
    assert generation() == (first := generation())
    hotpool(*command, "--until", "idt")
    assert generation() == first
    hotpool(*command)
    assert (second := generation()) > first
    # As format version 1 noted it.
    (run_copy / "work/forcing.json").write_text('{"format_version": 1, "stages": ["train"]}')
    assert generation() == second


def test_cropping_to_people_needs_boxes(run_copy):
    with pytest.raises(InputError, match="add a boxes column"):
        missing(run_copy, "video.region=person")
