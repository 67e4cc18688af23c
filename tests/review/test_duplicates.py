import cv2
import numpy as np
import pytest

from hotpool.datasets.catalog import Video
from hotpool.review import duplicates, footage
from hotpool.review.duplicates import SAME_FRAMES
from hotpool.review.footage import Footage, likeness
from hotpool.review.reviewing import review
from hotpool.settings import Settings
from hotpool.video.clip import Clip
from hotpool.video.probe import probe
from tests.review.made_up import MemoryRun, arena_frames, clusters, videos_with, write_clip
from tests.video.writing import write_video

COPIES = {
    "smaller": lambda frames: {"frames": frames, "size": (80, 60)},
    "stretched": lambda frames: {"frames": frames, "size": (256, 144)},
    "fewer frames": lambda frames: {"frames": frames[::2], "rate": 12},
    "faster": lambda frames: {"frames": frames, "rate": 50},
    "trimmed": lambda frames: {"frames": frames[13:]},
    "trimmed, with more frames": lambda frames: {
        "frames": np.repeat(frames[:24], 2, axis=0),
        "rate": 50,
    },
    "letterboxed": lambda frames: {"frames": np.pad(frames, ((0, 0), (20, 20), (0, 0), (0, 0)))},
    "mirrored": lambda frames: {"frames": [frame[:, ::-1] for frame in frames]},
    "brighter": lambda frames: {
        "frames": [frame + 30 * (frame < 220).astype("u1") for frame in frames]
    },
}


def seen(path):
    return Footage.of(Clip.cut(path, probe(path)))


def pairs(found):
    return [(f.video.id, f.other.id, f.fold) for f in found.findings["duplicate"]]


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("arena")
    return [write_clip(folder / f"{seed}.avi", arena_frames(seed)) for seed in range(1, 5)]


@pytest.mark.parametrize("change", COPIES)
def test_a_changed_copy_is_the_same_footage_and_another_clip_of_the_scene_is_not(
    change, originals, tmp_path
):
    copy = seen(write_clip(tmp_path / "a.mp4", codec="libx264", **COPIES[change](arena_frames(1))))
    assert likeness(seen(originals[0]), copy) > SAME_FRAMES
    assert likeness(seen(originals[1]), copy) < 0.5


def test_a_long_recording_is_compared_at_a_few_moments(originals, tmp_path, monkeypatch):
    monkeypatch.setattr(footage, "MOST_FRAMES", 30)
    copy = seen(write_clip(tmp_path / "a.mp4", arena_frames(1), (80, 60), "libx264"))
    assert len(copy.frames) == footage.MOMENTS
    assert likeness(seen(originals[0]), copy) > SAME_FRAMES > likeness(seen(originals[1]), copy)


@pytest.mark.parametrize("most_frames", [20, 60])
def test_a_steady_copy_of_a_long_uneven_recording_is_found(tmp_path, monkeypatch, most_frames):
    monkeypatch.setattr(footage, "MOST_FRAMES", most_frames)
    frames = np.array(arena_frames(1))[:32]
    held = np.r_[[1] * 16, [20] * 12, [1] * 4]
    times = (40 * (held.cumsum() - held)).tolist()
    uneven = write_video(tmp_path / "a.mkv", frames, 25, "ffv1", milliseconds=times)
    steady = write_video(tmp_path / "b.mkv", frames.repeat(held, axis=0), 25, "ffv1")
    assert likeness(seen(uneven), seen(steady)) > SAME_FRAMES


def test_frames_overrule_features_until_the_files_are_gone(originals, tmp_path):
    copy = write_clip(tmp_path / "copy.mp4", arena_frames(1), (80, 60), "libx264")
    videos = [Video(path.stem, str(path), "dig") for path in (*originals, copy)]
    folds = {"split": {"1": "train", "2": "train", "3": "train", "4": "test", "copy": "test"}}
    # By their features, 4 is 2, and the copy is hardly nearer to its original than to others.
    features = np.eye(4)[[0, 1, 2, 1, 3]] + [0, 0, 0, 0.1]
    run = MemoryRun(videos, features, folds, steps=("decode",))
    assert pairs(review(run)) == [("copy", "1", "split")]

    late = review(run, decoding_seconds=0)
    assert pairs(late) == [("4", "2", "split")] and "time ran out" in late.notes[-1]
    copy.unlink()
    gone = review(run)
    assert pairs(gone) == [] and "a file cannot be read: 3" in gone.notes[-1]


def test_long_recordings_are_not_opened_unless_their_features_vary_alike(
    originals, tmp_path, monkeypatch
):
    monkeypatch.setattr(duplicates, "MOST_FRAMES", 30)
    copy = write_clip(tmp_path / "copy.mp4", arena_frames(1), (80, 60), "libx264")
    other = write_clip(tmp_path / "other.mp4", arena_frames(2))
    videos = [Video(path.stem, str(path), "dig") for path in (originals[0], other, copy)]
    folds = {"split": {"1": "train", "other": "train", "copy": "test"}}
    features = 5 + np.random.default_rng(0).normal(size=(3, 50, 8))
    features[2] += features[0] - 5
    run = MemoryRun(videos, features, folds, steps=("decode",))
    other.unlink()
    found = review(run)
    assert pairs(found) == [("copy", "1", "split")]
    assert not any("cannot be read" in note for note in found.notes)


def test_a_long_copy_at_another_frame_rate_is_found_where_videos_are_not_resampled(
    originals, tmp_path, monkeypatch
):
    monkeypatch.setattr(duplicates, "MOST_FRAMES", 30)
    copy = write_clip(tmp_path / "copy.avi", np.repeat(arena_frames(1), 2, axis=0), rate=50)
    videos = [Video(path.stem, str(path), "dig") for path in (originals[0], copy)]
    windows = np.random.default_rng(0).normal(size=(50, 8))
    folds = {"split": {"1": "train", "copy": "test"}}
    run = MemoryRun(videos, [windows, windows.repeat(2, axis=0)], folds, steps=("decode",))
    run.settings = Settings(source="features", video={"fps": "native"})
    assert pairs(review(run)) == [("copy", "1", "split")]


def test_a_trimmed_copy_is_found_in_the_last_segment_of_a_recording(originals, tmp_path):
    path = write_clip(tmp_path / "all.avi", [*arena_frames(2), *arena_frames(1)[5:35]])
    segment = Footage.of(Clip.cut(path, probe(path), start_seconds=1.6))
    assert likeness(seen(originals[0]), segment) > SAME_FRAMES


def test_two_clips_of_one_scene_do_not_become_copies_by_fading_alike(tmp_path):
    def faded(seed):
        frames = [frame // 2 + 3 * n for n, frame in enumerate(arena_frames(seed))]
        return seen(write_clip(tmp_path / f"{seed}.avi", frames))

    assert likeness(faded(1), faded(2)) < 0.5


def test_a_still_picture_is_its_own_copy_but_none_of_the_clip_that_it_is_from(originals, tmp_path):
    frames = arena_frames(1)[:1] * 40
    still, copy = (seen(write_clip(tmp_path / name, frames)) for name in ("a.avi", "b.mp4"))
    assert likeness(still, copy) > SAME_FRAMES > likeness(still, seen(originals[0]))


def test_animals_that_rest_in_two_places_of_one_arena_are_no_copies(tmp_path):
    first, second = (
        seen(write_clip(tmp_path / f"{seed}.avi", arena_frames(seed)[:1] * 40)) for seed in (1, 2)
    )
    assert likeness(first, second) < SAME_FRAMES


@pytest.mark.parametrize("change", ["smaller", "stretched", "mirrored", "letterboxed"])
@pytest.mark.parametrize("gain", [1, 1.1])
def test_a_changed_copy_of_a_still_clip_is_found(change, gain, tmp_path):
    frames = np.array(arena_frames(1)[:1] * 40)
    lit = (frames * float(gain)).clip(0, 255).astype(np.uint8)
    copy = seen(write_clip(tmp_path / "b.mp4", codec="libx264", **COPIES[change](lit)))
    original = seen(write_clip(tmp_path / "a.mp4", frames, codec="libx264"))
    assert likeness(original, copy) > SAME_FRAMES


def test_a_white_floor_does_not_hide_where_an_animal_rests(tmp_path):
    def resting(x):
        frame = cv2.circle(np.full((120, 160, 3), 250, np.uint8), (x, 40), 7, (20,) * 3, -1)
        frame[:6] = frame[-6:] = 40
        return seen(write_clip(tmp_path / f"{x}.mp4", [frame] * 40, codec="libx264"))

    assert likeness(resting(40), resting(100)) < 0.5


def test_a_dark_floor_is_not_taken_for_black_bars(tmp_path):
    def crossing(y):
        floor = np.full((120, 160, 3), 8, np.uint8)
        frames = [cv2.circle(floor.copy(), (4 * n, y), 22, (220,) * 3, -1) for n in range(40)]
        return seen(write_clip(tmp_path / f"{y}.avi", frames))

    assert likeness(crossing(30), crossing(90)) < 0.5


def test_a_class_with_one_video_is_said_to_be_beyond_checking():
    labels, features = clusters(40)
    labels[0] = "mouse"
    [note] = review(MemoryRun(videos_with(labels), features)).notes
    assert "With one training video at most, 'mouse' cannot be checked" in note


def test_only_pairs_that_some_fold_divides_are_listed_and_each_once():
    labels, features = clusters(60)
    for original in (0, 1, 2):
        features[original + 40] = features[original] + 0.02 * features[original + 20]
    roles = [{"40": "test"}, {"40": "test", "1": "val"}]
    folds = {
        f"split{n}": {str(k): "test" if k >= 50 else "train" for k in range(60)} | special
        for n, special in enumerate(roles, 1)
    }
    found = review(MemoryRun(videos_with(labels), features, folds))
    assert sorted(pairs(found)) == [("1", "41", "split2"), ("40", "0", "split1")]
    assert not found.notes


def test_near_neighbours_among_few_features_are_no_duplicates_but_an_exact_copy_is():
    labels, features = clusters(200, width=4)
    features[199] = features[3]
    folds = {"split": {str(n): "test" if n >= 150 else "train" for n in range(200)}}
    assert pairs(review(MemoryRun(videos_with(labels), features, folds))) == [("199", "3", "split")]


@pytest.mark.parametrize("width", [1, 2])
def test_one_or_two_features_name_only_an_exact_copy(width):
    features = np.random.default_rng(0).normal(size=(90, width))
    features[80] = features[3]
    folds = {"split": {str(n): "train" if n < 60 else "test" for n in range(90)}}
    run = MemoryRun(videos_with(["a", "b"] * 45), features, folds)
    assert pairs(review(run)) == [("80", "3", "split")]


def pairs_among(features):
    """Of 100 videos, the last 30 of which are tested."""
    folds = {"split": {str(n): "train" if n < 70 else "test" for n in range(100)}}
    return pairs(review(MemoryRun(videos_with(["a", "b"] * 50), features, folds)))


def test_keypoints_that_only_lie_in_one_direction_are_no_copies():
    random = np.random.default_rng(0)
    places = random.uniform(100, 500, (100, 1, 1, 2)) + random.normal(0, 20, (100, 50, 1, 2))
    features = (places + random.normal(0, 5, (100, 50, 6, 2))).reshape(100, 50, 12)
    features[99] = features[3] + random.normal(0, 0.1, (50, 12))
    assert pairs_among(features) == [("99", "3", "split")]


def test_states_in_the_same_shares_but_another_order_are_no_exact_copies():
    features = np.eye(4)[np.random.default_rng(0).integers(0, 4, (100, 12))]
    features[99] = features[3]
    assert pairs_among(features) == [("99", "3", "split")]


def test_a_trimmed_copy_is_found_although_two_cameras_make_one_direction_strong():
    random = np.random.default_rng(0)
    cameras = 3 * random.normal(size=(2, 1, 64))[np.arange(100) % 2]
    features = list(cameras + random.normal(size=(100, 1, 64)) + random.normal(size=(100, 30, 64)))
    features[99] = features[3][2:]
    assert pairs_among(features) == [("99", "3", "split")]
