import h5py
import numpy as np
import pytest

from hotpool.datasets.catalog import Video
from hotpool.datasets.features import check_widths, list_members, read_features
from hotpool.datasets.loading import load_catalog
from hotpool.errors import InputError, VideoError
from tests.running import hotpool, invoke

ARRAY = np.arange(6.0).reshape(2, 3)


@pytest.fixture
def hdf5(tmp_path):
    with h5py.File(tmp_path / "pack.h5", "w") as file:
        file["x/pooled"] = ARRAY + 2
    with h5py.File(tmp_path / "features.h5", "w") as file:
        file["run/a"] = ARRAY
        file["walk/b/pooled"] = ARRAY + 1
        file["walk/b/logits"] = np.zeros((2, 400))
        file["walk/c"] = h5py.ExternalLink("pack.h5", "x")
        file["walk/loop"] = h5py.SoftLink("/")
        file["_ids"] = ["run/a", "walk/b", "walk/c"]
    return tmp_path / "features.h5"


def test_an_hdf5_file_gives_its_arrays_groups_and_links(hdf5):
    catalog, source = load_catalog(hdf5)
    assert source == "features"
    labels = {video.id: video.label for video in catalog.videos}
    assert labels == {"run/a": "run", "walk/b": "walk", "walk/c": "walk"}
    for offset, video in enumerate(catalog.videos):
        np.testing.assert_array_equal(read_features(video), ARRAY + offset)


def test_a_manifest_names_an_array_by_its_id(hdf5, tmp_path):
    np.save(tmp_path / "d.npy", np.asfortranarray(ARRAY.astype(">f2")))
    (tmp_path / "m.csv").write_text("video,id\nfeatures.h5,walk/b\nd.npy,\nfeatures.h5,gone\n")
    member, file, gone = load_catalog(tmp_path / "m.csv")[0].videos
    np.testing.assert_array_equal(read_features(member), ARRAY + 1)
    np.testing.assert_array_equal(read_features(file), ARRAY.astype(np.float32), strict=True)
    with pytest.raises(VideoError, match="no array at 'gone'"):
        read_features(gone)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("video\nfeatures.h5\n", "needs an `id`"), ("video,end\na.npy,2\n", "have no times")],
)
def test_a_row_that_cannot_name_an_array_is_refused(tmp_path, text, cause):
    (tmp_path / "m.csv").write_text(text)
    with pytest.raises(InputError, match=f"line 2: .*{cause}"):
        load_catalog(tmp_path / "m.csv")


def test_arrays_of_two_widths_are_refused_before_any_work(tmp_path):
    np.save(tmp_path / "a.npy", ARRAY)
    np.save(tmp_path / "b.npy", ARRAY.T)
    with pytest.raises(InputError, match=r"'a.npy' is \(2, 3\) and 'b.npy' is \(3, 2\)"):
        load_catalog(tmp_path)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros(3), r"shape \(3,\)"),
        (np.zeros((0, 3)), r"shape \(0, 3\)"),
        (np.array([["a"]]), "real numbers"),
        (np.array([[{}]]), "Python objects"),
        (np.array([[0], [np.nan]]), "row 1 holds NaN"),
        (np.array([[1e300]]), "beyond float32"),
    ],
)
def test_an_unusable_array_fails_alone_with_its_cause(tmp_path, array, cause):
    np.save(tmp_path / "a.npy", array)
    [video] = load_catalog(tmp_path)[0].videos
    with pytest.raises(VideoError, match=cause):
        read_features(video)


@pytest.mark.parametrize("kept", [0, 5, 60, 140])
def test_a_cut_off_array_fails_alone(tmp_path, kept):
    np.save(path := tmp_path / "a.npy", ARRAY)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(VideoError, match="cannot be read"):
        read_features(Video("a", str(path)))


def test_a_file_that_is_not_hdf5_is_named(tmp_path):
    (tmp_path / "a.h5").write_text("<html>")
    with pytest.raises(InputError, match="cannot be read as HDF5"):
        load_catalog(tmp_path / "a.h5")


@pytest.mark.parametrize(
    ("layout", "array"),
    [
        ("windows_first", np.stack([ARRAY - 1, ARRAY + 1], axis=1)),
        ("crops_first", np.stack([ARRAY - 1, ARRAY + 1])),
        ("windows_last", ARRAY.T),
    ],
)
def test_each_layout_gives_windows_by_d(tmp_path, layout, array):
    np.save(tmp_path / "a.npy", array)
    [video] = load_catalog(tmp_path, feature_layout=layout)[0].videos
    np.testing.assert_array_equal(read_features(video, layout), ARRAY.astype("f4"), strict=True)


@pytest.mark.parametrize(
    ("layout", "shapes"),
    [("windows_last", [(8, 2), (8, 3)]), ("crops_first", [(5, 2, 8), (5, 3, 8)])],
)
def test_another_layout_is_suggested_when_the_shapes_show_it(tmp_path, layout, shapes):
    for name, shape in zip("ab", shapes, strict=True):
        np.save(tmp_path / f"{name}.npy", np.zeros(shape))
    with pytest.raises(InputError, match=f"--set reading.feature_layout={layout}"):
        load_catalog(tmp_path)
    assert len(load_catalog(tmp_path, feature_layout=layout)[0].videos) == 2


def test_an_export_brings_its_labels_roles_and_backbones_side_by_side(tmp_path):
    rows = {"x/a": ("run", "train"), "x/b": ("run", "test"), "c": (None, None)}
    with h5py.File(tmp_path / "export.h5", "w") as file:
        file.attrs.update({"format_version": 1, "fold": "split2"})
        file["_ids"] = list(rows)
        for id_, (label, role) in rows.items():
            for offset, name in enumerate(("i3d_rgb.pooled", "i3d_flow.pooled", "dino.pooled")):
                file[f"{id_}/{name}"] = ARRAY + offset
            file[f"{id_}/i3d_rgb.logits"] = np.zeros((2, 400))
            file[id_].attrs.update({"label": label, "role": role} if label else {})
    catalog, source = load_catalog(tmp_path / "export.h5")
    assert source == "features"
    assert [video.label for video in catalog.videos] == ["run", "run", None]
    assert catalog.folds == {"split2": {"x/a": "train", "x/b": "test"}}
    side_by_side = np.hstack([ARRAY, ARRAY + 1, ARRAY + 2])
    np.testing.assert_array_equal(read_features(catalog.videos[2]), side_by_side)


@pytest.mark.parametrize(
    ("shape", "warns"), [((1, 16, 32), True), ((8, 32, 1), True), ((8, 1, 32), False)]
)
def test_a_spare_axis_that_makes_crops_of_another_warns(tmp_path, shape, warns):
    np.save(tmp_path / "a.npy", np.ones(shape))
    assert ("crops are averaged" in str(load_catalog(tmp_path)[0].warnings)) == warns


@pytest.mark.parametrize(("names", "warns"), [(("i3d_rgb", "flow"), True), (("v1", "v2"), False)])
def test_groups_that_look_like_videos_warn(tmp_path, names, warns):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update({f"{group}/{name}": ARRAY for group in "abc" for name in names})
    assert ("If a group is one video" in str(load_catalog(tmp_path / "a.h5")[0].warnings)) == warns


def test_a_column_of_dates_is_no_start(tmp_path):
    np.save(tmp_path / "a.npy", ARRAY)
    (tmp_path / "m.csv").write_text("video,begin\na.npy,2021-03-01\n")
    catalog, _ = load_catalog(tmp_path / "m.csv")
    assert not catalog.videos[0].is_segment
    assert "begin" in catalog.warnings[0]


def doubts(folder, names, shape=(2, 3)):
    for name in names.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(folder / f"{name}.npy", np.ones(shape))
    return " ".join(load_catalog(folder)[0].warnings)


@pytest.mark.parametrize(
    ("shape", "doubt"),
    [
        ((1024, 16), "1,024 windows of d = 16"),
        ((64, 1), "64 windows of d = 1"),
        ((30, 17, 2), "If they are points"),
        ((16, 1024), ""),
        ((300, 34), ""),
        ((30, 10, 64), ""),
        ((1, 1), ""),
    ],
)
def test_a_shape_that_suggests_other_axes_warns(tmp_path, shape, doubt):
    said = doubts(tmp_path, "a b", shape)
    assert doubt in said and bool(said) == bool(doubt)


@pytest.mark.parametrize(
    ("names", "doubt"),
    [
        ("a/v_rgb a/v_flow b/w_rgb b/w_flow", "a/v_flow and a/v_rgb look like parts"),
        ("a/v__0 a/v__1 b/w__0 b/w__1", "a/v__0 and a/v__1 look like parts"),
        ("rgb/a/v flow/a/v rgb/b/w flow/b/w", "flow/a/v and rgb/a/v look like parts"),
        ("a/u/rgb a/u/flow a/v/rgb a/v/flow b/w/rgb b/w/flow", "every group holds flow, rgb"),
        ("a/v_rgb a/w_rgb b/v_rgb b/x_rgb", ""),
        ("a/v_0 a/v_1 b/v_0 b/v_1", ""),
    ],
)
def test_files_that_look_like_parts_of_one_video_warn(tmp_path, names, doubt):
    said = doubts(tmp_path, names)
    assert doubt in said and bool(said) == bool(doubt)


def test_padding_and_a_batch_axis_are_warned_of_in_a_run_and_in_predictions(tmp_path):
    arrays = np.random.default_rng(0).random((8, 4, 6))
    arrays[0, 2:] = arrays[1, 1::2] = 0
    for number, array in enumerate(arrays):
        (folder := tmp_path / "in" / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        np.save(folder / f"{number}.npy", array)
    said = hotpool("run", "in", "--out", "run", cwd=tmp_path)
    assert "Warning: a/0.npy: ends in rows of zeros" in said
    np.save(tmp_path / "batch.npy", arrays[1:2])
    for name, doubt in (("a/0.npy", "rows of zeros"), ("batch.npy", "is spare"), ("b/1.npy", "")):
        said = invoke("predict", "run", name, cwd=tmp_path).stderr
        assert doubt in said and bool(said) == bool(doubt)


def test_arrays_that_are_only_linked_are_warned_of(tmp_path):
    with h5py.File(tmp_path / "part.h5", "w") as part, h5py.File(tmp_path / "all.h5", "w") as file:
        part["x"] = file["own"] = np.ones((3, 8))
        file["linked"] = h5py.ExternalLink("part.h5", "x")
    [warning] = check_widths(list_members(tmp_path / "all.h5"), tmp_path)
    assert "the values of linked are only linked to" in warning
    with h5py.File(tmp_path / "all.h5", "a") as file:
        file.attrs["hotpool_version"] = "1"
    assert not check_widths(list_members(tmp_path / "all.h5"), tmp_path)


def test_an_array_whose_reading_fails_is_not_called_missing(tmp_path, monkeypatch):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["a"] = ARRAY
    [video] = list_members(path)

    def fail(*_):
        raise KeyError("Unable to open object (file read failed: time = now, errno = 5, error)")

    monkeypatch.setattr(h5py.Group, "__getitem__", fail)
    with pytest.raises(VideoError, match="Input/output") as raised:
        read_features(video)
    assert raised.value.transient
