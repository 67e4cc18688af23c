import errno
import os
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import yaml

from hotpool.errors import InputError, VideoError
from hotpool.store.step_cache import StepCache
from tests.processes import assert_same_features, starting
from tests.running import COMMAND, cached, hotpool
from tests.runs.own_features import run, write_features
from tests.test_disk import failing

FEATURES_ONLY = ("--until", "i3d")


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """The current folder. `cached(lab)` lists what is in its shared cache, `cache`."""
    write_features(tmp_path / "videos")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def fill(source, out, *more, **options):
    return run(source, out, "--cache", "cache", *FEATURES_ONLY, *more, **options)


def assert_whole(out, source):
    with h5py.File(Path(out, "features/imported.h5")) as file:
        assert len(file["_ids"]) == len(list(Path(source).glob("*/*.npy")))
        for name in file["_ids"].asstr():
            np.testing.assert_array_equal(file[name]["pooled"], np.load(Path(source, name)))


def test_a_second_project_computes_no_feature_again(lab):
    run("videos", "first", "--cache", "cache")
    before = cached(lab)
    assert [stage for stage, *_ in before] == ["i3d"] * 8
    shutil.copytree("videos", "elsewhere")

    output = run("elsewhere", "second", env=os.environ | {"HOTPOOL_CACHE": "cache"})

    assert "\ni3d" not in output and "Accuracy" in output
    assert cached(lab) == before
    assert_same_features(lab / "second", lab / "first")


def test_a_new_projects_dry_run_counts_only_what_the_cache_lacks(lab):
    fill("videos", "first")
    before = sorted(lab.rglob("*"))
    assert "nothing to compute" in fill("videos", "second", "--dry-run")
    assert sorted(lab.rglob("*")) == before


def test_a_run_remembers_its_cache_and_can_be_moved(lab):
    fill("videos", "first")
    Path("deeper").mkdir()
    Path("first").rename("deeper/moved")
    assert_whole("deeper/moved", "videos")
    assert "nothing to compute" in run("videos", "deeper/moved", *FEATURES_ONLY)
    Path("cache").rename("unmounted")
    assert "is not there" in run("videos", "deeper/moved", status=2)


def test_a_run_keeps_its_own_cache_until_it_is_given_another(lab):
    run("videos", "old")
    assert "nothing to compute" in run("videos", "old", env=os.environ | {"HOTPOOL_CACHE": "cache"})
    assert not Path("cache").exists()

    assert "nothing to compute" in run("videos", "old", "--cache", "cache")
    assert len(cached(lab)) == 8 and "i3d" not in {stage for stage, *_ in cached(lab / "old")}
    assert_whole("old", "videos")
    assert "nothing to compute" in fill("videos", "new")

    assert "nothing to compute" in run("videos", "old", "--cache", "old/cache")
    shutil.rmtree("cache")
    assert_whole("old", "videos")


def test_a_damaged_pack_is_not_brought_over_from_the_cache_that_a_run_leaves(lab):
    fill("videos", "first")
    [pack], values = lab.glob("cache/*/*/*.h5"), np.load("videos/a/0.npy").tobytes()
    pack.write_bytes(pack.read_bytes().replace(values, bytes(len(values))))
    fill("videos", "first", "--cache", "other")
    assert_whole("first", "videos")


def test_a_run_that_leaves_a_cache_takes_its_claim_and_nothing_of_the_others(lab):
    for out in ("first", "second"):
        fill("videos", out)
    assert "nothing to compute" in fill("videos", "first", "--cache", "other")
    assert_whole("second", "videos")
    assert len(list(lab.glob("cache/claims/*.json"))) == 1


def test_clean_frees_only_what_no_run_needs(lab):
    shutil.copytree("videos", "more")
    fill(write_features(lab / "more", count=2, first=4), "second")
    fill("videos", "first")
    before = cached(lab)
    hotpool("clean", "first")
    assert cached(lab) == before

    Path("second").rename("moved")
    assert "add --forget-missing" in hotpool("clean", "first")
    assert_whole("moved", "more")

    hotpool("clean", "first", "--forget-missing", "--dry-run")
    assert cached(lab) == before
    hotpool("clean", "first", "--forget-missing")
    assert len(cached(lab)) == 8
    assert_whole("first", "videos")


def test_clean_frees_nothing_while_the_claims_cannot_be_listed(lab, monkeypatch):
    fill(write_features(lab / "more", count=2, first=4), "second")
    fill("videos", "first")
    before = cached(lab)
    monkeypatch.setattr(os, "listdir", failing(os.listdir, "/claims", errno.EACCES))
    assert "claims: Permission denied" in hotpool("clean", "first", status=1)
    assert cached(lab) == before


def test_verify_keeps_a_public_file_that_could_not_be_opened(lab, monkeypatch):
    fill("videos", "first")
    with monkeypatch.context() as patch:
        patch.setattr(h5py.h5f, "open", failing(h5py.h5f.open, "imported.h5"))
        assert "Input/output error" in hotpool("verify", "first", status=1)
    assert_whole("first", "videos")


def test_a_new_run_at_a_moved_runs_path_leaves_its_features(lab):
    fill("videos", "first")
    Path("first").rename("moved")
    fill(write_features(lab / "more", count=1, first=4), "first")
    assert "add --forget-missing" in hotpool("clean", "first")
    assert_whole("moved", "videos")
    hotpool("clean", "first", "--forget-missing")
    assert len(cached(lab)) == 2


def test_without_its_cache_a_run_says_so_and_still_predicts(lab):
    run("videos", "first", "--cache", "cache")
    Path("cache").rename("unmounted")
    for command in (["clean"], ["status"], ["review"], ["compare"], ["export", "--out", "f.h5"]):
        assert "is not there. Mount it" in hotpool(*command, "first", status=2)
    assert "probability" in hotpool("predict", "first", "videos/a/0.npy")
    assert not Path("cache").exists()


def test_a_model_that_lacked_a_video_is_found_without_the_cache(lab):
    rows = [f"{c}/{n}.npy,{c},{'train' if n < 3 else 'test'}" for c in "ab" for n in range(4)]
    Path("videos/m.csv").write_text("\n".join(["video,label,split", *rows]))
    np.save("videos/a/1.npy", np.full((40, 16), np.nan))
    for _ in range(2):
        run("videos/m.csv", "first", "--cache", "cache", status=3)
    before = hotpool("predict", "first", "videos/b/3.npy")
    Path("cache").rename("unmounted")
    assert "without 1 of its 6" in before == hotpool("predict", "first", "videos/b/3.npy")


def test_forcing_computes_again_although_another_run_has_forced_too(lab):
    for out, total in (("first", 8), ("second", 16)):
        fill("videos", out, "--force", "i3d")
        assert len(cached(lab)) == total


def test_runs_that_were_forced_apart_keep_their_own_results_in_one_cache(lab):
    for out, total in (("first", 8), ("second", 16)):
        run("videos", out, *FEATURES_ONLY, "--force", "i3d")
        fill("videos", out)
        assert len(cached(lab)) == total


def move_and_link(path, to):
    Path(path).symlink_to(Path(path).rename(to).absolute())


def test_another_runs_own_cache_is_refused(lab):
    run("videos", "first", *FEATURES_ONLY)
    assert "belongs to a run" in run("videos", "second", "--cache", "first/cache", status=2)
    move_and_link("first/cache", "scratch")
    assert "belongs to a run" in run("videos", "second", "--cache", "scratch", status=2)
    assert "belongs to a run" in run("videos", "third", "--cache", "third/shared", status=2)


def test_a_cache_that_has_moved_behind_a_link_keeps_its_claims(lab):
    fill("videos", "first")
    fill(write_features(lab / "more", count=1, first=4), "second")
    move_and_link("cache", "bigger disk")
    assert "nothing to compute" in run("videos", "first", *FEATURES_ONLY)
    hotpool("clean", "second")
    assert_whole("first", "videos")
    Path("bigger disk").rename("unmounted")
    assert "is not there" in run("more", "second", status=2)


def test_a_runs_own_cache_may_lie_behind_a_link(lab):
    run("videos", "first")
    move_and_link("first/cache", "scratch")
    for cache in "cache", "first/cache", "scratch":
        assert "nothing to compute" in run("videos", "first", "--cache", cache)
        hotpool("clean", "first")
        assert_whole("first", "videos")
    assert "probability" in hotpool("predict", "first", "videos/a/0.npy")
    assert "cache" not in yaml.safe_load(Path("first/config.yaml").read_text())

    shutil.copytree("first", "copy", symlinks=True)
    run("videos", "copy", "--cache", "other")
    Path("scratch").rename("unmounted")
    for command in ["verify"], ["clean"], ["run", "videos", "--out"]:
        assert "which is not there. Mount it" in hotpool(*command, "first", status=2)
    Path("unmounted").rename("scratch")
    assert_whole("first", "videos")


def test_a_link_is_no_way_to_share_a_cache(lab):
    fill("videos", "first")
    run("videos", "second", *FEATURES_ONLY)
    shutil.rmtree("second/cache")
    Path("second/cache").symlink_to(lab / "cache")
    assert "Remove the link" in run("videos", "second", status=2)
    assert "Remove the link" in hotpool("clean", "second", status=2)
    assert_whole("first", "videos")


def test_clean_spares_a_users_folder_whose_name_looks_like_a_hash(lab):
    frame = lab / "cache/flow/1704067200000000/0001.png"
    frame.parent.mkdir(parents=True)
    frame.touch()
    fill("videos", "first")
    hotpool("clean", "first")
    assert frame.exists()


def test_what_an_interrupted_job_saved_is_brought_over(lab, monkeypatch):
    def interrupt(*_):
        raise InputError("stopped")

    with monkeypatch.context() as before_packing:
        before_packing.setattr(StepCache, "pack", interrupt)
        run("videos", "first", *FEATURES_ONLY, status=2)
    assert len(list(lab.glob("first/cache/*/*/loose/*.h5"))) == 8
    monkeypatch.delattr(StepCache, "compute")
    fill("videos", "first")
    assert_whole("first", "videos")


def test_the_pieces_of_a_long_video_are_brought_over(tmp_path):
    own, shared = StepCache(tmp_path / "own"), StepCache(tmp_path / "shared", shared=True)
    for key in "needed", "other":
        own.pieces_of(key).compute("0-0-8", lambda: {"x": np.arange(3)}, ())
    shared.copy_unpacked(own, {"needed"})
    assert shared.pieces_of("needed").read_loose("0-0-8")["x"].tolist() == [0, 1, 2]
    assert not shared.pieces_of("other").loose


def test_a_dry_run_counts_what_would_be_brought_over(lab):
    run("videos", "first")
    assert "nothing to compute" in run("videos", "first", "--cache", "cache", "--dry-run")
    assert not Path("cache").exists()


def test_verify_finds_links_to_a_pack_that_another_run_has_replaced(lab):
    for out in "first", "second":
        fill("videos", out)
    [pack] = lab.glob("cache/*/*/*.h5")
    pack.write_bytes(pack.read_bytes()[:1000])
    fill("videos", "first")
    assert "imported.h5" in hotpool("verify", "second", status=1)
    fill("videos", "second")
    assert_whole("second", "videos")


def test_the_configuration_has_the_cache_and_the_preset_that_the_folder_remembers(lab):
    fill("videos", "first", "--preset", "features")
    run("videos", "first", *FEATURES_ONLY)
    output = run("videos", "second", "--config", "first/config.yaml", *FEATURES_ONLY)
    assert "Preset features" in output and "\ni3d" not in output


def test_a_result_that_another_run_packs_meanwhile_is_not_lost(tmp_path):
    ours = StepCache(tmp_path / "step", shared=True)
    ours.note_provenance({})
    for key in "ab":
        ours.compute(key, lambda: {"x": np.ones(2)}, ())
    theirs = StepCache(ours.folder, shared=True)
    assert ours.packed == {} and theirs.holds("a")
    theirs.pack(["a"])
    ours.pack(["a", "b"])
    assert [ours.read(key)["x"].sum() for key in "ab"] == [2, 2]


def test_the_group_may_use_everything_whatever_the_umask(lab):
    before = os.umask(0o077)
    try:
        fill("videos", "first")
    finally:
        os.umask(before)
    for path in (lab / "cache", *(lab / "cache").rglob("*")):
        wanted = stat.S_IRWXG if path.is_dir() else stat.S_IRGRP | stat.S_IWGRP
        assert path.name == ".keep" or path.stat().st_mode & wanted == wanted, path


# It imports all that it needs as root, since other users may not be able to read the environment.
AS_USER = """
import os, sys
from tests.runs.own_features import run
from tests.running import hotpool
user, root = int(sys.argv[1]), sys.argv[2]
run(f"{root}/videos{user}", f"{root}/warm{user}", "--until", "i3d")
hotpool("clean", f"{root}/warm{user}")
os.chdir(root)
os.setgroups([4000]); os.setgid(user); os.setuid(user); os.umask(0o077)
os.environ["XDG_CACHE_HOME"] = f"{root}/home{user}/.cache"
run(f"videos{user}", f"home{user}/run", "--cache", "cache", "--until", "i3d")
hotpool("clean", f"home{user}/run")
"""


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two users")
def test_two_users_of_one_group_fill_and_clean_it():
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        root.chmod(0o755)
        (root / "cache").mkdir()
        os.chown(root / "cache", 0, 4000)
        (root / "cache").chmod(0o770)
        for user, first in ((4001, 0), (4002, 2)):
            write_features(root / f"videos{user}", first=first)
            (root / f"home{user}").mkdir(0o700)
            os.chown(root / f"home{user}", user, user)
            subprocess.run([sys.executable, "-c", AS_USER, str(user), root], check=True)
        assert len(cached(root)) == 12
        assert {pack.stat().st_uid for pack in root.glob("cache/i3d/*/*.h5")} == {4001, 4002}
        for user in (4001, 4002):
            assert_whole(root / f"home{user}/run", root / f"videos{user}")


@pytest.mark.slow
def test_two_runs_fill_it_at_once_and_one_is_killed(lab):
    write_features(lab / "videos", count=150)
    command = [*COMMAND, "run", "videos", "--cache", "cache", *FEATURES_ONLY, "--cores", 1, "--out"]
    with starting() as start:
        killed, survivor, third = (start(*command, out) for out in ("killed", "survivor", "third"))
        killed.until(lambda: len(list(lab.glob("cache/i3d/*/loose/*.h5"))) > 20)
        killed.signal_group(signal.SIGKILL)
        survivor.finish()
        third.finish()
    assert "nothing to compute" in fill("videos", "killed")
    hotpool("clean", "killed")
    for out in ("killed", "survivor", "third"):
        assert_whole(out, "videos")


def test_status_names_a_file_whose_pack_another_run_has_rebuilt(lab):
    fill("videos", "first")
    [pack] = lab.glob("cache/*/*/*.h5")
    pack.write_bytes(pack.read_bytes()[:100])
    shutil.copytree("videos", "more")
    np.save("more/a/new.npy", 2 * np.load("videos/a/0.npy"))
    fill("more", "second")
    assert "imported.h5: some of its links are broken" in hotpool("status", "first")
    fill("videos", "first")
    assert "broken" not in hotpool("status", "first")
    assert_whole("first", "videos")


def test_a_model_outlasts_another_runs_luck_with_a_video_that_it_failed_on(lab, monkeypatch):
    def read(video, layout):
        if video.id == "a/0.npy":
            raise VideoError("the server is away", transient=True)
        return np.load(video.path)

    rows = [f"{c}/{n}.npy,{c},{'train' if n < 3 else 'test'}" for c in "ab" for n in range(4)]
    Path("videos/m.csv").write_text("\n".join(["video,label,split", *rows]))
    with monkeypatch.context() as patched:
        patched.setattr("hotpool.steps.imported.read_features", read)
        run("videos/m.csv", "first", "--cache", "cache", status=3)
    before = hotpool("predict", "first", "videos/b/3.npy")
    fill("videos", "second")
    hotpool("clean", "first")
    hotpool("clean", "second")
    assert hotpool("predict", "first", "videos/b/3.npy") == before
    run("videos/m.csv", "first")
    assert_whole("first", "videos")
