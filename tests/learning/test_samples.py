from collections import Counter

import torch

from hotpool.learning.samples import Samples


def test_only_the_videos_beyond_the_budget_are_read_again():
    reads = Counter()

    def read(index):
        reads[index] += 1
        return [torch.zeros(10), (torch.zeros(15),)]

    samples = Samples(read, [0] * 5, budget=350)
    for _ in range(2):
        assert sum(len(batch) for batch, _ in samples.batches(2, shuffle=True)) == 5
    assert sorted(reads.values()) == [1, 1, 1, 2, 2]
