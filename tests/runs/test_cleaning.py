"""What `clean` and the start of a run remove, and what they must leave to be resumed."""

import os

import numpy as np
import pytest

from hotpool.execution.cached import FileCheckpoint, run_step
from hotpool.runs import cleaning
from hotpool.runs.run import Run
from hotpool.steps.base import Machine
from hotpool.store.files import replacing, write_text
from hotpool.store.step_cache import StepCache
from tests.running import cached
from tests.runs import own_features
from tests.runs.own_features import planned, write_features


@pytest.fixture
def run(tmp_path):
    """All but its first video are imported, into one pack."""
    write_features(tmp_path / "videos")
    run = planned(tmp_path)
    run.save()
    run_step(run, "imported", None, run.videos[1:], Machine())
    return run


def leave_loose(cache, *keys):
    for key in keys:
        cache.compute(key, lambda: {"pooled": np.ones((1, 16))}, ())


def test_clean_spares_what_an_interrupted_run_will_resume_from(run):
    cache, key = run.cache_of("imported"), run.key("imported", run.videos[0])
    leave_loose(cache, key, "unused")
    folder = run.cache_of("head").folder / "checkpoints"
    ours, other = (FileCheckpoint(folder / f"{k}.h5") for k in (run.fit_key("head", "split"), "x"))
    for checkpoint in (ours, other):
        checkpoint.save({"epoch": np.array(3)})
    being_written, abandoned = (cache.folder / f".{name}.unfinished" for name in "ab")
    for file in (being_written, abandoned):
        file.write_text("half")
    os.utime(abandoned, (1, 1))
    unused = sum(path.stat().st_size for path in (cache.loose["unused"], other.path, abandoned))

    assert cleaning.clean(run.folder, dry_run=True).bytes == unused
    assert cleaning.clean(run.folder, dry_run=False).bytes == unused

    assert set(StepCache(cache.folder).loose) == {key}
    assert (ours.load(), other.load()) == ({"epoch": 3}, None)
    assert (being_written.exists(), abandoned.exists()) == (True, False)


def test_a_run_begins_by_removing_only_the_loose_results_that_are_packed(run):
    cache, (lacking, packed) = run.cache_of("imported"), run.videos[:2]
    leave_loose(cache, run.key("imported", lacking), run.key("imported", packed))
    cleaning.tidy(Run.load(run.folder))
    assert set(StepCache(cache.folder).loose) == {run.key("imported", lacking)}


def test_clean_does_not_copy_a_damaged_packs_results_into_a_sound_one(run, tmp_path):
    pack = run.locate("imported", run.videos[1])[0]
    values = np.load(run.videos[1].path).tobytes()
    pack.write_bytes(pack.read_bytes().replace(values, bytes(len(values))))
    (tmp_path / "videos/b/3.npy").unlink()
    planned(tmp_path).save()
    cleaning.clean(run.folder, dry_run=False)
    assert Run.load(run.folder).cache_of("imported").damaged() == [pack]


def test_clean_spares_the_model_while_a_damaged_pack_hides_which_videos_failed(tmp_path):
    videos, out = write_features(tmp_path / "videos", count=6), tmp_path / "run"
    for number in range(4):
        (videos / f"a/broken{number}.npy").write_text(f"no array {number}")
    own_features.run(videos, out, status=3)
    fitted = {entry for entry in cached(out) if entry[0] != "i3d"}
    next(out.glob("cache/i3d/*/*.h5")).write_text("cut")
    cleaning.clean(out, dry_run=False)
    own_features.run(videos, out, status=3)
    assert fitted and fitted <= cached(out)


def test_a_run_begins_without_removing_what_another_command_is_writing(run):
    old, ours = run.folder / ".a.unfinished", run.folder / "features/.b.unfinished"
    for file in (old, ours):
        write_text(file, "half")
    os.utime(old, (1, 1))
    with replacing(run.folder / "predicted.csv") as scratch:
        scratch.write_text("rows")
        cleaning.tidy(run)
    assert (run.folder / "predicted.csv").read_text() == "rows"
    assert not (old.exists() or ours.exists())
