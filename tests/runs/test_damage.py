"""A damaged result is never served: `run` computes it again, and other commands name it."""

import json
import resource
import shutil
from functools import partial
from unittest.mock import Mock

import h5py
import numpy as np
import pytest

import hotpool as library
from hotpool.runs.run import Run
from hotpool.store import checksums, packs
from hotpool.store.step_cache import StepCache
from tests.running import cached, hotpool, hotpool_process
from tests.runs.own_features import run, write_features

VIDEO = "a/0.npy"


@pytest.fixture
def home(built_once, tmp_path, monkeypatch):
    """The current folder, with `videos` and their `run`, whose packs are noted as checked."""
    built = built_once("damage", lambda root: run(write_features(root / "videos"), root / "run"))
    monkeypatch.chdir(shutil.copytree(built, tmp_path / "home"))
    run("videos", "run")
    return tmp_path / "home"


def place(home, step, array):
    """The pack that holds one video's array, and where in it the numbers start."""
    state = Run.load(home / "run")
    pack, key = state.locate(step, state.by_id[VIDEO], "split")
    with h5py.File(pack) as file:
        return pack, file[key][array].id.get_offset()


def cut_short(pack, offset):
    pack.write_bytes(pack.read_bytes()[:offset])


def alter(pack, offset):
    with pack.open("r+b") as file:
        file.seek(offset)
        file.write(b"wrong")


def decay(pack, offset):
    """As a failing disk does it, with no trace in the file's times."""
    alter(pack, offset)
    packs.note_checked(pack)


@pytest.mark.parametrize("harm", [cut_short, alter, decay])
def test_export_names_the_pack_and_run_computes_it_again(home, harm):
    right = library.open("run").descriptor(VIDEO)
    pack, offset = place(home, "describe", "descriptor")
    harm(pack, offset)

    assert f"{pack}: damaged" in hotpool("export", "run", "--out", "all.h5", status=2)
    assert not (home / "all.h5").exists()
    with pytest.raises(library.InputError, match=pack.name):
        library.open("run").descriptor(VIDEO)
    assert pack.name in hotpool("similar", "run", VIDEO, status=2)
    assert pack.name in hotpool("status", "run", status=1)

    assert f"{pack} is damaged" in run("videos", "run")
    hotpool("export", "run", "--out", "all.h5")
    with h5py.File("all.h5") as file:
        np.testing.assert_array_equal(file[VIDEO]["descriptors.descriptor"], right)


def test_a_run_that_meets_decay_mends_it_and_finishes(home):
    decay(*place(home, "imported", "pooled"))
    assert "Accuracy" in run("videos", "run", "--set", "pooling.center=true")
    np.testing.assert_array_equal(library.open("run").sequence(VIDEO), np.load(f"videos/{VIDEO}"))


def test_status_gives_a_cut_pack_as_the_reason_for_pending_results(home):
    cut_short(*place(home, "describe", "descriptor"))
    status = json.loads(hotpool("status", "run", "--json", status=1))
    assert status["stages"]["describe"]["why_pending"] == ["a cache file is damaged"]


def test_export_still_fails_once_the_pack_is_set_aside(home):
    cut_short(*place(home, "describe", "descriptor"))
    hotpool("verify", "run", status=1)
    assert ".damaged: damaged" in hotpool("export", "run", "--out", "all.h5", status=2)


@pytest.mark.parametrize(
    "harm", [lambda folder: cut_short(next(folder.glob("*.h5")), 100), shutil.rmtree]
)
def test_what_was_computed_with_a_damaged_or_deleted_fit_is_computed_again(home, harm):
    before = cached(home / "run")
    harm(Run.load(home / "run").cache_of("adapter").folder)
    run("videos", "run")
    assert {stage for stage, *_ in cached(home / "run") & before} == {"i3d"}
    assert {entry[:2] for entry in cached(home / "run")} == {entry[:2] for entry in before}


def test_a_deleted_fit_takes_nothing_of_other_settings_with_it(home):
    before = cached(home / "run")
    run("videos", "run", "--set=pooling.center=true")
    shutil.rmtree(Run.load(home / "run").cache_of("head").folder)
    assert "has lost a fit" in run("videos", "run", "--set=pooling.center=true", "--until=train")
    assert before <= cached(home / "run")
    # Its scores were those of the head that is gone.
    assert not (home / "run/metrics.json").exists()


def test_a_comparison_keeps_nothing_of_a_deleted_fit_either(home):
    before = cached(home / "run")
    shutil.rmtree(Run.load(home / "run").cache_of("adapter").folder)
    hotpool("compare", "run", "--vary", "head.c=5,7", "--seeds", 1)
    assert {stage for stage, *_ in cached(home / "run") & before} == {"i3d"}
    assert not (home / "run/metrics.json").exists()
    assert "Accuracy" in run("videos", "run")


@pytest.mark.parametrize(("start", "stop"), [(0, 3), (0, 100), (13, 43), (96, 200), (50, 50)])
def test_a_part_of_an_array_is_checked_by_its_blocks(tmp_path, monkeypatch, start, stop):
    monkeypatch.setattr(checksums, "BLOCK_BYTES", 8 * 16)
    whole = np.arange(400, dtype=np.float32).reshape(100, 4)
    cache = StepCache(tmp_path)
    cache.compute("k", lambda: {"x": whole}, ())
    cache.pack(["k"])
    np.testing.assert_array_equal(cache.read("k").rows("x", start, stop), whole[start:stop])

    pack = cache.find("k")
    decay(pack, pack.read_bytes().index(whole[40:42].tobytes()))
    if start <= 40 < stop:
        with pytest.raises(library.InputError, match="damaged"):
            cache.read("k").rows("x", start, stop)
    else:
        np.testing.assert_array_equal(cache.read("k").rows("x", start, stop), whole[start:stop])


def test_two_damaged_fits_of_which_one_reads_the_other_are_both_made_again(home):
    state = Run.load(home / "run")
    for name in ("adapter", "head"):
        cut_short(state.cache_of(name).find(state.fit_key(name, "split")), 100)
    assert run("videos", "run").count("is damaged") == 2
    hotpool("predict", "run", f"videos/{VIDEO}")


def test_status_counts_nothing_as_done_that_used_a_deleted_fit(home):
    shutil.rmtree(Run.load(home / "run").cache_of("adapter").folder)
    stages = json.loads(hotpool("status", "run", "--json"))["stages"]
    assert {name for name, stage in stages.items() if stage["done"]} == {"i3d"}
    assert stages["describe"]["why_pending"] == ["a fit that it used is lost"]


@pytest.mark.parametrize("name", ["report.html", "metrics.json", "folds/split/predictions.csv"])
def test_verify_finds_a_result_file_that_a_copy_cut_short(home, name):
    whole = (path := home / "run" / name).read_bytes()
    cut_short(path, 50)
    for _ in range(2):
        assert f"{name}: damaged" in hotpool("verify", "run", status=1)
    run("videos", "run")
    assert path.read_bytes()[-20:] == whole[-20:]
    hotpool("verify", "run")


@pytest.mark.parametrize("command", [("clean", "run"), ("export", "run", "--out", "all.h5")])
def test_a_pack_whose_reading_fails_once_is_not_taken_for_empty(home, monkeypatch, command):
    before, index_of = cached(home / "run"), packs.index_of

    def flaky(pack):
        if "/i3d/" in pack.filename:
            raise KeyError("Unable to open object (file read failed: errno = 5)")
        return index_of(pack)

    with monkeypatch.context() as patched:
        patched.setattr(packs, "index_of", flaky)
        assert "is whole, but a read of it failed" in hotpool(*command, status=1)
    assert cached(home / "run") == before and not (home / "all.h5").exists()


def test_a_read_that_fails_while_an_array_is_exported_names_its_pack(home, monkeypatch):
    failure = RuntimeError("Unable to copy object (file read failed: errno = 5)")
    monkeypatch.setattr(h5py.Group, "copy", Mock(side_effect=failure))
    said = hotpool("export", "run", "--out", "all.h5", status=1)
    assert ".h5: is whole, but a read of it failed" in said and not (home / "all.h5").exists()


@pytest.mark.parametrize("room", [4000, 30000])
def test_an_hdf5_export_that_finds_no_room_does_not_blame_a_pack(home, room):
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (room, room))
    said = hotpool_process("export", "run", "--out", "all.h5", status=1, preexec_fn=limit)
    assert "File too large" in said and not (home / "all.h5").exists()


def test_an_array_that_finds_no_room_for_its_last_bytes_fails_the_export(home):
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (2600, 2600))
    hotpool_process("export", "run", "--npy", "--out", "arrays", status=1, preexec_fn=limit)
    assert not (home / "arrays").exists()
