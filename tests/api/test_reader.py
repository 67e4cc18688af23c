import pickle
import shutil
import subprocess
import sys

import h5py
import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import hotpool
from hotpool.errors import InputError
from hotpool.runs import locks


def test_arrays_are_those_of_the_public_files(finished_run):
    reader = hotpool.open(finished_run)
    video = reader.ids[3]
    assert reader.classes == ["bounce", "circle", "sway"]
    assert reader.features(video).keys() == {"i3d_rgb", "idt"}
    with h5py.File(finished_run / "features" / "i3d_rgb.h5") as file:
        np.testing.assert_array_equal(reader.sequence(video, "logits"), file[video]["logits"])
        seconds = reader.features(video)["i3d_rgb"]["seconds"]
        np.testing.assert_array_equal(seconds, file[video]["seconds"])
    with h5py.File(finished_run / "folds" / "split" / "descriptors.h5") as file:
        np.testing.assert_array_equal(reader.descriptor(video), file[video]["descriptor"])


def test_a_subset_has_the_usable_videos_of_one_fold_and_role(own_run):
    reader = hotpool.open(own_run.folder)
    assert list(reader.failures) == ["007/broken.npy"]
    train, test = reader.subset("train", "split2"), reader.subset("test", "split2")
    assert sorted([*train.ids, *test.ids]) == sorted(reader.labels.keys() - reader.failures.keys())
    assert sorted(reader.subset(fold="split2")) == sorted([*train, *test])
    assert {reader.folds["split2"][video] for video in test.ids} == {"test"}
    assert [reader.classes[target] for target in test.targets] == test.labels
    expected = [own_run.result("describe", own_run.by_id[v], "split2") for v in test.ids]
    np.testing.assert_array_equal(test.descriptors(), [one["descriptor"] for one in expected])
    for video, sequence in zip(test.ids, test.sequences(), strict=True):
        np.testing.assert_allclose(sequence, np.load(own_run.by_id[video].path), rtol=1e-6)
    assert reader.subset("val").descriptors().shape == (0, 0)
    assert reader.subset().targets.tolist().count(-1) == 1


def test_a_dataset_feeds_a_loader_with_workers(own_run):
    subset = hotpool.open(own_run.folder).subset("train")
    expected, dataset = subset.sequences(), subset.dataset("pooled")
    batches = list(DataLoader(dataset, batch_size=2, num_workers=2, collate_fn=dataset.pad))
    unpadded = [f[m] for features, mask, _ in batches for f, m in zip(features, mask, strict=True)]
    for found, sequence in zip(unpadded, expected, strict=True):
        np.testing.assert_array_equal(found, sequence)
    assert torch.cat([targets for *_, targets in batches]).tolist() == subset.targets.tolist()


def test_a_used_dataset_can_be_sent_to_a_spawned_worker(finished_run):
    subset = hotpool.open(finished_run).subset("test")
    expected = subset.descriptors()
    descriptor, target = pickle.loads(pickle.dumps(subset.dataset()))[1]
    np.testing.assert_array_equal(descriptor, expected[1])
    assert target == subset.targets[1]


def test_a_moved_folder_is_read_without_torch_weights_or_videos(run_copy, tmp_path):
    moved = shutil.move(run_copy, tmp_path / "moved")
    shutil.rmtree(run_copy.parent)
    script = (
        "import sys, hotpool; videos = hotpool.open(sys.argv[1]).subset();"
        "print(len(videos.descriptors()), len(videos.sequences()), 'torch' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, moved], text=True, env={})
    assert printed.split() == ["12", "12", "False"]


def test_finished_features_are_read_while_a_run_goes_on(run_copy):
    for stage in ("idt", "describe"):
        shutil.rmtree(run_copy / "cache" / stage)
    with locks.owning(run_copy):
        reader = hotpool.open(run_copy)
        assert reader.finished == reader.ids
        assert list(reader.features(reader.ids[0])) == ["i3d_rgb"]
        with pytest.raises(InputError, match="not computed yet"):
            reader.subset("test").descriptors()


def test_wrong_names_get_the_right_ones(finished_run):
    reader = hotpool.open(finished_run)
    with pytest.raises(InputError, match=r"did you mean 'sway/sway_01\.mp4'"):
        reader.features("sway_01")
    with pytest.raises(InputError, match=r"it has .*pooled"):
        reader.sequence(reader.ids[0], "poled")
    with pytest.raises(InputError, match="there are split"):
        reader.subset("test", "split1")
    with pytest.raises(InputError, match="train, val or test"):
        reader.subset("split")


def test_a_file_that_went_after_the_run_was_opened_is_named(run_copy):
    reader = hotpool.open(run_copy)
    video = reader.finished[0]
    shutil.rmtree(run_copy / "cache/i3d")
    with pytest.raises(InputError, match="was removed after"):
        reader.sequence(video)


def test_a_role_that_the_caller_edits_leaves_the_results_readable(own_run):
    reader = hotpool.open(own_run.folder)
    video = reader.subset("train", "split2").ids[0]
    expected = reader.descriptor(video, "split2")
    reader = hotpool.open(own_run.folder)
    reader.folds["split2"][video] = "val"
    np.testing.assert_array_equal(reader.subset("val", "split2").descriptors(), [expected])


def test_a_videos_features_can_be_pickled(finished_run):
    reader = hotpool.open(finished_run)
    features = reader.features(reader.ids[0])
    again = pickle.loads(pickle.dumps(features))
    np.testing.assert_equal(*({k: dict(v) for k, v in of.items()} for of in (again, features)))


def test_opening_a_run_draws_no_random_number(finished_run):
    program = (
        "import random, sys, hotpool; before = random.getstate(); hotpool.open(sys.argv[1]);"
        "print(random.getstate() == before)"
    )
    assert subprocess.check_output([sys.executable, "-c", program, finished_run]) == b"True\n"
