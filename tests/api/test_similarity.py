import shutil

import numpy as np
import pytest

import hotpool
from tests.api.commands import refusal, rows
from tests.api.test_extraction import SMALL
from tests.running import invoke
from tests.video.writing import write_named


def test_neighbours_are_sorted_by_the_distance_of_their_descriptors(run):
    reader = hotpool.open(run.folder)
    asked, *others = reader.ids
    distances = {
        name: np.linalg.norm(reader.descriptor(name) - reader.descriptor(asked)) for name in others
    }
    found = rows("similar", run.folder, asked, "--top", 4)
    assert [row["id"] for row in found] == sorted(others, key=distances.get)[:4]
    assert found[0]["distance"] == pytest.approx(min(distances.values()), abs=1e-5)
    assert rows("similar", run.folder, run.by_id[asked].path, "--top", 4) == found


def test_a_copy_of_a_video_is_nearest_to_that_video(run, tmp_path):
    copy = shutil.copy(run.videos[7].path, tmp_path / "new.mp4")
    first, second = rows("similar", run.folder, copy, "--top", 2)
    assert (first["id"], first["label"]) == (run.videos[7].id, run.videos[7].label)
    assert first["distance"] < 1e-3 < second["distance"]


def test_without_labels_the_frozen_features_are_pooled_with_equal_weights(unlabelled_run, tmp_path):
    run = unlabelled_run
    options = run.settings.pooling.model_dump(
        include={"order", "operator", "strength", "normalize", "center"}
    )

    def described(name):
        features = np.load(run.by_id[name].path)
        pooled = hotpool.pool(features / np.linalg.norm(features, axis=1)[:, None], **options)
        return pooled / np.linalg.norm(pooled)

    found = rows("similar", run.folder, "loose.npy", "--top", 100)
    assert len(found) == 12
    assert found[0]["id"] == "007/2.npy"
    for row in found:
        expected = np.linalg.norm(described(row["id"]) - described("loose.npy"))
        assert row["distance"] == pytest.approx(expected, abs=2e-3)
    copy = shutil.copy(run.by_id["loose.npy"].path, tmp_path / "new.npy")
    assert rows("similar", run.folder, copy, "--top", 100)[1:] == found


def test_a_file_that_changed_since_the_run_is_read_again(own_features, make_run, tmp_path):
    source = shutil.copytree(own_features, tmp_path / "own")
    run = make_run(source, tmp_path / "run", {"classify": False})
    shutil.copy(source / "=1+1" / "4.npy", source / "loose.npy")
    for name in (source / "loose.npy", "loose.npy"):
        [row] = rows("similar", run.folder, name, "--top", 1)
        assert (row["id"], row["distance"]) == ("=1+1/4.npy", 0)


def test_a_new_file_takes_the_boxes_and_the_rate_that_the_runs_videos_had(run, make_run, tmp_path):
    (boxes := tmp_path / "boxes.csv").write_text(
        "frame,x1,y1,x2,y2\n" + "".join(f"{n},4,4,40,44\n" for n in range(28))
    )
    lines = [f"{n},{video.path},boxes.csv,12.5\n" for n, video in enumerate(run.videos[:3])]
    (tmp_path / "m.csv").write_text("id,video,boxes,fps\n" + "".join(lines))
    settings = SMALL | {"video.region": "person", "idt.enabled": False}
    own = make_run(tmp_path / "m.csv", tmp_path / "run", settings)
    copy = shutil.copy(run.videos[1].path, tmp_path / "new.mp4")
    assert "has no --boxes" in invoke("similar", own.folder, copy).stderr
    [twin] = rows("similar", own.folder, copy, "--top", 1, "--boxes", boxes, "--fps", 12.5)
    assert twin["id"] == "1" and twin["distance"] < 1e-3

    with pytest.warns(UserWarning, match="with no box_file the centre"):
        hotpool.extract(copy, own.settings)
    found = hotpool.extract(copy, own.settings, box_file=boxes, fps=12.5)["i3d_rgb"]["pooled"]
    np.testing.assert_allclose(found, own.result("i3d_rgb", own.by_id["1"])["pooled"], atol=1e-5)


@pytest.mark.slow
def test_a_file_that_the_run_lists_with_no_rate_is_not_asked_for_one(run, make_run, tmp_path):
    given, cut = (video.path for video in run.videos[:2])
    (tmp_path / "m.csv").write_text(f"video,fps,end\n{given},12.5,\n{cut},,0.8\n")
    own = make_run(tmp_path / "m.csv", tmp_path / "run", SMALL | {"idt.enabled": False})
    assert "--fps" not in invoke("similar", own.folder, cut).stderr
    assert "add --fps" in invoke("similar", own.folder, run.videos[2].path).stderr


def test_an_unknown_or_unreadable_video_is_named(own_run):
    assert "did you mean 'loose.npy'" in refusal("similar", own_run.folder, "loose")
    assert "007/broken.npy: cannot be read" in refusal("similar", own_run.folder, "007/broken.npy")


def test_a_new_file_gets_the_warnings_that_a_run_would_give(run, own_run, tmp_path):
    frames = write_named(tmp_path / "frames", [f"{n}.png" for n in (1, 2, 4, 5)])
    assert "its numbering skips 1 frames" in invoke("similar", run.folder, frames).stderr
    np.save(spare := tmp_path / "spare.npy", np.load(own_run.by_id["loose.npy"].path)[None])
    assert "crops are averaged" in invoke("similar", own_run.folder, spare).stderr
