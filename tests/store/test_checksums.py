"""Bytes that decay with no trace in a pack's times: a read is right, or it names the pack."""

import h5py
import numpy as np
import pytest
from isal.isal_zlib import crc32

from hotpool.errors import DamagedFile
from hotpool.store import checksums, packs
from hotpool.store.step_cache import StepCache

ARRAYS = {
    "pooled": np.arange(400, dtype=np.float32).reshape(100, 4),
    "count": np.array(123456789),
    "flags": np.array([True, False, True]),
    "none": np.empty((0, 3), np.float16),
    "bytes": np.array([b"a", b"bc"]),
    "classes": np.array(["groom", "rëar"]),
    "flow": np.arange(60, dtype=np.int8).reshape(5, 6, 2),
}


@pytest.fixture
def pack(tmp_path, monkeypatch):
    monkeypatch.setattr(checksums, "BLOCK_BYTES", 8 * 16)
    monkeypatch.setattr(checksums, "ATTRIBUTE_BYTES", 300)
    cache = StepCache(tmp_path)
    cache.compute("k", lambda: ARRAYS, ["flow"])
    cache.pack(["k"])
    return cache.find("k")


def decay(pack, old, new):
    data = pack.read_bytes()
    assert old in data and len(old) == len(new)
    pack.write_bytes(data.replace(old, new))
    packs.note_checked(pack)


def test_every_kind_of_array_comes_back_as_it_was_given(pack):
    result = packs.PackedResult(pack, "k")
    assert list(result) == sorted(ARRAYS) and "other" not in result
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(result[name], array, strict=True)
        assert result.shape(name) == array.shape
        result.check(name)
    with pytest.raises(KeyError):
        result["other"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (ARRAYS["pooled"][-1].tobytes(), bytes(16)),
        (ARRAYS["count"].tobytes(), bytes(8)),
        (b"groom", b"gloom"),
        (b'"<f4"', b'"<i4"'),
        (b'"flags"', b'"flogs"'),
        (b"flags\0", b"flbgs\0"),
        (np.array([100, 4]).tobytes(), np.array([900, 4]).tobytes()),
        (np.array([5, 6, 2]).tobytes(), np.array([4, 6, 2]).tobytes()),
        # HDF5's note that an array is compressed becomes padding.
        (b"\x0b\0\x20\0\x01", b"\0\0\x20\0\x01"),
    ],
    ids=["numbers", "scalar", "text", "type", "listing", "name", "shape", "gzip's shape", "gzip"],
)
def test_decay_names_the_pack(pack, old, new):
    decay(pack, old, new)
    with pytest.raises(DamagedFile, match=pack.name):
        dict(packs.PackedResult(pack, "k"))


@pytest.mark.parametrize("name", ["flow", "pooled"])
def test_blocks_are_the_rows_from_their_start(pack, name):
    blocks = packs.PackedResult(pack, "k").blocks(name, 3)
    np.testing.assert_array_equal(np.concatenate(list(blocks)), ARRAYS[name][3:], strict=True)


def test_compressed_blocks_are_checked_too(pack):
    with h5py.File(pack) as file:
        _, stored = file["k/flow"].id.read_direct_chunk((0, 0, 0))
    decay(pack, stored, stored[:-1] + bytes([stored[-1] ^ 1]))
    with pytest.raises(DamagedFile, match=pack.name):
        list(packs.PackedResult(pack, "k").blocks("flow"))


def test_a_result_with_a_crc_for_each_array_is_still_checked(tmp_path, monkeypatch):
    monkeypatch.setattr(checksums, "BLOCK_BYTES", 8 * 16)
    whole, pack = ARRAYS["pooled"], tmp_path / "pack.h5"
    with h5py.File(pack, "w") as file:
        file["k/x"] = whole
        sums = [crc32(whole[at : at + 8]) for at in range(0, len(whole), 8)]
        file["k/x"].attrs["crc32"] = np.array(sums, np.uint32)
    decay(pack, whole[40:42].tobytes(), bytes(32))

    result = packs.PackedResult(pack, "k")
    np.testing.assert_array_equal(result.rows("x", 50, 200), whole[50:])
    with pytest.raises(KeyError):
        result["other"]
    with pytest.raises(DamagedFile):
        result["x"]
