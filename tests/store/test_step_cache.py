import h5py
import numpy as np
import pytest

from hotpool.errors import InputError, VideoError
from hotpool.store import arrays, links
from hotpool.store.step_cache import StepCache


def fail(cause, transient=False):
    def work():
        yield {"partial": np.zeros(3)}
        raise VideoError(cause, transient)

    return work


@pytest.fixture
def cache(tmp_path):
    cache = StepCache(tmp_path / "cache")
    cache.compute("a", lambda: {"x": np.arange(6.0).reshape(2, 3), "n": np.array(7)}, ())
    cache.compute("b", lambda: {"names": np.array(["NA", "007", "走る"])}, ())
    return cache


def test_packing_leaves_one_file_with_the_same_arrays(cache):
    cache.pack(["a", "b"])
    assert len(list(cache.folder.rglob("*.h5"))) == 1
    again = StepCache(cache.folder)
    assert again.read("a")["x"].tolist() == [[0, 1, 2], [3, 4, 5]]
    assert again.read("a")["n"] == 7
    assert again.read("b")["names"].tolist() == ["NA", "007", "走る"]


def test_a_loose_result_counts_as_cached_unless_it_is_damaged(cache):
    cache.loose["b"].write_bytes(cache.loose["b"].read_bytes()[:-1])
    again = StepCache(cache.folder)
    assert (again.holds("a"), again.holds("b")) == (True, False)


@pytest.mark.parametrize("compressed", [(), ("x",)])
def test_pieces_are_joined_in_order(tmp_path, monkeypatch, compressed):
    monkeypatch.setattr(arrays, "BUFFER_BYTES", 100)
    whole = np.arange(400).reshape(100, 4)
    pieces = [{"x": whole[:0]}, *({"x": whole[i : i + 7]} for i in range(0, 100, 7))]
    cache = StepCache(tmp_path)
    cache.compute("k", lambda: iter([*pieces, {"count": np.array(100)}]), compressed)
    cache.pack(["k"])
    np.testing.assert_array_equal(cache.read("k")["x"], whole)
    np.testing.assert_array_equal(cache.read("k").rows("x", 5, 9), whole[5:9])
    assert cache.read("k")["count"] == 100


def test_a_failure_is_a_result_without_arrays(cache):
    cache.compute("c", fail("truncated"), ())
    cache.pack(["c"])
    again = StepCache(cache.folder)
    assert again.failures["c"].error == "truncated"
    assert again.is_settled("c")
    assert again.find("c") is None


def test_a_transient_failure_gives_way_to_a_later_success(cache):
    cache.compute("c", fail("hung", transient=True), ())
    cache.pack(["c"])
    assert not cache.holds("c")
    cache.compute("c", lambda: {"x": np.ones(1)}, ())
    cache.pack(["c"])
    assert StepCache(cache.folder).read("c")["x"] == 1
    assert not StepCache(cache.folder).failures


def test_a_crash_leaves_nothing_behind(tmp_path):
    with pytest.raises(ZeroDivisionError):
        StepCache(tmp_path).compute("k", lambda: {"x": 1 / 0}, ())
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_newer_pack_is_refused_by_name(cache):
    cache.pack(["a"])
    with h5py.File(cache.find("a"), "r+") as pack:
        pack.attrs["format_version"] = 99
    with pytest.raises(InputError, match=f"{cache.find('a').name}: format version 99 is newer"):
        StepCache(cache.folder).find("a")


def test_a_public_file_opens_after_its_folder_is_moved(cache, tmp_path):
    cache.pack(["a"])
    links.publish(tmp_path / "features/x.h5", {"run/it's $a.avi": (cache.find("a"), "a")}, {})
    moved = tmp_path.rename(tmp_path.with_name(f"{tmp_path.name}-moved"))
    with h5py.File(moved / "features/x.h5") as file:
        assert list(file["_ids"].asstr()) == ["run/it's $a.avi"]
        assert file["run/it's $a.avi"]["x"].shape == (2, 3)
        assert file.attrs["format_version"] == 2
