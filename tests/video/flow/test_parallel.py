import threading
import time
from contextlib import contextmanager
from itertools import count, islice

import pytest

from hotpool.video.flow.parallel import AHEAD, threaded_starmap


def test_calls_overlap_and_results_keep_their_order():
    both = threading.Barrier(2, timeout=10)

    def meet(number):
        both.wait()
        return number

    assert list(threaded_starmap(meet, zip(range(6)), 2)) == list(range(6))


def test_the_caller_counts_as_one_of_the_threads():
    busy, crowds = [], []

    @contextmanager
    def working():
        busy.append(None)
        crowds.append(len(busy))
        yield
        busy.pop()

    work = working()(time.sleep)
    for _ in threaded_starmap(work, [(0.002,)] * 40, 2):
        work(0.002)
    assert max(crowds) == 2


def test_an_endless_stream_is_read_only_a_little_ahead_and_can_be_abandoned():
    before, numbers = threading.active_count(), count()
    results = threaded_starmap(abs, zip(numbers), 2)
    assert list(islice(results, 3)) == [0, 1, 2]
    results.close()
    assert next(numbers) <= 3 + 2 * AHEAD
    assert threading.active_count() == before


def test_a_failed_call_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(threaded_starmap(divmod, [(1, 1), (1, 0), (1, 1)], 2))
