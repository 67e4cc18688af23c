import h5py
import numpy as np
import pytest

from hotpool.datasets.catalog import Video
from hotpool.datasets.features import read_features
from hotpool.datasets.loading import load_catalog
from hotpool.errors import InputError, VideoError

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
