"""The torch dataset's items and batches, from arrays that are given by hand."""

import numpy as np
import torch

from hotpool.api.dataset import VideoDataset

SEQUENCES = {"short": np.float32([[1, 2]]), "long": np.float32([[3, 4], [0, 0], [5, 6]])}


def batch(targets):
    dataset = VideoDataset(SEQUENCES.__getitem__, list(SEQUENCES), targets)
    return dataset.pad([dataset[0], dataset[1]])


def test_the_mask_marks_each_sequences_own_rows_and_classes_stay_whole_numbers():
    features, mask, targets = batch(np.array([2, -1]))
    assert features.tolist() == [[[1, 2], [0, 0], [0, 0]], [[3, 4], [0, 0], [5, 6]]]
    assert mask.tolist() == [[True, False, False], [True, True, True]]
    assert (targets.tolist(), targets.dtype) == ([2, -1], torch.int64)


def test_the_targets_of_other_tasks_are_stacked_as_floats():
    for given in ([0.5, 2.25], [[0.0, 1.0, 1.0], [1.0, 0.0, 0.0]]):
        targets = batch(np.array(given))[2]
        assert (targets.tolist(), targets.dtype) == (given, torch.float32)


def test_a_timelines_targets_are_a_list_with_none_for_a_recording_that_is_not_scored():
    bouts, unscored = batch(np.array([np.array([[1, 0.5, 2]]), None], object))[2]
    assert (bouts.tolist(), unscored) == ([[1, 0.5, 2]], None)
    assert batch(np.array([None, None]))[2] == [None, None]
