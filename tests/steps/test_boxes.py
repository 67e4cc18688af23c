import errno
from unittest.mock import Mock

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from hotpool.datasets.catalog import Video
from hotpool.errors import InputError, VideoError
from hotpool.settings import Settings
from hotpool.steps.base import Machine
from hotpool.steps.boxes import Boxes, _looks, clip_boxes
from hotpool.steps.decode import open_clip
from hotpool.video.clip import Clip
from hotpool.video.probe import probe
from tests.running import hotpool
from tests.video.reading import made_record
from tests.video.writing import numbered_frames, write_named, write_video


@pytest.fixture
def people_in(tmp_path):
    """The people in one second of 64x48 video at 50 fps, as seen at 25 fps."""
    path = write_video(tmp_path / "a.avi", numbered_frames(50), 50)

    def people_in(text=None, start=None, **boxes):
        file = tmp_path / "a.bb"
        file.write_text(text or "")
        video = Video("a", str(path), start_seconds=start, boxes=text and str(file))
        settings = Settings(boxes=boxes)
        inputs = {"decode": probe(path).to_arrays()}
        inputs["boxes"] = Boxes(settings).load({}, Machine())(video, inputs)
        return clip_boxes(open_clip(video, inputs, settings), inputs)

    return people_in


def save_detector(folder, labels):
    """A tiny DETR whose three queries always find the last of `labels`."""
    transformers = pytest.importorskip("transformers")
    import torch

    torch.manual_seed(0)
    config = transformers.DetrConfig(
        backbone_config=transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1]),
        id2label=dict(enumerate(labels)),
        num_queries=3,
        d_model=16,
        encoder_layers=1,
        decoder_layers=1,
        encoder_ffn_dim=8,
        decoder_ffn_dim=8,
        init_std=0.3,
    )
    model = transformers.DetrForObjectDetection(config)
    model.class_labels_classifier.bias.data[len(labels) - 1] = 100
    model.save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(
        '{"image_processor_type": "DetrImageProcessor", "size": {"height": 32, "width": 32}}'
    )
    return {"enabled": True, "detector": str(folder), "every_seconds": 0.4}


def test_without_a_file_or_a_detector_nobody_is_there(people_in):
    people = people_in()
    assert [people[frame].shape for frame in range(len(people))] == [(0, 4)] * 25


def test_a_files_boxes_follow_the_source_frames_of_a_segment(people_in):
    people = people_in("".join(f"{n} {n} 12 64 36 1\n" for n in range(50)), start=0.8)
    found = np.concatenate([people[frame] for frame in range(len(people))])
    np.testing.assert_allclose(found, [[n / 64, 0.25, 1, 0.75] for n in range(40, 50, 2)])
    assert len(people.boxes) == 11


def test_a_file_that_does_not_fit_fails_its_video(people_in):
    with pytest.raises(VideoError, match=r"a\.bb, line 2: the video has only 50 frames"):
        people_in("0\n500 1 2 3 4 1\n")


def test_each_frame_takes_the_people_of_the_nearest_detection(people_in, tmp_path):
    people = people_in(**save_detector(tmp_path / "detr", ["cat", "Person"]))
    assert np.unique(people.spans, axis=0).tolist() == [[0, 20], [20, 50]]
    assert [people[frame].shape for frame in range(25)] == [(3, 4)] * 25
    assert 0 <= people.boxes.min() < people.boxes.max() <= 1
    assert not np.array_equal(people[9], people[10])


def test_other_objects_are_not_people_and_a_file_overrides_the_detector(people_in, tmp_path):
    detector = save_detector(tmp_path / "detr", ["person", "cat"])
    assert len(people_in(**detector).boxes) == 0
    assert people_in("0 0 0 32 24 1", **detector)[0].tolist() == [[0, 0, 0.5, 0.5]]


def test_a_detector_that_cannot_find_people_is_refused(people_in, tmp_path):
    detector = save_detector(tmp_path / "detr", ["cat", "dog"])
    with pytest.raises(InputError, match="no class called person"):
        people_in(**detector)
    (tmp_path / "detr" / "model.safetensors").write_bytes(b"cut off")
    with pytest.raises(InputError, match="cannot be loaded as an object detector"):
        people_in(**detector)


@pytest.mark.parametrize(
    ("key", "cause"),
    [
        ("model.decoder.layers.0.lora_A.weight", "has the weights .*lora_A.weight inside a layer"),
        ("class_labels_classifier.weight", r"classifier.weight has the shape \(5, 16\)"),
    ],
)
def test_a_detector_whose_weights_would_not_all_be_used_is_refused(people_in, tmp_path, key, cause):
    detector = save_detector(tmp_path / "detr", ["person"])
    path = tmp_path / "detr/model.safetensors"
    save_file(load_file(path) | {key: np.ones((5, 16), np.float32)}, path, {"format": "pt"})
    with pytest.raises(InputError, match=cause):
        people_in(**detector)


def test_a_detectors_unused_shards_are_named(tmp_path):
    step = Boxes(Settings(boxes=save_detector(tmp_path / "detr", ["person"])))
    assert step.model_warnings() == []
    for name in ("model.safetensors.index.json", "model-00001-of-00001.safetensors"):
        (tmp_path / "detr" / name).touch()
    assert "the shards are not used" in step.model_warnings()[0]


def test_detector_settings_count_only_when_it_is_on():
    def identity(**boxes):
        return Boxes(Settings(boxes=boxes)).identity()

    assert identity(threshold=0.1) == identity()
    assert identity(enabled=True, threshold=0.1) != identity(enabled=True)


def from_file(tmp_path, path, numbers, **segment):
    """The people of a file whose boxes begin at their frame's number, and its warnings."""
    (file := tmp_path / "a.bb").write_text("".join(f"{n} {n} 12 64 36 1\n" for n in numbers))
    video, step = Video("a", str(path), boxes=str(file), **segment), Boxes(Settings())
    inputs = {"decode": probe(path).to_arrays()}
    inputs["boxes"] = step.load({}, Machine())(video, inputs)
    people = clip_boxes(open_clip(video, inputs, Settings(), native=True), inputs)
    return people, step.warnings(video, inputs["boxes"])


def test_boxes_keep_to_their_images_when_others_are_lost(tmp_path):
    numbers = [*range(5), *range(15, 20)]
    folder = write_named(tmp_path / "frames", [f"{n}.png" for n in numbers])
    people, warnings = from_file(tmp_path, folder, range(20))
    assert [(64 * people[n][:, 0]).tolist() for n in range(10)] == [[n] for n in numbers]
    assert not warnings


@pytest.mark.parametrize("numbers", [[0, 10, 20, 30], [0, 10, 30], [0, 11, 21, 32]])
def test_a_file_that_lists_every_tenth_frame_warns(tmp_path, numbers):
    path = write_video(tmp_path / "a.avi", numbered_frames(40))
    [warning] = from_file(tmp_path, path, numbers)[1]
    assert "at most one frame in 10" in warning
    assert from_file(tmp_path, path, numbers, end_frame=5)[1] == [warning]


@pytest.mark.parametrize(
    ("box", "aspect", "words"),
    [
        ("30 20 70 55", None, ""),
        ("30 20 130 90", None, "mainly outside the 64x48 frame"),
        ("30 20 40 40", 2, "taken to be measured on 128x48"),
    ],
)
def test_boxes_that_may_be_of_another_size_warn(tmp_path, box, aspect, words):
    path = write_video(tmp_path / "a.mp4", numbered_frames(2), pixel_aspect=aspect)
    (file := tmp_path / "a.bb").write_text(f"0 {box} 1\n1 {box} 1")
    video, step = Video("a", str(path), boxes=str(file)), Boxes(Settings())
    found = step.warnings(
        video, step.load({}, Machine())(video, {"decode": probe(path).to_arrays()})
    )
    assert len(found) == bool(words) and words in "".join(found)


@pytest.mark.parametrize("start", [{"start_seconds": 1.0}, {"start_frame": 25}])
@pytest.mark.parametrize("count", [15, 25])
def test_a_file_that_counts_from_the_start_of_its_segment_warns(tmp_path, start, count):
    path = write_video(tmp_path / "a.avi", numbered_frames(40))
    [warning] = from_file(tmp_path, path, range(count), **start)[1]
    assert "no person in this segment" in warning
    assert not from_file(tmp_path, path, range(25, 40), **start)[1]


@pytest.mark.parametrize(
    ("file", "frames"), [("a.bb", []), ("a.bb", [0, 10]), ("a.bb", [0, 1, 10]), (None, [0, 5, 10])]
)
def test_people_who_are_seldom_there_and_a_detectors_boxes_are_no_cause_to_warn(file, frames):
    spans = np.array(frames, int)[:, None] + [0, 1]
    assert not Boxes(Settings()).warnings(Video("a", "a.avi", boxes=file), {"spans": spans})


@pytest.mark.parametrize(
    ("seconds", "start", "end", "wanted"),
    [
        (np.r_[np.arange(500) / 25, 20:28, 28 + np.arange(500) / 25], 0, None, 80 + 8),
        (np.r_[np.arange(500) / 25, 20:28, 28 + np.arange(500) / 25], 20, 28, 8),
        (np.r_[0:60, 60 + np.arange(50) / 25, 62:182], 60, 62, 4),
        (np.arange(50) / 25, 0.985, 1, 1),
    ],
)
def test_the_detector_steps_by_time_where_the_pace_changes(seconds, start, end, wanted):
    clip = Clip.cut("a", made_record(seconds), None, start, end)
    assert len(_looks(clip, 0.5)) == wanted


def test_only_a_box_file_that_cannot_be_read_is_tried_again(people_in, monkeypatch):
    with pytest.raises(VideoError) as malformed:
        people_in("0 1 2")
    stale = OSError(errno.ESTALE, "Stale file handle")
    monkeypatch.setattr("hotpool.csv_text.is_text", Mock(side_effect=stale))
    with pytest.raises(VideoError, match="Stale") as unread:
        people_in("0 1 2 3 4 1")
    assert unread.value.transient and not malformed.value.transient


@pytest.mark.parametrize(
    ("region", "found", "warned"), [("person", 0, True), ("person", 1, False), ("center", 0, False)]
)
def test_a_detector_that_finds_nobody_to_crop_to_warns(region, found, warned):
    step = Boxes(Settings(boxes={"enabled": True}, video={"region": region}))
    warnings = step.warnings(Video("a", "a.avi"), {"spans": np.zeros((found, 2))})
    assert ["found no person" in warning for warning in warnings] == [True] * warned


def test_boxes_that_were_cached_for_another_region_still_warn_of_nobody(tmp_path):
    save_detector(tmp_path / "detector", ["person", "cat"])
    write_video(tmp_path / "clips/a.avi", numbered_frames(5))
    command = "run", tmp_path / "clips", "--out", tmp_path / "run", "--until=boxes"
    command += "--set=boxes.enabled=true", f"--set=boxes.detector={tmp_path / 'detector'}"
    assert "found no person" not in hotpool(*command)
    assert "a.avi: the detector found no person" in hotpool(*command, "--set=video.region=person")
